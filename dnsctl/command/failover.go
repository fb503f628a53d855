package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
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
	isTerminal  func(io.Reader) bool
}

func newFailover(isTerminal func(io.Reader) bool) *cobra.Command {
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
	flags.BoolVar(&f.request.Hard, "hard", false, "do not wait for the old primary; its last writes may be stranded")
	flags.BoolVar(&f.request.DryRun, "dry-run", false, "check the request and say what it would do")
	flags.BoolVar(&f.yes, "yes", false, "do not ask first")
	flags.BoolVar(&f.asJSON, "json", false, "print the resulting routing table as JSON")
	flags.DurationVar(&f.deadline, "deadline", 10*time.Minute, "how long to wait for the new primary to admit writes")
	return cmd
}

func (f *failover) run(cmd *cobra.Command) error {
	f.request.To = strings.ToLower(strings.TrimSpace(f.request.To))
	switch {
	case f.request.To == "":
		return cli.Usagef("name the new primary with --to REGION")
	case f.deadline <= 0:
		return cli.Usagef("--deadline is %v; make it greater than zero", f.deadline)
	case !f.request.Hard:
		return errors.New("only hard failover is available in this version; add --hard, which may strand the primary's last writes")
	}
	controllers, err := findControllers(cmd)
	if err != nil {
		return err
	}
	plan, err := f.plan(cmd, controllers)
	if err != nil {
		return err
	}
	if f.request.DryRun {
		return f.report(cmd, plan, "Dry run: nothing changed. %s would be primary in epoch %d.\n")
	}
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
	return f.report(cmd, status, "%s is primary in epoch %d, and admits writes.\n")
}

// plan has the controllers check the request, and says what may be lost.
func (f *failover) plan(cmd *cobra.Command, controllers operator.Controllers) (routing.Status, error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), f.deadline)
	defer cancel()
	before, err := controllers.Status(ctx)
	if err != nil {
		return routing.Status{}, err
	}
	trial := f.request
	trial.DryRun = true
	plan, err := controllers.Failover(ctx, trial)
	if err == nil && before.Primary != trial.To {
		cmd.PrintErrf("Hard failover from %[1]s to %[2]s. Writes pause until %[2]s takes over.\n"+
			"Acknowledged writes that have not reached %[2]s (last seen %[3]v behind) will be missing there, stranded in %[1]s.\n",
			before.Primary, trial.To, lagOf(regionOf(before, trial.To)))
	}
	return plan, err
}

// report prints status as JSON, or else its primary and epoch in the given format.
func (f *failover) report(cmd *cobra.Command, status routing.Status, format string) error {
	if f.asJSON {
		return cli.PrintJSON(cmd.OutOrStdout(), status)
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), format, status.Primary, status.Epoch)
	return err
}

func confirm(cmd *cobra.Command) error {
	cmd.PrintErr("Go on? [y/N] ")
	line, err := cli.Await(cmd.Context(), func() (string, error) { return bufio.NewReader(cmd.InOrStdin()).ReadString('\n') })
	if answer := strings.ToLower(strings.TrimSpace(line)); err != nil || (answer != "y" && answer != "yes") {
		return errors.New("not confirmed; nothing changed")
	}
	return nil
}
