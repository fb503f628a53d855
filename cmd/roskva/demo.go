package main

import (
	"github.com/spf13/cobra"

	"github.com/roskva/roskva/cmd/roskva/demo"
	"github.com/roskva/roskva/internal/devcluster"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Start two regions, kill the primary one, move the role back softly, and tell what happens",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := devcluster.WithGoRun(cmd.Context())
			defer cancel()
			return demo.Run(ctx, cmd.OutOrStdout())
		},
	}
}
