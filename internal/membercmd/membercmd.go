// Package membercmd is the `member` command, which roskva has for a node's Raft group, and dnsctl for the controllers'.
package membercmd

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/roskva/roskva/internal/cli"
	"github.com/roskva/roskva/internal/wire"
)

// Call sends a request to the servers that cmd's flags name.
type Call func(cmd *cobra.Command, method, path string) (wire.Group, error)

// New returns the command for a group, which its help calls so. addFlags adds those that call reads.
func New(group string, addFlags func(*pflag.FlagSet), call Call) *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "Show who is in " + group + ", who leads, and who answers", Args: cobra.NoArgs}
	remove := &cobra.Command{Use: "remove NAME", Short: "Take a member out of " + group, Args: cobra.ExactArgs(1)}
	remove.Long = remove.Short + ", unless the rest would have no majority.\n" +
		"One that is running gives up its vote, and serves until you stop it. One that is started again joins again.\n" +
		"A dead member that has been replaced is removed without this command."
	var asJSON bool
	for _, cmd := range []*cobra.Command{list, remove} {
		addFlags(cmd.Flags())
		cmd.Flags().BoolVar(&asJSON, "json", false, "print the group as JSON")
	}
	list.RunE = func(cmd *cobra.Command, _ []string) error {
		found, err := call(cmd, http.MethodGet, wire.PathMembers)
		if err != nil {
			return err
		}
		return cli.Print(cmd.OutOrStdout(), asJSON, found, format(found))
	}
	remove.RunE = func(cmd *cobra.Command, args []string) error {
		name := strings.ToLower(strings.TrimSpace(args[0]))
		if name == "" || strings.Contains(name, "/") {
			return cli.Usagef("%q is no member's name; `member list` shows the names", args[0])
		}
		found, err := call(cmd, http.MethodDelete, wire.PathMembers+"/"+url.PathEscape(name))
		if err != nil {
			return err
		}
		return cli.Print(cmd.OutOrStdout(), asJSON, found, outcome(found, name)+format(found))
	}
	cmd := &cobra.Command{Use: "member", Short: "List or remove the members of " + group}
	cmd.AddCommand(list, remove)
	return cmd
}

func outcome(group wire.Group, name string) string {
	for _, m := range group.Members {
		if m.Name == name && m.Answers {
			return name + " has no vote now. Stop it, and take it out of the configs.\n\n"
		}
	}
	return name + " is out of the group. Take it out of the configs, unless it is to return.\n\n"
}

func format(group wire.Group) string {
	var out strings.Builder
	name := cli.OneLine(cmp.Or(group.Region, "controllers"))
	if group.Cell > 0 {
		name += fmt.Sprintf(", cell %d", group.Cell)
	}
	fmt.Fprintf(&out, "%s: %d of %d voters answer; %s\n\n", name, group.Answering, group.Voters, verdict(group))
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tPEER\tAPPLIED\tSTATE")
	for _, m := range group.Members {
		role, applied := m.Role, "-"
		if m.Name == group.Leader {
			role = "leader"
		}
		if m.Applied > 0 {
			applied = fmt.Sprint(m.Applied)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", cli.OneLine(m.Name), cli.OneLine(role), cli.OneLine(cmp.Or(m.Peer, "-")), applied, state(m))
	}
	_ = table.Flush() // A strings.Builder takes all.
	return out.String()
}

func verdict(group wire.Group) string {
	switch spare := group.Answering - group.Voters/2 - 1; {
	case group.Voters == 0:
		return "the member that was asked has not joined a group"
	case spare < 0:
		return "that is no majority"
	case group.Leader == "":
		return "there is no leader"
	case spare == 0:
		return "none can be spared"
	default:
		return fmt.Sprintf("%d can be spared", spare)
	}
}

func state(m wire.GroupMember) string {
	text := "up"
	switch {
	case !m.Answers:
		text = "no answer"
	case m.Leaving:
		text = "removed; stop it"
	case m.Role == wire.RoleOutside:
		text = "not joined yet; see its log"
	}
	if !m.Configured {
		text += "; not in every config"
	}
	return text
}
