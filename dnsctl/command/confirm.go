package command

import (
	"bufio"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
)

func confirm(cmd *cobra.Command) error {
	cmd.PrintErr("Go on? [y/N] ")
	line, err := cli.Await(cmd.Context(), func() (string, error) { return bufio.NewReader(cmd.InOrStdin()).ReadString('\n') })
	if answer := strings.ToLower(strings.TrimSpace(line)); err != nil || (answer != "y" && answer != "yes") {
		return errors.New("not confirmed; nothing changed")
	}
	return nil
}
