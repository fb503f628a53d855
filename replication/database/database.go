// Package database connects to a region's PostgreSQL, and brings Roskva's schema there up to date.
package database

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	userConnections    = 8
	controlConnections = 5
	connectTimeout     = 5 * time.Second
	// recoveryWait is how long Open waits for a server that says that it is starting.
	recoveryWait = time.Minute
	// setupLock lets one node at a time change the schema, the publication and the slots.
	setupLock = 0x726f736b76610000
)

// sessionSettings undo defaults of the application's that Roskva's SQL cannot work under: it reads after it locks,
// and a commit that it reports must outlive a crash.
const sessionSettings = `SELECT set_config('default_transaction_isolation', 'read committed', false),
	set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), false)`

// DB is a region's database.
type DB struct {
	// Users serves requests.
	Users *pgxpool.Pool
	// Control serves the feed, promises and probes, which must not wait behind requests.
	Control *pgxpool.Pool
}

// Connect opens the database at dsn and checks that Roskva can work there. It writes nothing.
func Connect(ctx context.Context, dsn string) (*DB, error) {
	users, err := newPool(ctx, dsn, userConnections)
	if err != nil {
		return nil, err
	}
	control, err := newPool(ctx, dsn, controlConnections)
	if err != nil {
		users.Close()
		return nil, err
	}
	db := &DB{Users: users, Control: control}
	if err := db.check(ctx); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Close closes every connection.
func (db *DB) Close() {
	db.Users.Close()
	db.Control.Close()
}

// Setup runs fn while no other node is setting this database up.
func (db *DB) Setup(ctx context.Context, fn func() error) error {
	conn, err := db.Dedicated(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx)) //nolint:errcheck // The lock goes with the session, however that ends.
	if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock($1)", int64(setupLock)); err != nil {
		return fmt.Errorf("wait for other nodes to set the database up: %w", err)
	}
	return fn()
}

// Dedicated opens a connection outside the pools, which the caller closes.
func (db *DB) Dedicated(ctx context.Context) (*pgx.Conn, error) {
	return pgx.ConnectConfig(ctx, db.Control.Config().ConnConfig)
}

// SQLState returns the code of the PostgreSQL error in err's chain, or "".
func SQLState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

func newPool(ctx context.Context, dsn string, size int32) (*pgxpool.Pool, error) {
	cfg, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, fmt.Errorf("the database DSN is not valid: %w", err)
	}
	cfg.MaxConns = size
	if cfg.ConnConfig.ConnectTimeout == 0 {
		cfg.ConnConfig.ConnectTimeout = connectTimeout
	}
	if cfg.ConnConfig.RuntimeParams["application_name"] == "" {
		cfg.ConnConfig.RuntimeParams["application_name"] = "roskva"
	}
	cfg.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}
	return pgxpool.NewWithConfig(ctx, cfg)
}

func (db *DB) check(ctx context.Context) error {
	const cannotConnectNow = "57P03"
	var (
		version  int
		encoding string
		standby  bool
	)
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := db.Control.QueryRow(ctx, `SELECT current_setting('server_version_num')::int / 10000,
			current_setting('server_encoding'), pg_is_in_recovery()`).Scan(&version, &encoding, &standby)
		if err != nil && SQLState(err) != cannotConnectNow {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxElapsedTime(recoveryWait))
	switch {
	case err != nil:
		return fmt.Errorf("cannot reach the database; check its DSN: %w", err)
	case version < 15:
		return fmt.Errorf("the database runs PostgreSQL %d; Roskva needs 15 or later", version)
	case encoding != "UTF8":
		return fmt.Errorf("the database's encoding is %s; Roskva needs one created with ENCODING 'UTF8'", encoding)
	case standby:
		return errors.New("the database is a standby; give the DSN of the server that it follows")
	}
	return nil
}
