package command

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
)

func newStatus() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show who is primary, and how each region is",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			controllers, err := findControllers(cmd)
			if err != nil {
				return err
			}
			status, err := controllers.Status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), status)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), formatStatus(status, time.Now()))
			return err
		},
	}
	cli.ControllerFlags(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the routing table as JSON")
	return cmd
}
