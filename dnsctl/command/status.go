package command

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/failover/routing"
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

func formatStatus(status routing.Status, now time.Time) string {
	writes := "NOT admitting writes"
	if regionOf(status, status.Primary).Writable {
		writes = "admitting writes"
	}
	var out, notReady, problems strings.Builder
	fmt.Fprintf(&out, "Primary:     %s, %s\n", status.Primary, writes)
	fmt.Fprintf(&out, "Successors:  %s\n", cmp.Or(strings.Join(status.Successors, ", "), "none (no region can take over)"))
	fmt.Fprintf(&out, "Epoch:       %d\n\n", status.Epoch)

	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "REGION\tSTATE\tSINCE\tLAG\tCLIENTS\tREADY\tREASON")
	for _, region := range status.Regions {
		ready := 0
		for _, node := range region.Nodes {
			if node.Ready {
				ready++
			} else {
				fmt.Fprintf(&notReady, "  %s: %s\n", node.Name, oneLine(node.Reason))
			}
		}
		for _, problem := range region.Problems {
			fmt.Fprintf(&problems, "  %s: %s\n", region.Name, oneLine(problem))
		}
		lag := "-" // Nothing is known of a region that is down.
		if region.Name != status.Primary && region.State != routing.Down {
			lag = lagOf(region).String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d/%d\t%s\n",
			region.Name, region.State, ago(region.Since, now), lag, region.Clients, ready, len(region.Nodes), oneLine(region.Reason))
	}
	_ = table.Flush() // A strings.Builder takes all.
	if notReady.Len() > 0 {
		fmt.Fprintf(&out, "\nNot ready:\n%s", notReady.String())
	}
	if problems.Len() > 0 {
		fmt.Fprintf(&out, "\nTracked tables:\n%s", problems.String())
	}
	return out.String()
}

func regionOf(status routing.Status, name string) routing.RegionStatus {
	for _, region := range status.Regions {
		if region.Name == name {
			return region
		}
	}
	return routing.RegionStatus{}
}

func lagOf(region routing.RegionStatus) time.Duration {
	return time.Duration(region.LagMS) * time.Millisecond
}

func ago(then, now time.Time) string {
	switch age := max(now.Sub(then), 0); {
	case then.IsZero():
		return "-"
	case age >= 48*time.Hour:
		return fmt.Sprintf("%dd ago", age/(24*time.Hour))
	default:
		return age.Truncate(time.Second).String() + " ago"
	}
}

// oneLine keeps a reason, which may quote a database's error, within its cell.
func oneLine(reason string) string { return cmp.Or(cli.OneLine(reason), "-") }
