package e2e

import (
	"os"
	"slices"
	"testing"
)

// loseFolders kills nodes, deletes their Raft state, and starts them again.
func (c *cluster) loseFolders(nodes []node) {
	for _, n := range c.Info().Regions[0].Nodes {
		if slices.Contains(names(nodes), n.Name) {
			c.dev("kill", n.Name)
			check(os.RemoveAll(n.Dir))
		}
	}
	for _, n := range nodes {
		c.dev("start", n.name)
	}
	c.settle()
}

func TestNodesThatLoseTheirRaftFoldersComeBackByThemselves(t *testing.T) {
	c := startCluster(t)
	leader, others := c.leader(c.east)
	watchers, writers := watch(others, names(others)...), startWriters(others)
	c.loseFolders([]node{leader})
	keepWriting(writers)
	finish(writers, append(watchers, watch([]node{leader}, names(others)...)...))

	// The node that came back is a voter again, so the group outlives another.
	c.dev("kill", others[0].name)
	allHear(watch([]node{leader, others[1]}, "a"), "a", leader.put("a", "one lost"), "one lost")
	c.dev("start", others[0].name)
	c.settle()

	for _, lost := range [][]node{others, c.east} {
		c.loseFolders(lost)
		allHear(watch(c.east, "a"), "a", c.west[0].putOnceAdmitted("a", "rebuilt"), "rebuilt")
	}
}
