package command

import (
	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
)

func confirm(cmd *cobra.Command) error { return cli.Confirm(cmd, "Go on?") }

// insist is confirm for what may lose data: where nobody can be asked, it takes --yes.
func insist(cmd *cobra.Command, yes bool, isTerminal terminalTest) error {
	switch {
	case yes:
		return nil
	case !isTerminal(cmd.InOrStdin()):
		return cli.Usagef("there is no terminal to ask on, so nothing changed; give --yes to go on")
	}
	return confirm(cmd)
}
