package command

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/cli"
)

type regionRemove struct {
	membership
	yes        bool
	isTerminal terminalTest
}

func newRegionRemove(isTerminal terminalTest) *cobra.Command {
	r := &regionRemove{isTerminal: isTerminal}
	cmd := r.command("remove", "Retire a region, with its links and replication slots", 10*time.Minute, r.run)
	cmd.Flags().BoolVar(&r.yes, "yes", false, "do not ask first")
	return cmd
}

func (r *regionRemove) run(cmd *cobra.Command) error {
	if err := r.agree(cmd); err != nil {
		return err
	}
	ctx, cancel := r.withDeadline(cmd.Context())
	defer cancel()
	decided, err := r.controllers.RemoveRegion(ctx, routing.Membership{Region: r.region})
	if err != nil {
		return err
	}
	cmd.PrintErrf("%s is out of the routing table. Waiting for its links to be dropped.\n", r.region)
	status, silent, err := r.controllers.AwaitUnlinked(ctx, decided.Table, r.region)
	if err != nil {
		return err
	}
	for _, name := range silent {
		cmd.PrintErrf("%s has no ready node, so its database keeps its end of the links until it has one.\n", name)
	}
	return cli.Print(cmd.OutOrStdout(), r.asJSON, status, r.region+" is removed.\n")
}

// agree has the controllers check the request, says what it costs, and asks.
func (r *regionRemove) agree(cmd *cobra.Command) error {
	ctx, cancel := r.withDeadline(cmd.Context())
	defer cancel()
	before, err := r.controllers.Status(ctx)
	if err != nil {
		return err
	}
	if _, err := r.controllers.RemoveRegion(ctx, routing.Membership{Region: r.region, DryRun: true}); err != nil || !before.Has(r.region) {
		return err
	}
	cmd.PrintErr(costOfRemoving(before, r.region))
	if r.yes || !r.isTerminal(cmd.InOrStdin()) {
		return nil
	}
	return confirm(cmd)
}

func costOfRemoving(status routing.Status, region string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Removing %s. It gets no more changes, and its clients are sent to %s.\n", region, status.Primary)
	if status.IsSuccessor(region) && len(status.Successors) == 1 {
		fmt.Fprintf(&out, "It is the last successor: no region could take over from %s, and no write could outlive that region.\n", status.Primary)
	}
	// Only a change of epoch strands writes.
	if state := status.Row(region).State; !status.Reachable(region) && status.Epoch > 1 {
		fmt.Fprintf(&out, "It is %s, and may hold stranded writes. Those that are not settled yet never reach %s while it is out.\n", state, status.Primary)
	}
	return out.String()
}
