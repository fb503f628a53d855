package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/client"
)

func newWatchCommand() *cobra.Command {
	cmd := newAPICommand("watch ID...", "Print each object's version, now and whenever it changes", 1, -1)
	troubled := false
	cmd.config.OnWatchState = func(trouble error) {
		if trouble != nil && !troubled {
			cmd.PrintErrf("roskva: signals may be late: %v\n", trouble)
		} else if trouble == nil && troubled {
			cmd.PrintErrln("roskva: live again")
		}
		troubled = trouble != nil
	}
	return cmd.with(func(api *client.Client, ids []string) error {
		ctx, cancel := context.WithCancelCause(cmd.Context())
		defer cancel(nil)
		err := api.Watch(ctx, ids, func(signal client.Signal) {
			if err := printSignal(cmd, signal); err != nil {
				cancel(err)
			}
		})
		switch {
		case cmd.Context().Err() != nil:
			return nil // An interrupt is how a watch ends.
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		return err
	})
}

func printSignal(cmd *apiCommand, signal client.Signal) error {
	if signal.Unknown {
		return cmd.print(map[string]any{"id": signal.ID, "unknown": true}, signal.ID+"\tunknown\n")
	}
	return cmd.print(client.ObjectVersion{ID: signal.ID, Version: signal.Version}, versionLine(signal.ID, signal.Version))
}
