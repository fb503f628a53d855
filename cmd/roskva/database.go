package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/doctor"
	"github.com/roskva/roskva/replication/tables"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the SQL that installs Roskva, for a test database that no node serves",
		Example: "  roskva schema | psql -v ON_ERROR_STOP=1 myapp_test",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sql, err := database.Schema()
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), sql)
			}
			return err
		},
	}
}

func newUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall --database DSN",
		Short: "Remove every trace of Roskva from a database; its nodes must be stopped",
		Args:  cobra.NoArgs,
	}
	flags := cmd.Flags()
	cli.DatabaseFlags(flags)
	yes := flags.Bool("yes", false, "also if it holds objects with values, which are lost")
	wait := flags.Duration("wait", tables.DefaultWait, "how long to try for each table's lock")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dsn, err := cli.FindDatabase(flags)
		if err != nil {
			return err
		}
		if dsn == "" {
			return cli.Usagef("give --database DSN, or set ROSKVA_DATABASE")
		}
		db, err := database.Connect(cmd.Context(), dsn)
		if err != nil {
			return err
		}
		defer db.Close()
		said := "Roskva is not installed in %s.\n"
		if db.Installed {
			said = "Removed Roskva from %s.\n"
			if err := uninstall(cmd.Context(), db, *yes, wait.Milliseconds()); err != nil {
				return err
			}
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), said, db.Name)
		return err
	}
	return cmd
}

func uninstall(ctx context.Context, db *database.DB, yes bool, waitMS int64) error {
	// The steps are in the schema, so one that is old or half made is first brought up to date.
	if err := db.Migrate(ctx); err != nil {
		return err
	}
	if running, err := doctor.Running(ctx, db); err != nil {
		return err
	} else if running {
		return fmt.Errorf("a node is at work on %s; stop its nodes first", db.Name)
	}
	footprint, err := tables.Survey(ctx, db)
	if err != nil {
		return err
	}
	if footprint.Values > 0 && !yes {
		return fmt.Errorf("%s holds %d object(s) with values, which would be lost; to go on, add --yes", db.Name, footprint.Values)
	}
	return tables.Uninstall(ctx, db, &waitMS)
}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a database (--database), or every database of a running deployment, and give the remedies",
		Args:  cobra.NoArgs,
	}
	flags := cmd.Flags()
	cli.DatabaseOrNodeFlags(flags)
	long := flags.Duration("long", doctor.DefaultLong, "report transactions that have been open for longer")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var diagnosis wire.Diagnosis
		dsn, err := cli.FindDatabase(flags)
		switch {
		case err != nil:
		case dsn != "":
			diagnosis.Findings, err = doctor.Examine(cmd.Context(), dsn, *long)
		default:
			diagnosis, err = cli.CallNode[wire.Diagnosis](cmd.Context(), flags, "GET", fmt.Sprint("/v1/doctor?long_ms=", long.Milliseconds()), nil)
		}
		if err != nil {
			return err
		}
		text, failed := formatFindings(diagnosis.Findings)
		if err := cli.Print(cmd.OutOrStdout(), *asJSON, diagnosis, text); err != nil || failed == 0 {
			return err
		}
		return fmt.Errorf("%d check(s) failed", failed)
	}
	return cmd
}

func formatFindings(findings []wire.Finding) (text string, failed int) {
	region := ""
	for _, f := range findings {
		if f.Region != region {
			region = f.Region
			text += "Region " + region + "\n"
		}
		text += fmt.Sprintf("%-8s %-13s %s\n", f.Level, f.Check, cli.OneLine(f.Detail))
		if f.Remedy != "" {
			text += fmt.Sprintf("%-22s %s\n", "", cli.OneLine(f.Remedy))
		}
		if f.Level == wire.LevelError {
			failed++
		}
	}
	return text, failed
}
