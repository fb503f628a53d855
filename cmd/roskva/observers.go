package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/internal/cli"
)

func newObserversCommand(isTerminal func(stream any) bool) *cobra.Command {
	cmd := &cobra.Command{Use: "observers", Short: "Look after the observers that keep derived data up to date"}
	cmd.AddCommand(newObserversList(), newObserversShow(),
		newObserversSwitch("pause NAME", "Keep an observer's workers from claiming", (*client.Client).PauseObserver),
		newObserversSwitch("resume NAME", "End a pause", (*client.Client).ResumeObserver),
		newObserversRerun(isTerminal), newObserversRetry(), newObserversDelete(isTerminal))
	return cmd
}

// observersCommand is one of the subcommands.
type observersCommand struct {
	*apiCommand
	mustAsk func() bool // nil unless it is one that asks
}

func newObserversSubcommand(use, short string, least, most int) *observersCommand {
	cmd := &observersCommand{apiCommand: newAPICommand("observers "+use, short, least, most)}
	cmd.Use = use
	cmd.addRetryFlag()
	return cmd
}

// shows sets the command's work, which gives a value for --json, and else a text.
func (cmd *observersCommand) shows(run func(api *client.Client, args []string) (value any, text string, err error)) *cobra.Command {
	return cmd.with(func(api *client.Client, args []string) error {
		value, text, err := run(api, args)
		if err != nil {
			return plainly(err)
		} else if cmd.asJSON {
			text = safeJSON(value) + "\n"
		}
		_, err = io.WriteString(cmd.OutOrStdout(), text)
		return err
	})
}

func (cmd *observersCommand) addYesFlag(isTerminal func(stream any) bool) {
	yes := cmd.Flags().Bool("yes", false, "do not ask")
	cmd.mustAsk = func() bool { return !*yes && isTerminal(cmd.InOrStdin()) }
}

// confirm asks a question about an observer, once that is known to exist.
func (cmd *observersCommand) confirm(api *client.Client, name string, question func(client.Observer) string) error {
	if !cmd.mustAsk() {
		return nil
	}
	observer, err := api.Observer(cmd.Context(), name)
	if err != nil {
		return err
	}
	return cli.Confirm(cmd.Command, question(observer)+" Go on?")
}

func newObserversList() *cobra.Command {
	cmd := newObserversSubcommand("list", "List the observers, with their backlogs", 0, 0)
	return cmd.shows(func(api *client.Client, _ []string) (any, string, error) {
		observers, err := api.Observers(cmd.Context())
		if len(observers) == 0 {
			return []client.Observer{}, "There is no observer.\n", err
		}
		return observers, formatObservers(observers...), err
	})
}

func newObserversShow() *cobra.Command {
	cmd := newObserversSubcommand("show NAME", "Show an observer, and the objects for which it fails", 1, 1)
	return cmd.shows(func(api *client.Client, args []string) (any, string, error) {
		observer, err := api.Observer(cmd.Context(), args[0])
		return observer, formatObservers(observer) + formatFailures(observer), err
	})
}

func newObserversSwitch(use, short string, set func(*client.Client, context.Context, string) (client.Observer, error)) *cobra.Command {
	cmd := newObserversSubcommand(use, short, 1, 1)
	return cmd.shows(func(api *client.Client, args []string) (any, string, error) {
		observer, err := set(api, cmd.Context(), args[0])
		return observer, formatObservers(observer), err
	})
}

func newObserversRerun(isTerminal func(stream any) bool) *cobra.Command {
	cmd := newObserversSubcommand("rerun NAME", "Run an observer again for every object of its prefix", 1, 1)
	cmd.addYesFlag(isTerminal)
	return cmd.shows(func(api *client.Client, args []string) (any, string, error) {
		if err := cmd.confirm(api, args[0], func(o client.Observer) string {
			return fmt.Sprintf("This will run %s again for every object whose id starts with %q. What it adds up, it will add again.", printable(o.Name), o.Prefix)
		}); err != nil {
			return nil, "", err
		}
		observer, err := api.RerunObserver(cmd.Context(), args[0])
		return observer, formatObservers(observer), err
	})
}

func newObserversRetry() *cobra.Command {
	cmd := newObserversSubcommand("retry NAME [ID...]", "Run an observer again for those objects, or for all that have failed", 1, -1)
	return cmd.shows(func(api *client.Client, args []string) (any, string, error) {
		observer, err := api.RetryObserver(cmd.Context(), args[0], args[1:]...)
		return observer, formatObservers(observer), err
	})
}

func newObserversDelete(isTerminal func(stream any) bool) *cobra.Command {
	cmd := newObserversSubcommand("delete NAME", "Remove an observer, with its backlog; what it wrote stays", 1, 1)
	cmd.addYesFlag(isTerminal)
	return cmd.shows(func(api *client.Client, args []string) (any, string, error) {
		if err := cmd.confirm(api, args[0], func(o client.Observer) string {
			return fmt.Sprintf("This will delete %s, with its backlog of %d, and stop its workers. One that starts later makes it anew, and runs for every object.",
				printable(o.Name), o.Backlog)
		}); err != nil {
			return nil, "", err
		}
		return map[string]string{"deleted": args[0]}, "deleted " + printable(args[0]) + "\n", api.DeleteObserver(cmd.Context(), args[0])
	})
}
