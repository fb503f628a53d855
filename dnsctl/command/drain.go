package command

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/dnsctl/operator"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/cli"
)

const defaultDeadline = rules.DefaultDrain

// serviceCommand returns a command that takes a region, and prints the status that run leads to.
func serviceCommand(use, short string, run func(*cobra.Command, operator.Controllers, routing.Service) (routing.Status, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	cli.ControllerFlags(cmd.Flags())
	asJSON := cmd.Flags().Bool("json", false, "print the resulting routing table as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := routing.Service{Region: routing.Name(args[0])}
		if request.Region == "" {
			return cli.Usagef("name the region to %s", cmd.Name())
		}
		controllers, err := findControllers(cmd)
		if err != nil {
			return err
		}
		status, err := run(cmd, controllers, request)
		if err != nil {
			return err
		}
		return cli.Print(cmd.OutOrStdout(), *asJSON, status, serviceOf(status.Row(request.Region)))
	}
	return cmd
}

func newDrain() *cobra.Command {
	var (
		deadline time.Duration
		wait     bool
	)
	cmd := serviceCommand("drain REGION", "Take a region that is not primary out of service; its open sessions finish there",
		func(cmd *cobra.Command, controllers operator.Controllers, request routing.Service) (routing.Status, error) {
			if deadline < 0 {
				return routing.Status{}, cli.Usagef("--deadline is %v; make it 0 or more", deadline)
			}
			request.DrainMS = new(deadline.Milliseconds())
			status, err := controllers.Drain(cmd.Context(), request)
			if err != nil || !wait || status.Row(request.Region).State != routing.Draining {
				return status, err
			}
			return awaitDrained(cmd.Context(), controllers, status.Table, request.Region, cmd.ErrOrStderr())
		})
	cmd.Flags().DurationVar(&deadline, "deadline", defaultDeadline, "when the sessions that are left move to the primary")
	cmd.Flags().BoolVar(&wait, "wait", false, "show the sessions and clients that are left, until it has drained")
	return cmd
}

func newRestore() *cobra.Command {
	return serviceCommand("restore REGION", "Bring a draining or drained region back into service",
		func(cmd *cobra.Command, controllers operator.Controllers, request routing.Service) (routing.Status, error) {
			return controllers.Restore(cmd.Context(), request)
		})
}

// awaitDrained shows what is left in a region, at most once a second, until it has drained.
func awaitDrained(ctx context.Context, controllers operator.Controllers, decided routing.Table, region string, out io.Writer) (routing.Status, error) {
	var (
		shown   string
		shownAt time.Time
	)
	return controllers.AwaitDrained(ctx, decided, region, func(row routing.RegionStatus) {
		if left := leftIn(row); left != shown && time.Since(shownAt) >= time.Second {
			shown, shownAt = left, time.Now()
			fmt.Fprintf(out, "%s: %s left\n", region, left)
		}
	})
}

func leftIn(row routing.RegionStatus) string {
	return fmt.Sprintf("%d session(s) and %d client(s)", row.Sessions, row.Clients)
}

// serviceOf says in a sentence whether a region is in service.
func serviceOf(row routing.RegionStatus) string {
	switch {
	case row.State == routing.Draining:
		return fmt.Sprintf("%s is draining, until its last session ends or %s.\n", row.Name, row.Deadline.Format(time.RFC3339))
	case row.State == routing.Drained:
		return fmt.Sprintf("%[1]s is drained. It can still take over; `dnsctl restore %[1]s` brings it back into service.\n", row.Name)
	case row.Out:
		return fmt.Sprintf("%s is %s, and will come back as drained.\n", row.Name, row.State)
	}
	return fmt.Sprintf("%s is %s.\n", row.Name, row.State)
}
