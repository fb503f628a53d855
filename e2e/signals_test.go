package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
)

func TestAWriteToAnyNodeReachesWatchersOnEveryNode(t *testing.T) {
	c := startCluster(t)
	watchers := watch(c.all(), "orders/42")
	for _, n := range c.all() {
		version := n.put("orders/42", "by "+n.name)
		if writtenIn(version) != 1 {
			t.Fatalf("%s's write was not made in east", n.name)
		}
		allHear(watchers, "orders/42", version, "by "+n.name)
	}
	for _, n := range c.all() {
		n.do("GET", "/v1/status", "").want(t, 200, `"epoch":1,"primary":"east"`).want(t, 200, `"successors":["west"]`)
		n.do("PUT", "/v1/objects/orders/42", "", "If-Match", `"1"`).want(t, 412, "precondition_failed")
	}
	c.east[0].do("GET", "/v1/primary", "").want(t, 200, "east")
	c.west[0].do("GET", "/v1/primary", "").want(t, 503, "not_primary")
	c.awaitDNS("", 0)
	c.awaitDNS("west.", 1)

	succeed(t, c.home, "roskva", "put", "--region", "west", "greeting", "hello")
	succeed(t, c.home, "roskva", "publish", "greeting")
	if got := succeed(t, c.home, "roskva", "get", "--region", "east", "greeting"); strings.TrimSpace(got) != "hello" {
		t.Fatalf("roskva get printed %q", got)
	}
}

func TestLosingARaftLeaderFailsNoWrite(t *testing.T) {
	c := startCluster(t)
	for _, region := range [][]node{c.east, c.west} {
		leader, others := c.leader(region)
		live := slices.DeleteFunc(c.all(), func(n node) bool { return n.name == leader.name })
		watchers, writers := watch(live, names(live)...), startWriters(live)
		keepWriting(writers)
		c.dev("kill", leader.name)
		c.leader(others)
		outlastLease(writers)
		finish(writers, watchers)
		c.dev("start", leader.name)
		wantPrimary(t, c.settle(), "east", 1)
	}
}

// outlastLease lets the writers go on for longer than any promise that was made before, and than down_after.
func outlastLease(writers []*writer) {
	for start := time.Now(); time.Since(start) < 6*time.Second; {
		keepWriting(writers)
	}
}

func TestLosingTheSuccessorOrEveryControllerFailsNoWrite(t *testing.T) {
	c := startCluster(t)
	watchers, writers := watch(c.east, names(c.east)...), startWriters(c.east)
	for _, fault := range [][2]string{{"kill", "start"}, {"cut", "heal"}} {
		c.dev(fault[0], "west")
		c.awaitStatus("west is down", func(s routing.Status) bool { return s.Row("west").State == routing.Down && len(s.Successors) == 0 })
		keepWriting(writers)
		c.dev(fault[1], "west")
		wantPrimary(t, c.settle(), "east", 1)
	}

	for _, controller := range c.Info().Controllers {
		c.dev("kill", controller.Name)
	}
	writers = append(writers, startWriters(c.west)...)
	outlastLease(writers)
	finish(writers[:3], watchers)
	finish(writers, watch(c.west, names(c.all())...))
	for _, controller := range c.Info().Controllers {
		c.dev("start", controller.Name)
	}
	wantPrimary(t, c.settle(), "east", 1)
	await.That(t, "east's reads are not stale", func() bool { return c.east[0].do("GET", "/v1/objects/east-1", "").header.Get("Roskva-Stale") == "" })
}
