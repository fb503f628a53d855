//go:build check

package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/wire"
)

// openIdle opens sessions whose states are their numbers, and returns a function that reads them all with their first tokens.
func openIdle(nodes []node, count int) (wantAll func(through ...node)) {
	var idle []wire.Session
	for i := range count {
		idle = append(idle, nodes[i%len(nodes)].open(fmt.Sprint(i)))
	}
	return func(through ...node) {
		for i, s := range idle {
			n := through[i%len(through)]
			n.t.Helper()
			n.following("GET", "/v1/session", "", wire.HeaderSession, s.Token).want(n.t, 200, fmt.Sprintf(`{"state":%d}`, i))
		}
	}
}

// Some drains end at once, some are cut short while sessions move, and some before their deadline.
func TestCheckSessionsWhileTheRoleGoesBackAndForth(t *testing.T) {
	c := startCluster(t, "east", "west")
	c.settle()
	wantIdle := openIdle(c.all(), 200)
	riders := startRiders(t, 16, c.all())
	for round := range 20 {
		drain := [][]string{{"0s"}, {"0s", "--wait"}, {"10m"}, {"300ms"}, {"0s"}}[round%5]
		c.dnsctl(append([]string{"failover", "--yes", "--to", []string{"west", "east"}[round%2], "--deadline"}, drain...)...)
		riders.advance(int64(1 + round%3*4))
	}
	riders.stop()
	wantIdle(c.all()...)
	c.dnsctl("drain", "west", "--deadline", "0s", "--wait")
	c.east[0].awaitSessions(200 + 16)
	c.east[0].do("GET", "/v1/conflicts?all=true", "").want(t, 200, `"conflicts":[]`)
}

func TestCheckSessionsThroughARollingRestart(t *testing.T) {
	c := startCluster(t, "east", "west")
	c.settle()
	wantIdle := openIdle(c.east, 200)
	riders := startRiders(t, 4, c.all())
	for i, n := range c.east {
		riders.use(slices.Concat(c.east[:i], c.east[i+1:], c.west)...)
		c.terminate(n)()
		check(c.Start(t.Context(), n.name))
		c.awaitReady(n)
		riders.advance(2)
	}
	riders.stop()
	wantIdle(c.all()...)
}

func TestCheckSessionsAreRestoredInPlaceWhenRaftAndBricksAreLost(t *testing.T) {
	c := startClusterWith(t, devcluster.Options{Regions: []string{"east"}, Nodes: 2})
	s, over := c.east[0].open("1"), c.east[0].open("1")
	c.east[1].on(over, "DELETE", "").want(t, 204, "")

	// One of two bricks is enough, although Raft then has no majority.
	check(c.Kill("east-2"))
	s = c.east[0].save(s, "2")
	c.east[0].wantState(s, "2")

	check(c.Kill("east-1"))
	for _, n := range c.Info().Regions[0].Nodes {
		check(os.RemoveAll(n.Dir))
	}
	for _, n := range c.east {
		check(c.Start(t.Context(), n.name))
	}
	c.awaitReady(c.east...)
	c.settle()
	c.east[0].on(s, "GET", "").want(t, 410, gone)
	c.east[1].on(s, "PUT", `{"state":3}`).want(t, 410, gone)
	c.east[0].wantState(c.east[1].wantRestored(s, "east", "2"), "2")
	c.east[0].restore(over).want(t, 410, ended)
}
