package command

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/dnsctl/operator"
	"github.com/roskva/roskva/internal/cli"
	"github.com/roskva/roskva/internal/duty"
)

const (
	watchEvery = time.Second
	// watchedDecisions is how much of the history is shown below a watched status.
	watchedDecisions = 5
	clearScreen      = "\x1b[H\x1b[2J"
)

func newStatus(isTerminal terminalTest) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show who is primary, and how each region is", Args: cobra.NoArgs}
	cli.ControllerFlags(cmd.Flags())
	asJSON := cmd.Flags().Bool("json", false, "print the routing table as JSON")
	watch := cmd.Flags().Bool("watch", false, "show it again every second, until interrupted")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		controllers, err := findControllers(cmd)
		if err != nil {
			return err
		}
		if *watch {
			return watchStatus(cmd, controllers, *asJSON, isTerminal(cmd.OutOrStdout()))
		}
		status, err := controllers.Status(cmd.Context())
		if err != nil {
			return err
		}
		return cli.Print(cmd.OutOrStdout(), *asJSON, status, formatStatus(status, time.Now()))
	}
	return cmd
}

// watchStatus outlasts controllers that do not answer, since that is when somebody watches.
func watchStatus(cmd *cobra.Command, controllers operator.Controllers, asJSON, redraw bool) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	for {
		status, failure := controllers.Status(ctx)
		heading := time.Now().UTC().Format(stamp) + "\n\n"
		if redraw {
			heading = clearScreen + heading
		}
		var err error
		switch {
		case ctx.Err() != nil:
			return nil
		case asJSON && failure != nil:
			cmd.PrintErrln(failure)
		case asJSON:
			err = cli.PrintJSON(out, status)
		case failure != nil:
			_, err = fmt.Fprintf(out, "%sUNKNOWN: %v\n\n", heading, failure)
		default:
			_, err = io.WriteString(out, heading+formatStatus(status, time.Now())+lastDecisions(ctx, controllers)+"\n")
		}
		if err != nil {
			return err
		}
		duty.Sleep(ctx, watchEvery)
	}
}

func lastDecisions(ctx context.Context, controllers operator.Controllers) string {
	decisions, _ := controllers.History(ctx, 0, watchedDecisions) // The status says what is wrong with the controllers.
	var out strings.Builder
	writeDecisions(&out, decisions)
	return out.String()
}
