// Package tables puts Roskva's triggers on the application's tables, looks after them, and takes them off again.
package tables

import (
	"context"
	"errors"
	"fmt"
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

// A region waits this long for the primary's change to a replicated table, before it reports the change as pending.
const (
	followWait = 2 * time.Second
	followPoll = 25 * time.Millisecond
)

// Job is a request to track or untrack tables.
type Job struct {
	wire.Track
	Untrack bool `json:"untrack"`
	// SkipMissing passes over a table that this database lacks, since another region may have it.
	SkipMissing bool `json:"skip_missing"`
	// Decided has the primary's steps on replicated tables, for another region to follow. While it is nil, only the
	// primary takes a job that involves such a table.
	Decided []Step `json:"decided"`
}

// Check says what is wrong with the job, in any database.
func (j Job) Check() error {
	switch {
	case j.All == (len(j.Tables) > 0):
		return errors.New("either name tables, or ask for all")
	case (j.All || j.Untrack) && (j.ID != nil || len(j.Also) > 0):
		return errors.New("templates go only with tracking tables by name")
	case j.Untrack && j.Replicate:
		return errors.New("replicate goes only with tracking")
	case j.WaitMS != nil && (*j.WaitMS < 0 || *j.WaitMS > MaxWait.Milliseconds()):
		return fmt.Errorf("the wait for a lock must be from 0 to %s", MaxWait)
	}
	return nil
}

func (j Job) outcome() string {
	if j.Untrack {
		return wire.OutcomeUntracked
	}
	return wire.OutcomeTracked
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
	steps, err := plan(ctx, conn, job)
	if err != nil {
		return nil, err
	}
	tables := make([]wire.Table, len(steps))
	patience := time.Now().Add(followWait)
	for i, step := range steps {
		var err error
		switch step.Outcome {
		case wire.OutcomeTracked:
			_, err = conn.Exec(ctx, "SELECT roskva.track($1, $2, $3, $4, $5)", step.Table.Table, step.Templates[0], step.Templates[1:], job.wait(), job.Replicate)
		case wire.OutcomeUntracked:
			_, err = conn.Exec(ctx, "SELECT roskva.untrack($1, $2)", step.Table.Table, job.wait())
		case wire.OutcomePending:
			err = step.await(ctx, conn, job, patience)
		}
		if tables[i] = step.Table; err != nil {
			tables[i] = wire.Table{Table: step.Table.Table, Outcome: wire.OutcomeFailed, Reason: database.Explain(err).Error()}
		}
	}
	return tables, nil
}

// await gives a pending step its final outcome, if the primary's log brings the change in time.
func (s *Step) await(ctx context.Context, conn *pgx.Conn, job Job, until time.Time) error {
	for ; ; time.Sleep(followPoll) {
		var followed bool
		if err := conn.QueryRow(ctx, "SELECT roskva.has_followed($1, $2)", s.Name, s.Templates).Scan(&followed); err != nil {
			return err
		}
		if followed {
			s.Outcome, s.Reason = job.outcome(), ""
		}
		if followed || time.Now().After(until) {
			return nil
		}
	}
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
