package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/verify"
)

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that all regions hold the same objects and replicated rows; writes may go on",
		Args:  cobra.NoArgs,
	}
	flags := cmd.Flags()
	cli.NodeFlags(flags)
	wait := flags.Duration("wait", verify.DefaultWait, "how long to wait for a region that is behind, or out of reach")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *wait < 0 || *wait > verify.MaxWait {
			return cli.Usagef("--wait must be from 0 to %s", verify.MaxWait)
		}
		found, err := cli.CallNode[wire.Verification](cmd.Context(), flags, "GET", fmt.Sprint("/v1/verify?wait_ms=", wait.Milliseconds()), nil)
		if err != nil {
			return plainly(err)
		}
		text, failure := formatVerification(found)
		if *asJSON {
			text = safeJSON(found) + "\n"
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), text)
		return errors.Join(err, failure)
	}
	return cmd
}

func formatVerification(found wire.Verification) (text string, failure error) {
	if len(found.Regions) == 0 {
		return found.Primary + " is the only region, so there is nothing to compare.\n", nil
	}
	var (
		out      strings.Builder
		failures []string
	)
	for _, c := range found.Regions {
		counts := fmt.Sprintf("%d objects and rows", c.Rows)
		if c.InFlight > 0 {
			counts += fmt.Sprintf(", less %d that were being changed", c.InFlight)
		}
		switch {
		case c.Same:
			fmt.Fprintf(&out, "%s holds the same data as %s (%s).\n", c.Region, found.Primary, counts)
		case c.Problem != "":
			fmt.Fprintf(&out, "%s cannot be compared with %s: %s\n", c.Region, found.Primary, cli.OneLine(c.Problem))
			failures = append(failures, c.Region+" was not compared; dnsctl status says more")
		default:
			fmt.Fprintf(&out, "%s differs from the primary, %s (%s):\n", c.Region, found.Primary, counts)
			failures = append(failures, fmt.Sprintf("%s differs in %d table(s)", c.Region, len(c.Differences)))
		}
		for _, d := range c.Differences {
			fmt.Fprintf(&out, "  %s\n", printable(d.Table))
			for _, line := range d.Layout {
				fmt.Fprintf(&out, "    %s\n", printable(line))
			}
			out.WriteString(formatKeys("missing", d.Missing) + formatKeys("extra", d.Extra) + formatKeys("different", d.Different))
		}
	}
	if !found.Same {
		failure = errors.New(strings.Join(failures, "; "))
	}
	return out.String(), failure
}

func formatKeys(kind string, keys wire.Keys) string {
	if keys.Count == 0 {
		return ""
	}
	named := printable(strings.Join(keys.First, ", "))
	if keys.Count > int64(len(keys.First)) {
		named += ", …"
	}
	return fmt.Sprintf("    %d %s: %s\n", keys.Count, kind, named)
}
