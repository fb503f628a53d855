package database

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Install creates or upgrades the schema, and records which region the database belongs to. It refuses a schema
// that is newer than this program, and a database of another region.
func (db *DB) Install(ctx context.Context, region string, number int) error {
	return db.Setup(ctx, func() error {
		if err := db.migrate(ctx); err != nil {
			return fmt.Errorf("install the schema roskva: %w", err)
		}
		var (
			owner       string
			ownerNumber int
		)
		if err := db.Control.QueryRow(ctx, "SELECT * FROM roskva.claim($1, $2)", region, number).Scan(&owner, &ownerNumber); err != nil {
			return fmt.Errorf("record the database's region: %w", err)
		}
		if owner != region || ownerNumber != number {
			return fmt.Errorf("the database belongs to region %s (number %d), but this node is in %s (number %d); "+
				"check `database` and `regions` in its config", owner, ownerNumber, region, number)
		}
		return nil
	})
}

func (db *DB) migrate(ctx context.Context) error {
	if _, err := db.Control.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS roskva"); err != nil {
		return err
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(db.Control), files,
		goose.WithTableName("roskva.migrations"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	defer provider.Close() //nolint:errcheck // It only hands connections back to the pool.
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("it is at version %d, and this program knows only up to %d; run a newer Roskva", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}
