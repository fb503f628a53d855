package command

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/dnsctl/operator"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/cli"
)

func newRegion(isTerminal terminalTest) *cobra.Command {
	cmd := &cobra.Command{Use: "region", Short: "Add a region to the deployment, or remove one"}
	cmd.AddCommand(newRegionAdd(isTerminal), newRegionRemove(isTerminal))
	return cmd
}

// membership is what `region add` and `region remove` share.
type membership struct {
	region      string
	controllers operator.Controllers
	asJSON      bool
	deadline    time.Duration
}

// command returns a command that takes a region, and calls run once the fields are set.
func (m *membership) command(verb, short string, deadline time.Duration, run func(*cobra.Command) error) *cobra.Command {
	cmd := &cobra.Command{
		Use:   verb + " REGION",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch m.region = routing.Name(args[0]); {
			case m.region == "":
				return cli.Usagef("name the region to %s", verb)
			case m.deadline < 0:
				return cli.Usagef("--deadline is %v; make it greater than zero, or 0 for none", m.deadline)
			}
			if m.controllers, err = findControllers(cmd); err != nil {
				return err
			}
			return run(cmd)
		},
	}
	cli.ControllerFlags(cmd.Flags())
	cmd.Flags().BoolVar(&m.asJSON, "json", false, "print the resulting routing table as JSON")
	cmd.Flags().DurationVar(&m.deadline, "deadline", deadline, "how long to wait; 0 is for as long as it takes")
	return cmd
}

func (m *membership) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if m.deadline == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, m.deadline, fmt.Errorf("--deadline %v passed", m.deadline))
}
