// Package database connects to a region's PostgreSQL, and brings Roskva's schema there up to date.
package database

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/roskva/roskva/internal/duty"
)

const (
	userConnections    = 8
	controlConnections = 5
	vitalConnections   = 6
	connectTimeout     = 5 * time.Second
	// setupLock lets one node at a time change the schema, the publication and the slots.
	setupLock = 0x726f736b76610000
)

// sessionSettings undo defaults of the application's that Roskva's SQL cannot work under: it reads after it locks,
// and a commit that it reports must outlive a crash. Compiling its small queries would take half a second each.
const sessionSettings = `SELECT set_config('default_transaction_isolation', 'read committed', false), set_config('jit', 'off', false),
	set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), false)`

// Patient lets a transaction on a Dedicated connection take as long as its data needs, whatever the role's defaults. It must
// not sit idle for long, though, since it holds locks.
const Patient = `SELECT set_config('statement_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '2min', true),
	set_config('jit', 'off', true),	set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), true)`

// BeginPatient begins such a transaction, at the isolation level that Roskva's SQL needs.
const BeginPatient = "BEGIN ISOLATION LEVEL READ COMMITTED; " + Patient

// DB is a region's database.
type DB struct {
	// Users serves requests.
	Users *pgxpool.Pool
	// Control serves the region's duties, which must not wait behind requests.
	Control *pgxpool.Pool
	// Vital serves the feed, the pulse and the ledger, on which health and the fence rest. It has a connection for each that
	// calls on it, so that they wait neither behind requests nor behind a long duty.
	Vital *pgxpool.Pool
	Server

	probes *pgxpool.Pool
	woken  chan struct{}
}

// Connect opens the database at dsn and checks that Roskva can work there. It writes nothing.
func Connect(ctx context.Context, dsn string) (*DB, error) {
	server, err := Inspect(ctx, dsn)
	if err != nil {
		return nil, err
	}
	if faults := server.Faults(); len(faults) > 0 {
		return nil, fmt.Errorf("%s. %s", faults[0].Detail, faults[0].Remedy)
	}
	db := &DB{Server: server, woken: make(chan struct{}, 1)}
	if db.Users, err = newPool(ctx, dsn, userConnections, server.Pooled); err != nil {
		return nil, err
	}
	if db.Control, err = newPool(ctx, dsn, controlConnections, server.Pooled); err != nil {
		db.Users.Close()
		return nil, err
	}
	if db.probes, err = newPool(ctx, dsn, 1, server.Pooled); err != nil {
		db.Users.Close()
		db.Control.Close()
		return nil, err
	}
	if db.Vital, err = newPool(ctx, dsn, vitalConnections, server.Pooled); err != nil {
		db.probes.Close()
		db.Users.Close()
		db.Control.Close()
		return nil, err
	}
	if db.Owns {
		if _, err := CheckSchema(ctx, db.Control); errors.As(err, new(NewerSchema)) {
			db.Close()
			return nil, err
		}
	}
	return db, nil
}

// Wake says that one of Roskva's own transactions has committed.
func (db *DB) Wake() { duty.Nudge(db.woken) }

// Woken holds a token after a Wake.
func (db *DB) Woken() <-chan struct{} { return db.woken }

// Close closes every connection.
func (db *DB) Close() {
	db.Users.Close()
	db.Control.Close()
	db.probes.Close()
	db.Vital.Close()
}

// Setup runs fn while no other node is setting this database up.
func (db *DB) Setup(ctx context.Context, fn func() error) error {
	conn, err := db.Dedicated(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	// A lock of the session would stay behind in a pooler.
	if _, err := conn.Exec(ctx, fmt.Sprintf(`BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0;
		SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(%d)`, setupLock)); err != nil {
		return fmt.Errorf("wait for other nodes to set the database up: %w", err)
	}
	defer conn.Exec(ctx, "ROLLBACK") //nolint:errcheck // The lock goes with the transaction, however that ends.
	return fn()
}

// Dedicated opens a connection outside the pools, which the caller closes.
func (db *DB) Dedicated(ctx context.Context) (*pgx.Conn, error) {
	cfg := db.Control.Config()
	if err := cfg.BeforeConnect(ctx, cfg.ConnConfig); err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, cfg.ConnConfig)
}

func parse(dsn string) (*pgxpool.Config, error) {
	cfg, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, fmt.Errorf("the database DSN is not valid: %w", err)
	}
	if cfg.ConnConfig.ConnectTimeout == 0 {
		cfg.ConnConfig.ConnectTimeout = connectTimeout
	}
	if cfg.ConnConfig.RuntimeParams["application_name"] == "" {
		cfg.ConnConfig.RuntimeParams["application_name"] = "roskva"
	}
	return cfg, nil
}

func newPool(ctx context.Context, dsn string, size int32, pooled bool) (*pgxpool.Pool, error) {
	cfg, err := parse(dsn)
	if err != nil {
		return nil, err
	}
	cfg.MaxConns, cfg.BeforeConnect = size, rereadFiles(dsn)
	// After a switch, a name or a list of hosts may still lead to a standby, where a connection would stay for long.
	cfg.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	if pooled {
		// Each transaction may get another session, which others share: nothing may be kept there.
		cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	} else {
		cfg.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, sessionSettings)
			return err
		}
	}
	return pgxpool.NewWithConfig(ctx, cfg)
}
