package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/dnsctl/operator"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/cli"
)

type failover struct {
	request     routing.Failover
	yes, asJSON bool
	deadline    time.Duration
	isTerminal  terminalTest
}

func newFailover(isTerminal terminalTest) *cobra.Command {
	f := &failover{isTerminal: isTerminal}
	cmd := &cobra.Command{
		Use:   "failover --to REGION --hard",
		Short: "Make another region primary",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	cli.ControllerFlags(flags)
	flags.StringVar(&f.request.To, "to", "", "the `region` that becomes primary")
	flags.BoolVar(&f.request.Hard, "hard", false, "do not wait for the old primary; its last writes may be stranded until it is back")
	flags.BoolVar(&f.request.DryRun, "dry-run", false, "check the request and say what it would do")
	flags.BoolVar(&f.yes, "yes", false, "do not ask first")
	flags.BoolVar(&f.asJSON, "json", false, "print the resulting routing table as JSON")
	flags.DurationVar(&f.deadline, "deadline", 10*time.Minute, "how long to wait for the new primary to admit writes")
	return cmd
}

func (f *failover) run(cmd *cobra.Command) error {
	f.request.To = routing.Name(f.request.To)
	switch {
	case f.request.To == "":
		return cli.Usagef("name the new primary with --to REGION")
	case f.deadline <= 0:
		return cli.Usagef("--deadline is %v; make it greater than zero", f.deadline)
	case !f.request.Hard:
		return errors.New("only hard failover is available in this version; add --hard, which may strand the primary's last writes until it is back")
	}
	controllers, err := findControllers(cmd)
	if err != nil {
		return err
	}
	plan, left, err := f.plan(cmd, controllers)
	if err != nil {
		return err
	}
	if f.request.DryRun {
		return f.report(cmd, plan, left, fmt.Sprintf("%sDry run: nothing changed. %s would be primary in epoch %d.\n", left, plan.Primary, plan.Epoch))
	}
	cmd.PrintErr(left)
	if !f.yes && f.isTerminal(cmd.InOrStdin()) {
		if err := confirm(cmd); err != nil {
			return err
		}
	}

	ctx, cancel := context.WithTimeoutCause(cmd.Context(), f.deadline, fmt.Errorf("--deadline %v passed", f.deadline))
	defer cancel()
	decided, err := controllers.Failover(ctx, f.request)
	if err != nil {
		return err
	}
	cmd.PrintErrf("The controllers have chosen %s. Waiting for it to admit writes.\n", decided.Primary)
	status, err := controllers.AwaitWritable(ctx, decided.Table)
	if err != nil {
		return err
	}
	return f.report(cmd, status, left, fmt.Sprintf("%s is primary in epoch %d, and admits writes.\n", status.Primary, status.Epoch))
}

// plan has the controllers check the request, and says what it leaves behind.
func (f *failover) plan(cmd *cobra.Command, controllers operator.Controllers) (routing.Status, unreplicated, error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), f.deadline)
	defer cancel()
	before, err := controllers.Status(ctx)
	if err != nil {
		return routing.Status{}, unreplicated{}, err
	}
	trial := f.request
	trial.DryRun = true
	plan, err := controllers.Failover(ctx, trial)
	if err == nil && before.Primary != trial.To {
		cmd.PrintErrf("Hard failover from %[1]s to %[2]s. Writes pause until %[2]s takes over.\n"+
			"Acknowledged writes that have not reached %[2]s (last seen %[3]v behind) are stranded in %[1]s until it is back.\n"+
			"They are then settled: replayed, or parked for `roskva conflicts list`.\n",
			before.Primary, trial.To, millis(before.Row(trial.To).LagMS))
	}
	return plan, unreplicatedOf(before, trial.To), err
}

// report prints status and the tables that stay behind as JSON, or else text.
func (f *failover) report(cmd *cobra.Command, status routing.Status, left unreplicated, text string) error {
	return cli.Print(cmd.OutOrStdout(), f.asJSON, struct {
		routing.Status
		unreplicated
	}{status, left}, text)
}
