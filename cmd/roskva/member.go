package main

import (
	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
	"github.com/roskva/roskva/internal/membercmd"
	"github.com/roskva/roskva/internal/wire"
)

func newMemberCommand() *cobra.Command {
	return membercmd.New("a node's Raft group", cli.NodeFlags, func(cmd *cobra.Command, method, path string) (wire.Group, error) {
		group, err := cli.CallNode[wire.Group](cmd.Context(), cmd.Flags(), method, path, nil)
		if err != nil {
			return group, plainly(err)
		}
		return group, nil
	})
}
