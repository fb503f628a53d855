package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/client"
)

func newWatchCommand() *cobra.Command {
	cmd := newAPICommand("watch ID...", "Print each object's version, now and whenever it changes", 1, -1)
	return cmd.with(func(api *client.Client, ids []string) error {
		ctx, fail := context.WithCancelCause(cmd.Context())
		defer fail(nil)
		watcher, err := api.NewWatcher(ctx, client.WatcherConfig{
			OnSignal: func(signal client.Signal) {
				if err := printSignal(cmd, signal); err != nil {
					fail(err)
				}
			},
			OnRefused: func(r client.Refusal) { fail(fmt.Errorf("%q cannot be watched (%s)", r.ID, r.Code)) },
			OnStatus:  reportTrouble(cmd),
		})
		if err != nil {
			return err
		}
		watcher.Watch(ids...)
		<-watcher.Done()
		if cmd.Context().Err() != nil {
			return nil // An interrupt is how a watch ends.
		}
		return errors.Join(context.Cause(ctx), watcher.Close())
	})
}

// reportTrouble says once when signals may be late, and once when they no longer are.
func reportTrouble(cmd *apiCommand) func(client.Status) {
	troubled := false
	return func(status client.Status) {
		trouble := status.Err
		if status.State == client.Stale {
			trouble = errors.New("the node cannot show that it is current")
		}
		if trouble != nil && !troubled {
			cmd.PrintErrf("roskva: signals may be late: %v\n", trouble)
		} else if trouble == nil && troubled {
			cmd.PrintErrln("roskva: live again")
		}
		troubled = trouble != nil
	}
}

func printSignal(cmd *apiCommand, signal client.Signal) error {
	if signal.Unknown {
		return cmd.print(map[string]any{"id": signal.ID, "unknown": true}, signal.ID+"\tunknown\n")
	}
	return cmd.print(client.ObjectVersion{ID: signal.ID, Version: signal.Version}, versionLine(signal.ID, signal.Version))
}
