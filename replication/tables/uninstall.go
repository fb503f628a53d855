package tables

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
)

// Footprint is what Roskva has in a database.
type Footprint struct {
	// Values counts the objects with a value, which exist nowhere else.
	Values int64
	// Dependents are the application's views, defaults and the like that use Roskva's functions.
	Dependents []string
}

// Survey says what Uninstall would remove.
func Survey(ctx context.Context, db *database.DB) (f Footprint, err error) {
	if err := db.Control.QueryRow(ctx, "SELECT * FROM roskva.footprint()").Scan(&f.Values, &f.Dependents); err != nil {
		return f, fmt.Errorf("look at the schema roskva: %w", database.Explain(err))
	}
	return f, nil
}

// Uninstall removes the triggers, the links and the schema. If it fails half way, it can be run again.
func Uninstall(ctx context.Context, db *database.DB, waitMS *int64) error {
	footprint, err := Survey(ctx, db)
	if err != nil {
		return err
	}
	if len(footprint.Dependents) > 0 {
		return fmt.Errorf("these would be dropped along with Roskva, so change or drop them first: %s", strings.Join(footprint.Dependents, "; "))
	}
	// The triggers go from this database alone. That needs no fence, and the other regions go on replicating.
	rows, _ := db.Control.Query(ctx, "SELECT relation::text FROM roskva.tracked")
	tracked, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("list the tables: %w", database.Explain(err))
	}
	wait := Job{Track: wire.Track{WaitMS: waitMS}}.wait()
	for _, table := range tracked {
		if _, err := db.Control.Exec(ctx, "SELECT roskva.drop_triggers($1::text::regclass, $2)", table, wait); err != nil {
			return database.Explain(err)
		}
	}
	rows, _ = db.Control.Query(ctx, "SELECT roskva.uninstall_steps($1)", wait)
	steps, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, step := range steps {
		if _, err = db.Control.Exec(ctx, step); err != nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("remove Roskva: %w", database.Explain(err))
	}
	return nil
}
