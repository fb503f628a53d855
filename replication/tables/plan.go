package tables

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
)

// Step is what a job is to do with one table in one database.
type Step struct {
	wire.Table
	// Asked is the table's name in the job, and Name the one that it has in every region.
	Asked string `json:"asked"`
	Name  string `json:"name"`
	// Columns and Key are those of a table that is to be replicated.
	Columns []string `json:"columns"`
	Key     []string `json:"key"`

	tied []string // the tables that must be in the same job
}

// Plan says what Run would do, or refuses as it would. It changes nothing.
func Plan(ctx context.Context, db *database.DB, job Job) ([]Step, error) {
	conn, err := db.Dedicated(ctx)
	if err != nil {
		return nil, fmt.Errorf("reach the database: %w", err)
	}
	defer conn.Close(context.WithoutCancel(ctx))
	return plan(ctx, conn, job)
}

func plan(ctx context.Context, conn *pgx.Conn, job Job) ([]Step, error) {
	if job.Decided != nil {
		return follow(ctx, conn, job)
	}
	// The primary must have what it is to replicate.
	job.SkipMissing = job.SkipMissing && !job.Replicate
	steps, err := planEach(ctx, conn, job)
	if err != nil || !job.Replicate && !slices.ContainsFunc(steps, func(s Step) bool { return s.Replicated }) {
		return steps, err
	}
	var why *string
	if err := conn.QueryRow(ctx, "SELECT roskva.cannot_decide()").Scan(&why); err != nil {
		return nil, fmt.Errorf("look at the fence: %w", database.Explain(err))
	} else if why != nil {
		return nil, wire.Problemf(http.StatusServiceUnavailable, wire.CodeNoPrimary,
			"this database cannot change what is replicated, since %s; dnsctl status says which region admits writes", *why)
	}
	return steps, checkTies(job, steps)
}

func planEach(ctx context.Context, conn *pgx.Conn, job Job) ([]Step, error) {
	names := job.Tables
	if job.All {
		sql, args := "SELECT ARRAY(SELECT relation::text FROM roskva.untracked($1))", []any{job.Replicate}
		if job.Untrack {
			sql, args = "SELECT ARRAY(SELECT relation::text FROM roskva.tracked ORDER BY 1)", nil
		}
		if err := conn.QueryRow(ctx, sql, args...).Scan(&names); err != nil {
			return nil, fmt.Errorf("list the tables: %w", database.Explain(err))
		}
	}
	steps := make([]Step, 0, len(names))
	for _, name := range names {
		s := Step{Asked: name, Table: wire.Table{Outcome: job.outcome()}}
		err := conn.QueryRow(ctx, "SELECT * FROM roskva.plan_table($1, $2, $3, $4, $5)", name, job.Untrack, job.ID, job.Also, job.Replicate).
			Scan(&s.Table.Table, &s.Templates, &s.Replicated, &s.Name, &s.Columns, &s.Key, &s.tied)
		switch {
		case err == nil:
		case job.All && aboutTable(err) || job.SkipMissing && database.SQLState(err) == database.UndefinedTable:
			s.Table = wire.Table{Table: name, Outcome: wire.OutcomeSkipped, Reason: database.Explain(err).Error()}
		default:
			return nil, refusal(name, err)
		}
		steps = append(steps, s)
	}
	return steps, nil
}

// aboutTable says whether err is of the classes for bad names, rights and data.
func aboutTable(err error) bool {
	return database.InClass(err, database.ClassSyntaxOrAccess, database.ClassData)
}

func refusal(table string, err error) error {
	if aboutTable(err) || database.SQLState(err) == database.ObjectNotInPrerequisiteState {
		return wire.BadRequestf("%v", database.Explain(err))
	}
	return fmt.Errorf("look at the table %q: %w", table, database.Explain(err))
}

// checkTies keeps a foreign key from having only one end replicated. Of all tables, it skips those that would.
func checkTies(job Job, steps []Step) error {
	var named, needed []string
	for _, step := range steps {
		if step.Outcome != wire.OutcomeSkipped {
			named = append(named, step.Table.Table)
		}
	}
	var first string
	for i, step := range steps {
		absent := slices.DeleteFunc(step.tied, func(table string) bool { return slices.Contains(named, table) })
		switch {
		case len(absent) == 0:
		case job.All:
			steps[i].Table = wire.Table{Table: step.Table.Table, Outcome: wire.OutcomeSkipped,
				Reason: fmt.Sprintf("foreign keys tie it to %s, which cannot be replicated", strings.Join(absent, ", "))}
		case first == "":
			first = fmt.Sprintf("foreign keys tie %s to %s", step.Table.Table, strings.Join(absent, ", "))
			fallthrough
		default:
			needed = append(needed, absent...)
		}
	}
	if first == "" {
		return nil
	}
	slices.Sort(needed)
	words := shellWords(slices.Concat(named, slices.Compact(needed)))
	switch {
	case job.Untrack:
		first += ", which would stay replicated. Run: roskva untrack " + words
	case job.ID != nil || len(job.Also) > 0:
		first += ", which must be replicated too. Give the templates in a command of their own, and run: roskva track --replicate " + words
	default:
		first += ", which must be replicated too. Run: roskva track --replicate " + words
	}
	return wire.BadRequestf("%s", first)
}

func shellWords(names []string) string {
	plain := regexp.MustCompile(`^[\w.]+$`)
	for i, name := range names {
		if !plain.MatchString(name) {
			names[i] = "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
		}
	}
	return strings.Join(names, " ")
}

// follow plans the job in a region that is not primary. Replicated tables change there only through the log.
func follow(ctx context.Context, conn *pgx.Conn, job Job) (steps []Step, err error) {
	for _, step := range job.Decided {
		if step.Outcome == wire.OutcomeTracked {
			if _, err := conn.Exec(ctx, "SELECT roskva.plan_following($1, $2, $3)", step.Name, step.Columns, step.Key); err != nil {
				return nil, refusal(step.Name, err)
			}
		}
		steps = append(steps, step.Followed())
	}
	if job.Replicate {
		return steps, nil
	}
	own, err := planEach(ctx, conn, job)
	for _, step := range own {
		switch {
		case slices.ContainsFunc(job.Decided, func(d Step) bool { return d.Asked == step.Asked || d.Name == step.Name }):
			continue
		case step.Replicated && job.Untrack:
			step = step.Followed()
		case step.Replicated:
			step.Table = wire.Table{Table: step.Table.Table, Outcome: wire.OutcomeFailed,
				Reason: "the primary no longer replicates it, and this region has yet to learn that; run the command again when it has caught up"}
		}
		steps = append(steps, step)
	}
	return steps, err
}

// Followed returns what the primary's step means for another region.
func (s Step) Followed() Step {
	switch s.Outcome {
	case wire.OutcomeTracked:
		s.Outcome, s.Reason = wire.OutcomePending, "the region gets the change, and the table's rows, from the primary; dnsctl status shows its progress"
	case wire.OutcomeUntracked:
		s.Outcome, s.Reason = wire.OutcomePending, "the region gets the change from the primary; dnsctl status shows its progress"
	default:
		s.Table = wire.Table{Table: s.Table.Table, Outcome: wire.OutcomeSkipped, Reason: "the primary has not confirmed the change"}
	}
	return s
}
