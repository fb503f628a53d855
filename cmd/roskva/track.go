package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/tables"
)

func newTrackCommand() *cobra.Command {
	var job tables.Job
	cmd := newTablesCommand(&job, "track TABLE... [--id TEMPLATE] [--also TEMPLATE]... [--replicate] | --all [--replicate]",
		"Signal changes to the rows of the application's tables, and perhaps replicate them")
	cmd.Example = "  roskva track orders --also 'customers/{customer_id}/orders'\n  roskva track --replicate customers orders"
	cmd.Flags().Func("id", "`template` of a row's id (default TABLE/{primary key})", func(id string) error {
		job.ID = &id
		return nil
	})
	cmd.Flags().StringArrayVar(&job.Also, "also", nil, "`template` of a further id that a row touches; repeat it for several")
	cmd.Flags().BoolVar(&job.All, "all", false, "every table with a primary key that is not tracked (or replicated) yet")
	cmd.Flags().BoolVar(&job.Replicate, "replicate", false, "also copy the primary's rows to every region, in place of any that it has, and refuse writes there")
	return cmd
}

func newUntrackCommand() *cobra.Command {
	job := tables.Job{Untrack: true}
	cmd := newTablesCommand(&job, "untrack TABLE... | --all", "Stop signalling changes to tables, and replicating them")
	cmd.Flags().BoolVar(&job.All, "all", false, "every tracked table")
	return cmd
}

func newTablesCommand(job *tables.Job, use, short string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	flags := cmd.Flags()
	cli.DatabaseOrNodeFlags(flags)
	wait := flags.Duration("wait", tables.DefaultWait, "how long to try for each table's lock")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job.Tables, job.WaitMS = args, new(wait.Milliseconds())
		if err := job.Check(); err != nil {
			return cli.Usagef("%w", err)
		}
		var done wire.Tracked
		dsn, err := cli.FindDatabase(flags)
		switch {
		case err != nil:
		case dsn != "":
			done.Tables, err = runDirectly(cmd.Context(), dsn, *job)
		default:
			done, err = cli.CallNode[wire.Tracked](cmd.Context(), flags, "POST", "/v1/"+cmd.Name(), job.Track)
		}
		if err != nil {
			return plainly(err)
		}
		text, failures := formatTables(done.Tables)
		return errors.Join(cli.Print(cmd.OutOrStdout(), *asJSON, done, text), failures)
	}
	return cmd
}

// plainly leaves the status and the code off a refusal whose words say it all.
func plainly(err error) error {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		switch problem.Code {
		case wire.CodeBadRequest, wire.CodeNotFound, wire.CodeConflict, wire.CodeNoPrimary:
			return errors.New(printable(problem.Detail))
		}
	}
	return err
}

// runDirectly does the job in one database, where no node need have run yet.
func runDirectly(ctx context.Context, dsn string, job tables.Job) ([]wire.Table, error) {
	db, err := database.Connect(ctx, dsn)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if db.Installed {
		return tables.Run(ctx, db, job)
	}
	if job.Untrack {
		return []wire.Table{}, nil
	}
	if err := db.Migrate(ctx); err != nil {
		return nil, err
	}
	done, err := tables.Run(ctx, db, job)
	if err != nil {
		return nil, errors.Join(err, db.DropUnclaimed(ctx))
	}
	return done, nil
}

func formatTables(done []wire.Table) (text string, failures error) {
	if len(done) == 0 {
		return "There is no table to change.\n", nil
	}
	for _, table := range done {
		name := table.Table
		if table.Region != done[0].Region || table.Region != done[len(done)-1].Region {
			name += " in " + table.Region
		}
		doing, undoing := "tracking", "tracking"
		if table.Replicated {
			doing, undoing = "tracking and replicating", "tracking or replicating"
		}
		switch table.Outcome {
		case wire.OutcomeFailed:
			failures = errors.Join(failures, errors.New(cli.OneLine(name+": "+table.Reason)))
		case wire.OutcomeTracked:
			text += cli.OneLine(fmt.Sprintf("%s %s as %s", doing, name, strings.Join(table.Templates, " and "))) + "\n"
		case wire.OutcomeUntracked:
			text += cli.OneLine(fmt.Sprintf("not %s %s", undoing, name)) + "\n"
		default:
			text += cli.OneLine(fmt.Sprintf("%s %s: %s", table.Outcome, name, table.Reason)) + "\n"
		}
	}
	return text, failures
}
