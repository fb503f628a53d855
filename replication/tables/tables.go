// Package tables puts Roskva's triggers on the application's tables, looks after them, and takes them off again.
package tables

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
)

// DefaultWait is how long each table's lock is tried for, and MaxWait the longest that may be asked.
const (
	DefaultWait = 5 * time.Second
	MaxWait     = 10 * time.Minute
)

const undefinedTable = "42P01"

// Job is a request to track or untrack tables.
type Job struct {
	wire.Track
	Untrack bool `json:"untrack"`
	// Plan only finds out what would be done.
	Plan bool `json:"plan"`
	// SkipMissing passes over a table that this database lacks, since another region may have it.
	SkipMissing bool `json:"skip_missing"`
}

// Check says what is wrong with the job, in any database.
func (j Job) Check() error {
	switch {
	case j.All == (len(j.Tables) > 0):
		return errors.New("either name tables, or ask for all")
	case (j.All || j.Untrack) && (j.ID != nil || len(j.Also) > 0):
		return errors.New("templates go only with tracking tables by name")
	case j.WaitMS != nil && (*j.WaitMS < 0 || *j.WaitMS > MaxWait.Milliseconds()):
		return fmt.Errorf("the wait for a lock must be from 0 to %s", MaxWait)
	}
	return nil
}

func (j Job) wait() time.Duration {
	if j.WaitMS == nil {
		return DefaultWait
	}
	return time.Duration(*j.WaitMS) * time.Millisecond
}

// Run does the job. If it refuses one table, with a *wire.Problem, it has changed none. Then each table has a
// transaction of its own, so that no lock is held while another is waited for.
func Run(ctx context.Context, db *database.DB, job Job) ([]wire.Table, error) {
	// The waits for locks must not use up a pool.
	conn, err := db.Dedicated(ctx)
	if err != nil {
		return nil, fmt.Errorf("reach the database: %w", err)
	}
	defer conn.Close(context.WithoutCancel(ctx))
	tables, err := plan(ctx, conn, job)
	if err != nil || job.Plan {
		return tables, err
	}
	for i, table := range tables {
		switch table.Outcome {
		case wire.OutcomeTracked:
			_, err = conn.Exec(ctx, "SELECT roskva.track($1, $2, $3, $4)", table.Table, job.ID, job.Also, job.wait())
		case wire.OutcomeUntracked:
			_, err = conn.Exec(ctx, "SELECT roskva.untrack($1, $2)", table.Table, job.wait())
		default:
			continue
		}
		if err != nil {
			tables[i] = wire.Table{Table: table.Table, Outcome: wire.OutcomeFailed, Reason: database.Explain(err).Error()}
		}
	}
	return tables, nil
}

func plan(ctx context.Context, conn *pgx.Conn, job Job) (tables []wire.Table, err error) {
	names := job.Tables
	if job.All {
		sql := "SELECT ARRAY(SELECT relation::text FROM roskva.untracked(false))"
		if job.Untrack {
			sql = "SELECT ARRAY(SELECT relation::text FROM roskva.tracked ORDER BY 1)"
		}
		if err := conn.QueryRow(ctx, sql).Scan(&names); err != nil {
			return nil, fmt.Errorf("list the tables: %w", database.Explain(err))
		}
	}
	tables = make([]wire.Table, 0, len(names))
	for _, name := range names {
		table, err := planOne(ctx, conn, job, name)
		state := database.SQLState(err)
		refused := strings.HasPrefix(state, "42") || strings.HasPrefix(state, "22") // the classes for bad names, rights and data
		switch {
		case err == nil:
		case !refused:
			return nil, fmt.Errorf("look at the table %q: %w", name, database.Explain(err))
		case job.All || job.SkipMissing && state == undefinedTable:
			table = wire.Table{Table: name, Outcome: wire.OutcomeSkipped, Reason: database.Explain(err).Error()}
		default:
			return nil, wire.Problemf(http.StatusBadRequest, wire.CodeBadRequest, "%v", database.Explain(err))
		}
		tables = append(tables, table)
	}
	return tables, nil
}

func planOne(ctx context.Context, conn *pgx.Conn, job Job, name string) (wire.Table, error) {
	if job.Untrack {
		table := wire.Table{Outcome: wire.OutcomeUntracked}
		err := conn.QueryRow(ctx, "SELECT roskva.find_table($1)::text", name).Scan(&table.Table)
		return table, err
	}
	table := wire.Table{Outcome: wire.OutcomeTracked}
	err := conn.QueryRow(ctx, "SELECT t::text, roskva.plan_tracking(t, $2, $3) FROM roskva.find_table($1) t", name, job.ID, job.Also).
		Scan(&table.Table, &table.Templates)
	return table, err
}

// CheckShapes signals every id of a table whose rows may have changed with no trigger firing.
func CheckShapes(ctx context.Context, db *database.DB) error {
	if _, err := db.Control.Exec(ctx, "SELECT roskva.check_shapes()"); err != nil {
		return fmt.Errorf("look for changes to tracked tables: %w", err)
	}
	return nil
}

// Problems lists what keeps tracked tables from being signalled row by row.
func Problems(ctx context.Context, db *database.DB) ([]wire.Finding, error) {
	const most = 20
	rows, _ := db.Users.Query(ctx, "SELECT * FROM roskva.tracking_problems() LIMIT $1", most)
	problems, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (wire.Finding, error) {
		problem := wire.Finding{Check: "tables", Level: wire.LevelError}
		err := row.Scan(&problem.Detail, &problem.Remedy)
		return problem, err
	})
	if err != nil {
		return nil, fmt.Errorf("check the tracked tables: %w", err)
	}
	return problems, nil
}
