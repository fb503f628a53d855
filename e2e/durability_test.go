package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/devcluster"
)

const (
	gotRegions = `"durability":"regions"`
	gotLocal   = `"durability":"local"`
)

// durableCluster has one node in each region, and a connection to each region's database. It drops no successor for lag.
func durableCluster(t *testing.T, settings map[string]any, regions ...string) (c *cluster, databases []*pgx.Conn) {
	settings["failover"] = map[string]any{"max_lag": "1h"}
	c = &cluster{t: t, home: t.TempDir()}
	c.Cluster = rig.Cluster(t, devcluster.Options{Dir: filepath.Join(c.home, devcluster.DefaultDir), Regions: regions, Nodes: 1, Settings: settings})
	c.east, c.west = nodesOf(t, c.Info(), 0), nodesOf(t, c.Info(), 1)
	for _, region := range c.Info().Regions {
		conn := must(pgx.Connect(t.Context(), region.Database.DSN))
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
		databases = append(databases, conn)
	}
	return c, databases
}

func versionIn(t *testing.T, db *pgx.Conn, id string) (version int64) {
	check(db.QueryRow(t.Context(), "SELECT roskva.version($1)", id).Scan(&version))
	return version
}

func awaitRegions(t *testing.T, db *pgx.Conn, want string) {
	t.Helper()
	var got string
	if err := db.QueryRow(t.Context(), "SELECT roskva.await_regions('1 minute')").Scan(&got); got != want {
		t.Fatalf("roskva.await_regions gave %q, want %q: %v", got, want, err)
	}
}

func TestARegionsWriteIsInTheSuccessorOrNotAcknowledged(t *testing.T) {
	t.Parallel()
	c, databases := durableCluster(t, map[string]any{"durability_wait": "2s"}, "east", "west")
	east, west := databases[0], databases[1]
	for i := range 20 {
		version := c.all()[i%2].do("PUT", "/v1/objects/a?durability=regions", fmt.Sprint(i)).want(t, 200, gotRegions).version()
		if held := versionIn(t, west, "a"); held != version {
			t.Fatalf("version %d is acknowledged, and west has %d", version, held)
		}
	}
	c.west[0].do("DELETE", "/v1/objects/a?durability=regions", "").want(t, 200, gotRegions)
	c.west[0].do("POST", "/v1/publish?durability=regions", `{"ids": ["a"]}`).want(t, 200, gotRegions)
	c.west[0].do("POST", "/v1/txn?durability=regions", `{"put": {"a": 1}}`).want(t, 200, gotRegions)
	c.west[0].do("PUT", "/v1/objects/a?durability=regions", "", "If-None-Match", "*").want(t, 412, "")
	c.west[0].do("PUT", "/v1/objects/a?durability=regions&durability=local", "").want(t, 400, "more than once")
	awaitRegions(t, east, "regions")
	must(east.Exec(t.Context(), rig.Blocks(t, "docs/durability.md", "sql")[0]))

	must(west.Exec(t.Context(), "BEGIN; LOCK roskva.objects IN SHARE MODE"))
	c.east[0].do("PUT", "/v1/objects/quick", "").want(t, 200, gotLocal)
	repeat := func(n node) reply {
		return n.do("PUT", "/v1/objects/b?durability=regions", "", "Idempotency-Key", "b", "If-None-Match", "*")
	}
	repeat(c.east[0]).want(t, 503, "outcome_unknown").want(t, 503, "no confirmation from west")
	repeat(c.west[0]).want(t, 503, "outcome_unknown")
	made := versionIn(t, east, "b")
	must(west.Exec(t.Context(), "ROLLBACK"))
	if version := repeat(c.west[0]).want(t, 200, gotRegions).version(); version != made || versionIn(t, west, "b") != made {
		t.Fatalf("the repeat gave version %d, and the first try made %d", version, made)
	}

	check(c.Kill("west"))
	c.awaitStatus("west is dropped", func(s routing.Status) bool { return len(s.Successors) == 0 })
	// Until the node has heard of the drop, it makes the write and finds out afterwards.
	c.eventually(func() error {
		id := fmt.Sprint("refused/", c.east[0].putOnceAdmitted("counter", ""))
		r := c.east[0].do("PUT", "/v1/objects/"+id+"?durability=REGIONS", "")
		if versionIn(t, east, id) != 0 {
			r.want(t, 503, "outcome_unknown")
			return fmt.Errorf("the write is still made: %+v", r)
		}
		r.want(t, 503, "no_successor")
		return nil
	})
}

func TestANewObserverIsInTheSuccessorOrNotAcknowledged(t *testing.T) {
	t.Parallel()
	c, databases := durableCluster(t, map[string]any{"durability_wait": "2s"}, "east", "west")
	west := databases[1]
	c.east[0].do("PUT", "/v1/objects/a?durability=regions", "").want(t, 200, gotRegions)
	define := func() reply { return c.east[0].do("PUT", "/v1/observers/totals", `{"prefix": "orders/"}`) }
	must(west.Exec(t.Context(), "BEGIN; LOCK roskva.objects IN SHARE MODE"))
	define().want(t, 503, "outcome_unknown")
	must(west.Exec(t.Context(), "ROLLBACK"))
	if define().want(t, 200, "orders/"); versionIn(t, west, "_observer/def/totals") == 0 {
		t.Fatal("the observer is acknowledged, and west lacks it")
	}
}
