// Package resync copies the primary's data into another region's database, skipping ranges of keys whose digests
// agree. The primary goes on writing meanwhile. A resync that is broken off is resumed by starting another.
package resync

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/replication/database"
)

const (
	// stepTimeout ends a step on a connection that has silently died.
	stepTimeout = 10 * time.Minute
	// The primary's tables are tried lockTries times, lockPause apart, while a migration has one.
	lockTries = 100
	lockPause = 100 * time.Millisecond
)

// Progress says how far a resync is.
type Progress struct {
	Table string
	// Rows have been compared, of about Total. Copied of them were transferred.
	Rows, Total, Copied int64
}

// table is one that regions share.
type table struct {
	Name                    string
	Columns, Key, Templates []string
	Estimate                int64
}

// run is one resync.
type run struct {
	source   pgx.Tx // a snapshot of the primary
	local    *pgx.Conn
	name     string
	progress Progress
	report   func(Progress)
}

// Misfit says why the database cannot take the rows of the primary's tables, or returns "".
func Misfit(ctx context.Context, db *database.DB, primary *pgx.Conn) (why string, err error) {
	var shared json.RawMessage
	if err := primary.QueryRow(ctx, "SELECT jsonb_agg(t) FROM roskva.shared_tables() t").Scan(&shared); err != nil {
		return "", fmt.Errorf("list the primary's tables: %w", err)
	}
	if err := db.Control.QueryRow(ctx, "SELECT coalesce(roskva.first_misfit($1), '')", shared).Scan(&why); err != nil {
		return "", fmt.Errorf("compare the tables: %w", err)
	}
	return why, nil
}

// Obstacle says why a resync would fail although the tables fit, or returns "".
func Obstacle(ctx context.Context, db *database.DB, primary *pgx.Conn) (why string, err error) {
	var shared json.RawMessage
	err = primary.QueryRow(ctx, "SELECT jsonb_agg(t) FROM (SELECT name, roskva.sorting_of(name::regclass) AS sorting FROM roskva.shared_tables()) t").Scan(&shared)
	if err != nil {
		return "", fmt.Errorf("list the primary's tables: %w", err)
	}
	if err := db.Control.QueryRow(ctx, "SELECT coalesce(roskva.first_obstacle($1), '')", shared).Scan(&why); err != nil {
		return "", fmt.Errorf("check the tables: %w", err)
	}
	return why, nil
}

// Run makes the database's data that of primary, which leads epoch, after setting aside what only the database has. The link
// from the primary must have been made before, and may start afterwards.
func Run(ctx context.Context, db *database.DB, primary *pgx.Conn, epoch int64, report func(Progress)) error {
	local, err := db.Dedicated(ctx)
	if err != nil {
		return err
	}
	defer local.Close(context.WithoutCancel(ctx))
	r := &run{local: local, report: report}
	lock, err := r.lockSource(ctx, primary)
	if err != nil {
		return fmt.Errorf("lock the primary's tables: %w", err)
	}
	defer r.source.Rollback(ctx) //nolint:errcheck // It has only read, and a failure closes the connection.
	var (
		tables []table
		point  json.RawMessage
	)
	if err := bounded(ctx, func(ctx context.Context) (err error) {
		tables, point, err = r.begin(ctx, lock, epoch)
		return err
	}); err != nil {
		return err
	}
	for _, t := range tables {
		if err := r.copy(ctx, t); err != nil {
			return fmt.Errorf("copy %s: %w", t.Name, err)
		}
	}
	return r.exec(ctx, "SELECT roskva.finish_resync($1, $2)", r.name, point)
}

// lockSource begins the transaction in the primary, and returns the statement by which it has locked the tables.
func (r *run) lockSource(ctx context.Context, primary *pgx.Conn) (lock string, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for try := 1; ; try++ {
		if err := primary.QueryRow(ctx, "SELECT roskva.lock_sql()").Scan(&lock); err != nil {
			return "", err
		}
		if r.source, err = primary.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}); err != nil {
			return "", err
		}
		// LOCK takes no snapshot, so the tables are safe from before there is one. A later wait, for an index or a
		// sequence, ends well within deadlock_timeout.
		if _, err = r.source.Exec(ctx, "SET LOCAL lock_timeout = '250ms'; "+lock+"; SELECT roskva.pin(true)"); err == nil {
			return lock, nil
		}
		if r.source.Rollback(ctx) != nil || database.SQLState(err) != database.LockNotAvailable || try == lockTries {
			return "", err
		}
		time.Sleep(lockPause)
	}
}

// begin has the database give up its place in the history, and replicate the same tables as the primary.
func (r *run) begin(ctx context.Context, lock string, epoch int64) (tables []table, point json.RawMessage, err error) {
	var holdings json.RawMessage
	err = r.source.QueryRow(ctx, "SELECT roskva.resync_point(), roskva.holdings() FROM roskva.epoch WHERE epoch = $1 AND ours AND roskva.lock_sql() = $2",
		epoch, lock).Scan(&point, &holdings)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil, errors.New("the primary's epoch or its tables have just changed")
	} else if err != nil {
		return nil, nil, err
	}
	rows, _ := r.source.Query(ctx, "SELECT name, columns, key, templates, coalesce(estimate, 0) FROM roskva.shared_tables()")
	if tables, err = pgx.CollectRows(rows, pgx.RowToStructByPos[table]); err != nil {
		return nil, nil, err
	}
	var replicated []string
	if err := r.transact(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, "SELECT roskva.begin_resync($1, $2), ARRAY(SELECT name FROM roskva.shared_tables() WHERE templates IS NOT NULL)",
			epoch, holdings).Scan(&r.name, &replicated)
	}); err != nil {
		return nil, nil, err
	}
	for _, name := range replicated {
		if !slices.ContainsFunc(tables, func(t table) bool { return t.Name == name }) {
			err = errors.Join(err, r.adopt(ctx, table{Name: name}))
		}
	}
	for _, t := range tables {
		if r.progress.Total += t.Estimate; t.Templates != nil {
			err = errors.Join(err, r.adopt(ctx, t))
		}
	}
	return tables, point, err
}

func (r *run) adopt(ctx context.Context, t table) error {
	return r.exec(ctx, "SELECT roskva.adopt_table($1::text::regclass, $2)", t.Name, t.Templates)
}

func (r *run) exec(ctx context.Context, sql string, args ...any) error {
	return r.transact(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, sql, args...)
		return err
	})
}

// transact runs a transaction in the local database.
func (r *run) transact(ctx context.Context, work func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, r.local, pgx.TxOptions{BeginQuery: database.BeginPatient}, work)
}

func bounded(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return step(ctx)
}
