package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/conflicts"
)

const (
	staleNote = "No region that admits writes has answered, so what follows may be out of date."
	// shownChanges is where `conflicts show` stops, unless it is asked for all.
	shownChanges = 100
)

func newConflictsCommand(isTerminal func(stream any) bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "conflicts",
		Short: "Decide on writes that a failover stranded, and that could not be replayed",
	}
	cmd.AddCommand(newConflictsList(), newConflictsShow(),
		newConflictsResolve("apply", "Write parked transactions over whatever is there now", isTerminal),
		newConflictsResolve("discard", "Give parked transactions up for good", isTerminal))
	return cmd
}

// eachPage calls fn with each page of conflicts that has any.
func eachPage(cmd *cobra.Command, all bool, fn func([]wire.Conflict) error) error {
	for after, warned := new(""), false; after != nil; {
		page, err := cli.CallNode[wire.Conflicts](cmd.Context(), cmd.Flags(), "GET", fmt.Sprintf("/v1/conflicts?all=%t&after=%s", all, url.QueryEscape(*after)), nil)
		if err != nil {
			return plainly(err)
		}
		if page.Stale && !warned {
			cmd.PrintErrln(staleNote)
			warned = true
		}
		if after = page.Next; len(page.Conflicts) > 0 {
			if err := fn(page.Conflicts); err != nil {
				return err
			}
		}
	}
	return nil
}

// array prints a JSON array as its elements come. Nothing is printed before the first, or the end.
type array struct {
	out     io.Writer
	opening string // what stands before the bracket
	count   int
}

func (a *array) add(element any) error {
	before := ",\n"
	if a.count++; a.count == 1 {
		before = a.opening + "["
	}
	_, err := io.WriteString(a.out, before+safeJSON(element))
	return err
}

func (a *array) end(closing string) error {
	if closing = "]" + closing + "\n"; a.count == 0 {
		closing = a.opening + "[" + closing
	}
	_, err := io.WriteString(a.out, closing)
	return err
}

func newConflictsList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the parked transactions, oldest first", Args: cobra.NoArgs}
	cli.NodeFlags(cmd.Flags())
	all := cmd.Flags().Bool("all", false, "also those that were replayed, superseded, applied or discarded")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out, elements, listed := cmd.OutOrStdout(), array{out: cmd.OutOrStdout()}, false
		err := eachPage(cmd, *all, func(page []wire.Conflict) error {
			if !*asJSON {
				defer func() { listed = true }()
				return printConflicts(out, page, !listed)
			}
			for _, conflict := range page {
				if err := elements.add(conflict); err != nil {
					return err
				}
			}
			return nil
		})
		switch {
		case err != nil:
		case *asJSON:
			err = elements.end("")
		case !listed && *all:
			_, err = fmt.Fprintln(out, "No transaction has been stranded.")
		case !listed:
			_, err = fmt.Fprintln(out, "No transaction is parked.")
		}
		return err
	}
	return cmd
}

func printConflicts(out io.Writer, page []wire.Conflict, heading bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if heading {
		fmt.Fprintln(table, "ID\tOUTCOME\tREGION\tTIME\tCHANGES\tREASON")
	}
	for _, c := range page {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", printable(c.ID), c.Outcome, cmp.Or(c.Region, "-"), formatTime(cmp.Or(c.At, c.SettledAt)),
			cmp.Or(shorten(printable(c.Summary), 60), "-"), shorten(printable(c.Reason), 120))
	}
	return table.Flush()
}

func newConflictsShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Set what a parked transaction found and wrote beside what is there now", Args: cobra.ExactArgs(1)}
	cli.NodeFlags(cmd.Flags())
	all := cmd.Flags().Bool("all", false, fmt.Sprintf("every change, not only the first %d", shownChanges))
	asJSON := cmd.Flags().Bool("json", false, fmt.Sprintf("print JSON, with every change, and whole values up to %d MiB each", conflicts.ValueBytes>>20))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.TrimSpace(args[0]) == "" {
			return cli.Usagef("give the ID that roskva conflicts list shows")
		}
		out, elements := cmd.OutOrStdout(), array{out: cmd.OutOrStdout()}
		left := shownChanges
		for after := 0; ; {
			if *all || *asJSON {
				left = conflicts.MaxPage
			}
			path := fmt.Sprintf("/v1/conflicts/%s?after=%d&limit=%d", url.PathEscape(strings.TrimSpace(args[0])), after, left)
			part, err := cli.CallNode[wire.ConflictDetail](cmd.Context(), cmd.Flags(), "GET", path, nil)
			switch {
			case err != nil:
				return plainly(err)
			case after > 0 && part.Outcome != wire.OutcomeParked:
				return fmt.Errorf("%s was %s meanwhile", part.ID, part.Outcome)
			case after == 0 && part.Stale:
				cmd.PrintErrln(staleNote)
			}
			if *asJSON {
				elements.opening = strings.TrimSuffix(safeJSON(part.Conflict), "}") + `,"changes":`
				for _, change := range part.Changes {
					err = cmp.Or(err, elements.add(change))
				}
			} else {
				_, err = io.WriteString(out, formatPart(part, after == 0))
			}
			switch left -= len(part.Changes); {
			case err != nil:
				return err
			case part.Next != nil && (*all || *asJSON || left > 0):
				after = *part.Next
			case *asJSON:
				return elements.end("}")
			default:
				_, err = io.WriteString(out, formatAdvice(part))
				return err
			}
		}
	}
	return cmd
}

func newConflictsResolve(verb, short string, isTerminal func(stream any) bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ID... | --all", Short: short}
	cli.NodeFlags(cmd.Flags())
	all := cmd.Flags().Bool("all", false, "every parked transaction, oldest first")
	yes := cmd.Flags().Bool("yes", false, "with --all, do not ask")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		r := resolver{cmd: cmd, verb: verb, asJSON: *asJSON, elements: array{out: cmd.OutOrStdout()}}
		switch {
		case *all == (len(args) > 0):
			return cli.Usagef("either give the IDs that roskva conflicts list shows, or --all")
		case len(args) > conflicts.MaxPage:
			return cli.Usagef("give up to %d IDs at a time, or --all", conflicts.MaxPage)
		case *all:
			err = r.resolveAll(!*yes && isTerminal(cmd.InOrStdin()))
		default:
			err = r.resolve(args)
		}
		if *asJSON && (err == nil || r.elements.count > 0) {
			err = cmp.Or(r.elements.end(""), err)
		}
		return err
	}
	return cmd
}

// resolver applies or discards conflicts, and prints each outcome.
type resolver struct {
	cmd      *cobra.Command
	verb     string
	asJSON   bool
	elements array
}

func (r *resolver) resolveAll(ask bool) error {
	// Only those that the operator was asked about are resolved, also if more are parked meanwhile.
	var (
		count int
		last  wire.Conflict
	)
	err := eachPage(r.cmd, false, func(page []wire.Conflict) error {
		for _, conflict := range page {
			if count++; conflict.SettledAt.After(last.SettledAt) {
				last = conflict
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case count == 0:
		r.cmd.PrintErrln("No transaction is parked.")
		return nil
	case ask:
		if err := cli.Confirm(r.cmd, fmt.Sprintf("This will %s %d parked transaction(s), and cannot be undone. Go on?", r.verb, count)); err != nil {
			return err
		}
	}
	return eachPage(r.cmd, false, func(page []wire.Conflict) error {
		var ids []string
		for _, conflict := range page {
			if !conflict.SettledAt.After(last.SettledAt) {
				ids = append(ids, conflict.ID)
			}
		}
		if len(ids) == 0 {
			return nil
		}
		return r.resolve(ids)
	})
}

func (r *resolver) resolve(ids []string) error {
	done, err := cli.CallNode[wire.Resolved](r.cmd.Context(), r.cmd.Flags(), "POST", "/v1/conflicts/"+r.verb, wire.Resolve{IDs: ids})
	if err != nil {
		return plainly(err)
	}
	for _, c := range done.Conflicts {
		switch {
		case r.asJSON:
			err = r.elements.add(c)
		case c.Outcome == "superseded":
			_, err = fmt.Fprintf(r.cmd.OutOrStdout(), "superseded %s, so nothing is written: %s\n", c.ID, printable(c.Reason))
		case c.Outcome != wire.OutcomeFailed:
			_, err = fmt.Fprintln(r.cmd.OutOrStdout(), c.Outcome, c.ID)
		}
		if err != nil {
			return err
		} else if c.Outcome == wire.OutcomeFailed {
			return errors.New(printable(c.Reason) + "; any that come after it stay parked")
		}
	}
	return nil
}
