// Package command holds the commands of dnsctl.
package command

import (
	"io"
	"os"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/roskva/roskva/dnsctl/operator"
	"github.com/roskva/roskva/internal/cli"
)

// NewRoot returns dnsctl with all its commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "dnsctl",
		Short: "Decide which of Roskva's regions is primary, and answer DNS accordingly",
	}
	root.AddCommand(NewServe(), newStatus(), newFailover(isTerminal))
	return root
}

func findControllers(cmd *cobra.Command) (operator.Controllers, error) {
	target, err := cli.FindControllers(cmd.Flags())
	return operator.Controllers{URLs: target.URLs, Token: target.Key}, err
}

func isTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}
