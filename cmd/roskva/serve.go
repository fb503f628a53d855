package main

import (
	"crypto/rand"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/region"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node; with only --database, it is a whole deployment of one region",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.LoadNode(cmd.Flags())
			if err != nil {
				return err
			}
			keyless := len(cfg.Keys) == 0
			if keyless {
				cfg.Keys = []string{rand.Text()}
			}
			log := cli.Logger(cfg.LogLevel).With("node", cfg.Name)
			node, err := region.Open(cmd.Context(), cfg, log)
			if err != nil {
				return err
			}
			log.Info("serving", "address", node.Addr(), "region", cfg.Home().Name)
			if keyless {
				fmt.Fprintf(cmd.OutOrStdout(), "No --key was given, so this run has one of its own. Try:\n\n"+
					"  export ROSKVA_URL=http://%s ROSKVA_KEY=%s\n  roskva watch greeting &\n  roskva put greeting hello\n\n",
					node.Addr(), cfg.Keys[0])
			}
			return node.Run(cmd.Context())
		},
	}
	config.NodeFlags(cmd.Flags())
	return cmd
}
