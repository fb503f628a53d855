package database

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/roskva/roskva/internal/wire"
)

// recoveryWait is how long Inspect waits for a server that says that it is starting.
const recoveryWait = time.Minute

// Server is what decides whether, and how, Roskva can work at a DSN.
type Server struct {
	Version              int
	Name, Role, Encoding string
	Standby              bool
	// Pooled says that a pooler, such as PgBouncer, stands in between.
	Pooled                       bool
	Isolation, SynchronousCommit string
	// Installed says that the schema roskva exists, and Owns that the role has the rights of its owner.
	Installed, Owns bool
	Owner           string
	MayCreate       bool
}

// Inspect writes nothing. Of several hosts in the DSN, it looks at the one that is no standby.
func Inspect(ctx context.Context, dsn string) (Server, error) {
	cfg, err := parse(dsn)
	if err != nil {
		return Server{}, err
	}
	cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	server, err := inspect(ctx, cfg.ConnConfig)
	if server.Standby {
		cfg.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
		if primary, err := inspect(ctx, cfg.ConnConfig); err == nil {
			return primary, nil
		}
	}
	return server, err
}

func inspect(ctx context.Context, cfg *pgx.ConnConfig) (Server, error) {
	conn, err := backoff.Retry(ctx, func() (*pgx.Conn, error) {
		conn, err := pgx.ConnectConfig(ctx, cfg)
		if err != nil && SQLState(err) != CannotConnectNow {
			err = backoff.Permanent(err)
		}
		return conn, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxElapsedTime(recoveryWait))
	if err != nil {
		return Server{}, fmt.Errorf("cannot reach the database; check its DSN: %w", err)
	}
	defer conn.Close(ctx)
	var s Server
	// A pooler makes up the process id that it greets a client with.
	err = conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int / 10000, current_database()::text, quote_ident(current_user),
			current_setting('server_encoding'), pg_is_in_recovery(), pg_backend_pid() <> $1::bigint,
			current_setting('default_transaction_isolation'), current_setting('synchronous_commit'), s.oid IS NOT NULL,
			pg_has_role(s.nspowner, 'USAGE') IS TRUE, coalesce(s.nspowner::regrole::text, ''), has_database_privilege(current_database(), 'CREATE')
		FROM (SELECT) here LEFT JOIN pg_namespace s ON s.nspname = 'roskva'`, int64(conn.PgConn().PID())).
		Scan(&s.Version, &s.Name, &s.Role, &s.Encoding, &s.Standby, &s.Pooled, &s.Isolation, &s.SynchronousCommit,
			&s.Installed, &s.Owns, &s.Owner, &s.MayCreate)
	if err != nil {
		return Server{}, fmt.Errorf("read the database's settings: %w", err)
	}
	return s, nil
}

// Faults lists what keeps Roskva from working there at all.
func (s Server) Faults() []wire.Finding {
	var faults []wire.Finding
	add := func(holds bool, check, problem, remedy string) {
		if holds {
			faults = append(faults, wire.Finding{Level: wire.LevelError, Check: check, Detail: problem, Remedy: remedy})
		}
	}
	add(s.Version < 15, "version", fmt.Sprintf("the database runs PostgreSQL %d", s.Version), "Roskva needs 15 or later.")
	add(s.Encoding != "UTF8", "encoding", "the database's encoding is "+s.Encoding, "Roskva needs one created with ENCODING 'UTF8'.")
	add(s.Standby, "standby", "the database is a standby", "Give the DSN of the server that it follows.")
	for _, setting := range [][3]string{
		{"default_transaction_isolation", s.Isolation, "read committed"},
		{"synchronous_commit", s.SynchronousCommit, "on"},
	} {
		name, value, wanted := setting[0], setting[1], setting[2]
		add(s.Pooled && (value == "off" || value == "serializable" || value == "repeatable read"), "pooler",
			fmt.Sprintf("%s is %s, and through a pooler Roskva cannot change that for its own sessions", name, value),
			fmt.Sprintf("Connect directly, or give Roskva a role of its own, with: ALTER ROLE … SET %s = '%s'", name, wanted))
	}
	return faults
}

// MissingGrant says why the role can neither install the schema nor run a node on it, if that is so.
func (s Server) MissingGrant() (wire.Finding, bool) {
	missing := wire.Finding{Level: wire.LevelError, Check: "grants"}
	switch {
	case s.Installed && !s.Owns:
		missing.Detail = fmt.Sprintf("the schema roskva belongs to %s, not to %s", s.Owner, s.Role)
		missing.Remedy = fmt.Sprintf("Connect as %s, or run: GRANT %[1]s TO %s", s.Owner, s.Role)
	case !s.Installed && !s.MayCreate:
		missing.Detail = fmt.Sprintf("the role %s may not create the schema roskva", s.Role)
		missing.Remedy = fmt.Sprintf("As the database's owner, run: GRANT CREATE ON DATABASE %s TO %s", pgx.Identifier{s.Name}.Sanitize(), s.Role)
	}
	return missing, missing.Detail != ""
}
