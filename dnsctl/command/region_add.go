package command

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/cli"
)

func newRegionAdd(isTerminal terminalTest) *cobra.Command {
	var m membership
	cmd := m.command("add", "Join a region, and show its progress until it could take over", 0, func(cmd *cobra.Command) error {
		ctx, cancel := m.withDeadline(cmd.Context())
		defer cancel()
		decided, err := m.controllers.AddRegion(ctx, routing.Membership{Region: m.region})
		if err != nil {
			return err
		}
		shown := progress{out: cmd.ErrOrStderr(), terminal: isTerminal(cmd.ErrOrStderr()), region: m.region}
		status, err := m.controllers.AwaitJoined(ctx, decided.Table, m.region, func(s routing.Status) { shown.show(s, time.Now()) })
		shown.end()
		if err != nil {
			return err
		}
		outcome := " is up, and can take over from " + status.Primary + ".\n"
		if status.Primary == m.region {
			outcome = " is the primary.\n"
		}
		return cli.Print(cmd.OutOrStdout(), m.asJSON, status, m.region+outcome)
	})
	cmd.Long = cmd.Short + ".\nThe region must be in the config of every node and controller. It copies the primary's data while writes go on.\n" +
		"Interrupting this command leaves the copy going, and running it again shows the progress."
	return cmd
}
