// Package store reads and writes objects in a region's database. Concurrent writes share commits.
package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
)

// Object is the state of one id. The zero Object is one that was never written.
type Object struct {
	Version int64
	// Live says that the object was written or published, and not deleted since.
	Live bool
	// Value is nil if there is none.
	Value []byte
}

// Store is the objects of one database.
type Store struct {
	db    *database.DB
	queue queue
}

// New returns the store of db. Writes wait until Run runs.
func New(db *database.DB) *Store {
	return &Store{db: db, queue: queue{ready: make(chan struct{}, 1)}}
}

// Get returns the object that this database holds under id.
func (s *Store) Get(ctx context.Context, id string) (Object, error) {
	var o Object
	err := s.db.Users.QueryRow(ctx, "SELECT version, NOT deleted, value FROM roskva.objects WHERE id = $1", id).
		Scan(&o.Version, &o.Live, &o.Value)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return Object{}, fmt.Errorf("read %q: %w", id, err)
	}
	return o, nil
}

// List returns up to limit live objects whose ids start with prefix and come after after, in byte order.
func (s *Store) List(ctx context.Context, prefix, after string, limit int) ([]wire.ObjectVersion, error) {
	rows, _ := s.db.Users.Query(ctx, "SELECT * FROM roskva.list($1, $2, $3)", prefix, after, limit)
	objects, err := pgx.CollectRows(rows, pgx.RowToStructByPos[wire.ObjectVersion])
	if err != nil {
		return nil, fmt.Errorf("list objects: %w", err)
	}
	return objects, nil
}
