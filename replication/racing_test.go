package replication_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

// Each call begins before a migration commits, and waits for that one's lock.
func TestTrackingThatWaitsForAMigration(t *testing.T) {
	const (
		tables = `CREATE TABLE events (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
			CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (10);
			CREATE TABLE high (LIKE events INCLUDING ALL)`
		attach     = "ALTER TABLE events ATTACH PARTITION high FOR VALUES FROM (10) TO (99)"
		signalled  = "SELECT roskva.track('events')"
		replicated = "SELECT roskva.track('events', replicate => true)"
		anew       = "SELECT roskva.track('events', also => '{all}', wait => '1 minute')"
	)
	tests := map[string]func(*testing.T, *region, *region){}
	for name, c := range map[string]struct{ before, migration, call, want string }{
		"rows are attached": {replicated, "INSERT INTO high VALUES (11); " + attach, anew, "(t)"},
		"the trigger is off for a while": {replicated,
			"ALTER TABLE events DISABLE TRIGGER roskva; UPDATE events SET note = 'b'; ALTER TABLE events ENABLE TRIGGER roskva", anew, "(t)"},
		"it is untracked and written": {replicated, "SELECT roskva.untrack('events'); UPDATE events SET note = 'b'",
			"SELECT roskva.track('events', also => '{all}', wait => '1 minute', replicate => true)", "(t)"},
		"it becomes replicated":                {signalled, replicated, anew, "(t)"},
		"it becomes replicated before untrack": {signalled, replicated, "SELECT roskva.untrack('events', '1 minute')", ""},
	} {
		tests[name] = func(t *testing.T, east, west *region) {
			migrate(tables, east, west)
			west.exec(attach)
			east.exec(c.before + "; INSERT INTO events VALUES (1, 'a')")
			converge(east, west)

			migration, call := east.begin(pgx.ReadCommitted), east.begin(pgx.ReadCommitted)
			must(migration.Exec(t.Context(), c.migration))
			done := make(chan error, 1)
			go func() {
				_, err := call.Exec(t.Context(), c.call+"; COMMIT")
				done <- err
			}()
			east.awaitCount("SELECT count(*) FROM pg_locks WHERE relation IN ('events'::regclass, 'low'::regclass) AND NOT granted", 1)
			check(migration.Commit(t.Context()))
			check(<-done)

			east.exec("SELECT roskva.check_shapes()")
			converge(east, west)
			west.wantRows("SELECT replicates FROM roskva.tracked", c.want)
		}
	}
	onPairs(t, tests)
}
