// Package stranded deals with what a failover leaves beyond the cut: a region takes it back and hands it over, and
// the primary settles it.
package stranded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/replication/database"
)

// entryColumns are those of roskva.log, less the transaction's id in the database at hand.
const entryColumns = "origin_xid, epoch, lsn, at, version, was, request, origin, lived, kind, id, before, value, columns, ids, detail"

// ErrResync says that the logs do not have what it takes to reach the cut.
var ErrResync = errors.New("only a resync can bring the database to the cut")

// Rebase brings a database into the epoch that primary leads, in one transaction: it sets aside and takes back what lies
// beyond the cut, and fetches what it lacks. Before that commits, it calls found with the number of stranded transactions.
func Rebase(ctx context.Context, db *database.DB, primary *pgx.Conn, epoch int64, found func(stranded int64)) error {
	var cut json.RawMessage
	if err := primary.QueryRow(ctx, "SELECT cut FROM roskva.epoch WHERE epoch = $1", epoch).Scan(&cut); err != nil {
		return fmt.Errorf("read the cut of epoch %d: %w", epoch, err)
	}
	conn, err := db.Dedicated(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		var (
			stranded, lacking int64
			holdings          json.RawMessage
		)
		if _, err := tx.Exec(ctx, database.Patient); err != nil {
			return err
		}
		err := tx.QueryRow(ctx, "SELECT * FROM roskva.take_back($1, $2)", epoch, cut).Scan(&stranded, &lacking, &holdings)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil // The link has entered the epoch.
		} else if err != nil {
			return err
		}
		found(stranded)
		missing := "{}"
		if lacking > 0 {
			if missing, err = fetch(ctx, primary, conn, epoch, holdings, lacking); err != nil {
				return err
			}
		}
		_, err = tx.Exec(ctx, "SELECT roskva.catch_up($1, $2, $3::text::roskva.transaction[])", epoch, cut, missing)
		return err
	})
	// The data or the tables are not as the log has them.
	if database.SQLState(err) == database.ObjectNotInPrerequisiteState || database.Mismatch(err) {
		return fmt.Errorf("%w: %w", ErrResync, err)
	}
	return err
}

// fetch copies into the log the transactions from before epoch that are not among holdings, and returns their names.
func fetch(ctx context.Context, primary, local *pgx.Conn, epoch int64, holdings json.RawMessage, lacking int64) (missing string, err error) {
	err = pgx.BeginTxFunc(ctx, primary, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		var logged int64
		// COPY takes no parameters.
		err := tx.QueryRow(ctx, `SELECT count(*), set_config('roskva.wanted', coalesce(array_agg(t), '{}')::text, true)
			FROM roskva.beyond($1) t WHERE epoch < $2`, holdings, epoch).Scan(&logged, &missing)
		if err != nil {
			return err
		}
		if logged != lacking {
			return fmt.Errorf("%w: it lacks %d transaction(s), and the primary's log has %d", ErrResync, lacking, logged)
		}
		return database.Pipe(ctx, primary, "SELECT "+entryColumns+" FROM roskva.entries_of(current_setting('roskva.wanted')::roskva.transaction[])",
			local, "roskva.log ("+entryColumns+")")
	})
	return missing, err
}
