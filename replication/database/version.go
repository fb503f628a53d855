package database

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"

	"github.com/roskva/roskva/internal/duty"
)

const (
	schemaInterval = time.Second
	schemaTimeout  = 5 * time.Second
)

// KnownSchema returns the number of this program's last migration.
var KnownSchema = sync.OnceValue(func() int64 {
	files, _ := fs.Glob(migrations, "migrations/*.sql")       // The pattern is valid.
	version, _ := goose.NumericComponent(files[len(files)-1]) // Migrate would fail on a file with no number.
	return version
})

// NewerSchema is the error for a schema at version Stored, which needs a program that knows at least version Oldest.
type NewerSchema struct{ Stored, Oldest int64 }

func (n NewerSchema) Error() string {
	return fmt.Sprintf("the schema roskva is at version %d, which takes a program that knows version %d, and this one knows only up to %d; run a newer Roskva",
		n.Stored, n.Oldest, KnownSchema())
}

// RowQuerier is a connection or a pool.
type RowQuerier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// CheckSchema returns the version of a database's schema, or 0 if it has none. The error is a NewerSchema if this
// program cannot work with it: if it is newer, unless its last migration says that this program may.
func CheckSchema(ctx context.Context, db RowQuerier) (stored int64, err error) {
	err = db.QueryRow(ctx, "SELECT coalesce(max(version_id), 0) FROM roskva.migrations").Scan(&stored)
	if SQLState(err) == UndefinedTable {
		return 0, nil
	} else if err != nil || stored <= KnownSchema() {
		return stored, err
	}
	var oldest int64
	err = db.QueryRow(ctx, "SELECT coalesce((SELECT oldest FROM roskva.compatibility WHERE version = $1), $1)", stored).Scan(&oldest)
	if err == nil && oldest > KnownSchema() {
		err = NewerSchema{Stored: stored, Oldest: oldest}
	}
	return stored, err
}

// WatchSchema returns an error once the schema is one that this program cannot work with, and nil when ctx ends.
func (db *DB) WatchSchema(ctx context.Context) error {
	for duty.Sleep(ctx, schemaInterval) {
		bounded, cancel := context.WithTimeout(ctx, schemaTimeout)
		stored, err := CheckSchema(bounded, db.Control)
		cancel()
		// A database that does not answer is the business of the node's health.
		switch {
		case errors.As(err, new(NewerSchema)):
			return err
		case err == nil && stored > 0 && stored < KnownSchema():
			return fmt.Errorf("the schema roskva has gone back from version %d to %d, as by a restore of an older release's backup; "+
				"start this node again, and it upgrades the schema", KnownSchema(), stored)
		}
	}
	return nil
}
