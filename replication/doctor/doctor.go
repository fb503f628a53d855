// Package doctor examines a database, before Roskva is installed there or while it runs. It writes nothing.
package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/tables"
)

const (
	// DefaultLong is the age at which an open transaction is reported.
	DefaultLong = time.Minute
	// quiet is the silence after which no node counts as running: many pulses at any usual setting.
	quiet = 3 * time.Second
	// late is the age at which a waiting touch is reported.
	late        = 30 * time.Second
	mostCounted = 100_000
)

type report []wire.Finding

func (r *report) ok(check, format string, args ...any) {
	*r = append(*r, wire.Finding{Check: check, Level: wire.LevelOK, Detail: fmt.Sprintf(format, args...)})
}

func (r *report) warn(check, remedy, format string, args ...any) {
	*r = append(*r, wire.Finding{Check: check, Level: wire.LevelWarning, Detail: fmt.Sprintf(format, args...), Remedy: remedy})
}

// Examine returns what it finds at dsn. It reports transactions that have been open for longer than long.
func Examine(ctx context.Context, dsn string, long time.Duration) ([]wire.Finding, error) {
	server, err := database.Inspect(ctx, dsn)
	if err != nil {
		return nil, err
	}
	r := report(server.Faults())
	if len(r) == 0 {
		r.ok("version", "PostgreSQL %d, database %s", server.Version, server.Name)
	}
	missing, lacks := server.MissingGrant()
	if lacks {
		r = append(r, missing)
	} else {
		r.ok("grants", "the role %s has the rights that Roskva needs", server.Role)
	}
	if server.Pooled {
		r.warn("pooler", "It works as it is. For the promptest signals with several nodes, give them a direct connection.",
			"the connection goes through a pooler, so a write on another node than the leader is found only by the next poll")
	} else {
		r.ok("pooler", "the connection is direct")
	}
	switch {
	case lacks || len(server.Faults()) > 0:
		return r, nil
	case !server.Installed:
		r.ok("schema", "Roskva is not installed here; roskva serve installs it")
		return r, nil
	}

	db, err := database.Connect(ctx, dsn)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	for _, check := range []func(context.Context, *database.DB) error{r.nodes, r.backlog, r.tables, r.owners, r.sequences, r.links, r.conflicts, r.transactions(long)} {
		if err := check(ctx, db); err != nil {
			return nil, fmt.Errorf("examine the schema roskva: %w", database.Explain(err))
		}
	}
	return r, nil
}

// Running says whether a node is at work on the database. After a recent pulse it waits a moment for the next.
func Running(ctx context.Context, db *database.DB) (bool, error) {
	for last := time.Duration(0); ; time.Sleep(100 * time.Millisecond) {
		var silence *time.Duration
		if err := db.Control.QueryRow(ctx, "SELECT roskva.silence()").Scan(&silence); err != nil {
			return false, fmt.Errorf("look for a running node: %w", database.Explain(err))
		}
		if silence == nil || *silence > quiet || *silence < 0 {
			return false, nil
		}
		if *silence < last {
			return true, nil
		}
		last = *silence
	}
}

func (r *report) nodes(ctx context.Context, db *database.DB) error {
	running, err := Running(ctx, db)
	if running {
		r.ok("nodes", "a node is at work on this database")
	} else {
		r.warn("nodes", "Start roskva serve. What is changed meanwhile is signalled then.", "no node is at work on this database")
	}
	return err
}

func (r *report) backlog(ctx context.Context, db *database.DB) error {
	var (
		waiting int64
		age     time.Duration
	)
	err := db.Control.QueryRow(ctx, "SELECT * FROM roskva.backlog($1)", mostCounted).Scan(&waiting, &age)
	count := fmt.Sprint(waiting)
	if waiting == mostCounted {
		count += " or more"
	}
	if age > late {
		r.warn("backlog", "Check that a node runs, and that a region admits writes. For bulk changes, see roskva.quiet in docs/tracking.md.",
			"%s change(s) wait to be signalled, the oldest for %s", count, age.Round(time.Second))
	} else {
		r.ok("backlog", "%s change(s) wait to be signalled", count)
	}
	return err
}

func (r *report) tables(ctx context.Context, db *database.DB) error {
	problems, err := tables.Problems(ctx, db)
	if *r = append(*r, problems...); err != nil || len(problems) > 0 {
		return err
	}
	var tracked int
	err = db.Control.QueryRow(ctx, "SELECT count(*) FROM roskva.tracked").Scan(&tracked)
	r.ok("tables", "%d table(s) are tracked, and their templates fit", tracked)
	return err
}

func (r *report) transactions(long time.Duration) func(context.Context, *database.DB) error {
	return func(ctx context.Context, db *database.DB) error {
		var (
			who, remedy string
			age         time.Duration
		)
		rows, _ := db.Control.Query(ctx, "SELECT * FROM roskva.long_transactions($1)", long)
		found, err := pgx.ForEachRow(rows, []any{&who, &age, &remedy}, func() error {
			r.warn("transactions", "End it in the application, or run: "+remedy,
				"%s has been open for %s, which keeps Roskva's tables from being pruned and vacuumed", who, age.Round(time.Second))
			return nil
		})
		if found.RowsAffected() == 0 {
			r.ok("transactions", "none that the role %s can see has been open for %s", db.Role, long)
		}
		return err
	}
}
