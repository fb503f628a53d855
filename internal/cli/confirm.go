package cli

import (
	"bufio"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

// Confirm asks a question on standard error, and fails unless the answer is yes.
func Confirm(cmd *cobra.Command, question string) error {
	cmd.PrintErr(question + " [y/N] ")
	line, err := Await(cmd.Context(), func() (string, error) { return bufio.NewReader(cmd.InOrStdin()).ReadString('\n') })
	if answer := strings.ToLower(strings.TrimSpace(line)); err != nil || (answer != "y" && answer != "yes") {
		return errors.New("not confirmed; nothing changed")
	}
	return nil
}
