package stranded

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/replication/database"
)

// Unsettled counts the stranded transactions that the database holds, and has no outcome of.
func Unsettled(ctx context.Context, db *database.DB) (n int64, err error) {
	if err := db.Control.QueryRow(ctx, "SELECT count(*) FROM roskva.unsettled").Scan(&n); err != nil {
		return 0, fmt.Errorf("count stranded transactions: %w", err)
	}
	return n, nil
}

// HandOver gives the primary those of them that it does not have, all at once, so that it takes them in order. The
// database keeps them, for a primary that is lost before it has settled them.
func HandOver(ctx context.Context, db *database.DB, primary *pgx.Conn) (handed int, err error) {
	var names []string
	if err := db.Control.QueryRow(ctx, "SELECT ARRAY(SELECT txn FROM roskva.unsettled)").Scan(&names); err != nil {
		return 0, fmt.Errorf("list stranded transactions: %w", err)
	}
	if err := primary.QueryRow(ctx, "SELECT ARRAY(SELECT roskva.unheard_of($1))", names).Scan(&names); err != nil || len(names) == 0 {
		return 0, err
	}
	conn, err := db.Dedicated(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, database.Patient+", set_config('roskva.wanted', $1::text[]::text, true)", names); err != nil {
			return err
		}
		return database.Pipe(ctx, conn, "SELECT s.* FROM unnest(current_setting('roskva.wanted')::text[]) wanted JOIN roskva.stranded s ON txn = wanted",
			primary, "roskva.stranded")
	})
	if err != nil {
		return 0, fmt.Errorf("hand stranded transactions over: %w", err)
	}
	return len(names), nil
}
