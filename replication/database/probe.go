package database

import "context"

// Probe returns nil if the database is alive. It has a connection of its own, opened when it is first needed, so that
// it neither waits behind requests nor holds up the feed and the promises.
func (db *DB) Probe(ctx context.Context) error {
	err := db.probes.Ping(ctx)
	// A database that has no room for one more connection, say, still serves those that it has.
	if SQLState(err) != "" && !InClass(err, ClassConnection, ClassOperatorIntervention) {
		return nil
	}
	return err
}
