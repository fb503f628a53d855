package raftgroup

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestAMemberThatResignsHandsOverAndOnlyVotes(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start(c.nodes...)
	old := c.leader(c.nodes...)
	c.agree(c.write(old, 0), c.nodes...)
	heir, third := c.except(old)[0], c.except(old)[1]

	must(t, old.group.Resign(t.Context(), []string{"nobody"}))
	eventually(t, "the role is handed over", func() bool {
		_ = old.group.Resign(t.Context(), []string{heir.name}) // On a busy machine an attempt can time out.
		return old.server().raft.State() != raft.Leader
	})
	if heir = c.leader(c.nodes...); heir == third {
		third = c.except(old)[0]
	}
	c.agree(c.write(old, 0), c.nodes...)

	heir.stop()
	eventually(t, "the third member leads, with the vote of the one that resigned", func() bool {
		if old.server().raft.State() == raft.Leader {
			t.Fatal("the member that resigned leads again")
		}
		return old.group.Leader() == third.name
	})
	c.agree(c.write(old, 0), old, third)
}
