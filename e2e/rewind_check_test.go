//go:build check

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/postgres"
)

// rewindable is a cluster of two regions with one node each, and the versions of the durable writes made in it.
type rewindable struct {
	*cluster
	written map[string]int64
}

func startRewindable(t *testing.T) rewindable {
	c := &cluster{t: t, home: t.TempDir()}
	c.Cluster = rig.Cluster(t, devcluster.Options{Dir: filepath.Join(c.home, devcluster.DefaultDir), Nodes: 1})
	c.east, c.west = nodesOf(t, c.Info(), 0), nodesOf(t, c.Info(), 1)
	return rewindable{c, map[string]int64{}}
}

func (c rewindable) writeDurably() {
	c.t.Helper()
	for range 5 {
		id := fmt.Sprint("durable-", len(c.written))
		c.written[id] = c.east[0].do("PUT", "/v1/objects/"+id+"?durability=regions", id).want(c.t, 200, gotRegions).version()
	}
}

// wantEveryWrite checks that both regions have each write at the version noted, which a replay would change.
func (c rewindable) wantEveryWrite() {
	c.t.Helper()
	for id, version := range c.written {
		for _, n := range c.all() {
			n.awaitValue(id, version, id)
		}
	}
}

// withoutControllers keeps the time that a database takes to start from deciding whether there is a failover.
func (c rewindable) withoutControllers(do func()) {
	for _, controller := range c.Info().Controllers {
		check(c.Kill(controller.Name))
	}
	do()
	for _, controller := range c.Info().Controllers {
		check(c.Start(c.t.Context(), controller.Name))
	}
}

func (c rewindable) restore(region string, backup *postgres.Server) {
	check(c.Kill(region + "-db"))
	check(c.Database(region).TakeData(backup))
	check(c.Start(c.t.Context(), region+"-db"))
}

func TestCheckACrashOfThePrimarysDatabaseMovesNothing(t *testing.T) {
	t.Parallel()
	c := startRewindable(t)
	c.writeDurably()
	c.withoutControllers(func() {
		check(c.Kill("east-db"))
		check(c.Start(t.Context(), "east-db"))
		c.east[0].putOnceAdmitted("a", "after")
		c.writeDurably()
	})
	wantPrimary(t, c.settle(), "east", 1)
	c.wantEveryWrite()
}

func TestCheckARewoundPrimaryGivesWayToItsSuccessor(t *testing.T) {
	t.Parallel()
	for name, standby := range map[string]bool{"a base backup": false, "a standby that lags": true} {
		t.Run(name, func(t *testing.T) {
			c := startRewindable(t)
			c.writeDurably()
			backup := pgtest.Copy(t, c.Database("east"), standby)
			c.writeDurably()
			c.withoutControllers(func() {
				if c.restore("east", backup); standby {
					pgtest.Exec(t, c.Database("east").DSN(), "SELECT pg_promote()")
				}
				await.That(t, "east closes its epoch", func() bool {
					return strings.Contains(c.east[0].do("GET", "/readyz", "").body, "epoch 1 is closed")
				})
				c.east[0].do("GET", "/v1/primary", "").want(t, 503, "not_primary")
			})
			c.awaitStatus("west takes over", func(s routing.Status) bool { return s.Primary == "west" })
			c.written["after"] = c.west[0].putOnceAdmitted("after", "after")
			c.awaitStatus("east follows", func(s routing.Status) bool { return s.Row("east").State == routing.Up })
			wantPrimary(t, c.settle(), "west", 2)
			c.wantEveryWrite()
		})
	}
}

func TestCheckAPrimaryWhoseStandbyLacksNothingGoesOnInANewEpoch(t *testing.T) {
	t.Parallel()
	c := startRewindable(t)
	c.writeDurably()
	standby := pgtest.Copy(t, c.Database("east"), true)
	c.withoutControllers(func() {
		c.restore("east", standby)
		pgtest.Exec(t, c.Database("east").DSN(), "SELECT pg_promote()")
		await.That(t, "east is ready", func() bool { return c.east[0].do("GET", "/readyz", "").status == 200 })
	})
	c.written["after"] = c.east[0].putOnceAdmitted("after", "after")
	c.wantEveryWrite()
	wantPrimary(t, c.settle(), "east", 2)
}

func TestCheckWhatARewoundPrimaryHasLostComesBackFromARegionThatIsNoSuccessor(t *testing.T) {
	t.Parallel()
	c := startRewindable(t)
	backup := pgtest.Copy(t, c.Database("east"), false)
	c.writeDurably()
	check(c.Kill("west-1"))
	c.awaitStatus("west is dropped", func(s routing.Status) bool { return !s.IsSuccessor("west") })
	c.restore("east", backup)
	after := c.east[0].putOnceAdmitted("after", "after")
	check(c.Start(t.Context(), "west-1"))
	for id, lost := range c.written {
		await.That(t, id+" is replayed", func() bool {
			c.written[id] = int64(count(t, c.Database("east").DSN(), "SELECT roskva.version('"+id+"')"))
			return c.written[id] > lost
		})
	}
	c.written["after"] = after
	c.wantEveryWrite()
	wantPrimary(t, c.settle(), "east", 2)
}

func TestCheckARewoundSuccessorIsNoneUntilItHasResynced(t *testing.T) {
	t.Parallel()
	c := startRewindable(t)
	c.writeDurably()
	backup := pgtest.Copy(t, c.Database("west"), false)
	c.writeDurably()
	// An open transaction holds up the new slot, and so the resync.
	east := must(pgx.Connect(t.Context(), c.Database("east").DSN()))
	must(east.Exec(t.Context(), "BEGIN; SELECT pg_current_xact_id()"))
	c.restore("west", backup)
	c.awaitStatus("west is dropped", func(s routing.Status) bool { return !s.IsSuccessor("west") })
	if r := run(t, c.home, "dnsctl", "failover", "--to", "west", "--hard", "--yes"); r.status != 1 || !strings.Contains(r.stderr, "no successor") {
		t.Fatalf("a failover to the restored region: %+v", r)
	}
	check(east.Close(t.Context()))
	c.awaitStatus("west is a successor again", func(s routing.Status) bool { return s.IsSuccessor("west") })
	if held := count(t, c.Database("west").DSN(), "SELECT count(*) FROM roskva.objects WHERE id LIKE 'durable-%'"); held != len(c.written) {
		t.Fatalf("west is a successor with %d of %d writes", held, len(c.written))
	}
	wantPrimary(t, c.settle(), "east", 1)
	c.writeDurably()
	c.wantEveryWrite()
}
