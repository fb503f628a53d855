package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
)

const (
	createEntries = "CREATE TABLE entries (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, note text)"
	countLinkEnds = "SELECT (SELECT count(*) FROM pg_replication_slots) + (SELECT count(*) FROM pg_subscription)"
)

// application writes an object through the library and a row through SQL, in turn, and fails the test if either fails.
// stop returns how often it did, and the object's last version.
func application(t *testing.T, nodes []node, dsn string) (stop func() (rounds int, version int64)) {
	config := client.Config{Key: nodes[0].key}
	for _, n := range nodes {
		config.URLs = append(config.URLs, n.url)
	}
	api, conn := must(client.New(config)), must(pgx.Connect(t.Context(), dsn))
	var (
		stopping atomic.Bool
		running  sync.WaitGroup
		rounds   int
		version  int64
	)
	running.Go(func() {
		defer conn.Close(t.Context())
		for ; !stopping.Load(); time.Sleep(10 * time.Millisecond) {
			written, err := api.Put(t.Context(), "rounds", fmt.Append(nil, rounds+1))
			if err == nil {
				_, err = conn.Exec(t.Context(), "INSERT INTO entries (note) VALUES ('live')")
			}
			if err != nil {
				if t.Context().Err() == nil {
					t.Errorf("round %d: %v", rounds+1, err)
				}
				return
			}
			rounds, version = rounds+1, written.Version
		}
	})
	stop = func() (int, int64) {
		stopping.Store(true)
		running.Wait()
		return rounds, version
	}
	t.Cleanup(func() { stop() })
	return stop
}

func wantRefusal(t *testing.T, r result, text string) {
	t.Helper()
	if r.status != 1 || !strings.Contains(r.stderr, text) {
		t.Fatalf("got %+v, want a failure with %q", r, text)
	}
}

func (n node) awaitStatusCode(path string, status int) {
	n.t.Helper()
	await.That(n.t, fmt.Sprintf("%s answers %s with %d", n.name, path, status), func() bool { return n.do("GET", path, "").status == status })
}

func TestARegionIsAddedRemovedAndAddedAgainWhileWritesGoOn(t *testing.T) {
	c := &cluster{t: t, home: t.TempDir()}
	dir := filepath.Join(c.home, devcluster.DefaultDir)
	c.Cluster = rig.Cluster(t, devcluster.Options{Dir: dir, Regions: []string{"east"}})
	c.east = nodesOf(t, c.Info(), 0)
	eastDB := c.Info().Regions[0].Database.DSN
	pgtest.Exec(t, eastDB, createEntries+"; INSERT INTO entries (note) SELECT 'old' FROM generate_series(1, 2000); CREATE TABLE drafts (id int PRIMARY KEY)")
	succeed(t, c.home, "roskva", "track", "entries", "--replicate")
	old := c.east[0].put("old", "from before")
	stop := application(t, c.east, eastDB)
	wantRefusal(t, run(t, c.home, "dnsctl", "region", "add", "west"), "Add it to `regions`")

	configFile := filepath.Join(dir, "config", "east-3.json")
	oldConfig := must(os.ReadFile(configFile))
	check(c.Grow(t.Context(), "west"))
	c.west = nodesOf(t, c.Info(), 1)
	westDB := c.Info().Regions[1].Database.DSN
	pgtest.Exec(t, westDB, createEntries)

	// Until it is added, west only sends clients on.
	c.west[0].awaitStatusCode("/v1/objects/old", 307)
	c.awaitDNS("west.", 0)
	restartWith := func(config []byte) {
		check(os.WriteFile(configFile, config, 0o600))
		check(c.Kill("east-3"))
		check(c.Start(t.Context(), "east-3"))
		c.east[2].awaitStatusCode("/readyz", 200)
	}
	newConfig := must(os.ReadFile(configFile))
	restartWith(oldConfig)
	wantRefusal(t, run(t, c.home, "dnsctl", "region", "add", "west", "--deadline", "1m"), "cannot be added yet: the config of node east-3 lacks")
	restartWith(newConfig)

	succeed(t, c.home, "dnsctl", "region", "add", "West.", "--deadline", "1m")
	c.west[0].awaitValue("old", old, "from before")
	c.awaitDNS("west.", 1)
	for _, n := range c.west {
		await.That(t, n.name+" shows its link", func() bool {
			return strings.Contains(n.do("GET", "/metrics", "", "Authorization", "").body, `roskva_link_waiting{cause="resync",peer="east"} 0`)
		})
		n.do("GET", "/v1/status", "").want(t, 200, `"links"`)
	}
	if plan := succeed(t, c.home, "dnsctl", "failover", "--to", "west", "--hard", "--dry-run"); !strings.Contains(plan, "drafts") || strings.Contains(plan, "entries") {
		t.Errorf("the dry run says:\n%s", plan)
	}

	wantRefusal(t, run(t, c.home, "dnsctl", "region", "remove", "east"), "east is the primary")
	if r := run(t, c.home, "dnsctl", "region", "remove", "west", "--deadline", "1m"); r.status != 0 || !strings.Contains(r.stderr, "the last successor") {
		t.Fatalf("%+v", r)
	}
	if east, west := count(t, eastDB, countLinkEnds), count(t, westDB, countLinkEnds); east+west > 0 {
		t.Fatalf("%d slots and subscriptions are left in east, and %d in west", east, west)
	}
	c.west[0].awaitStatusCode("/v1/objects/old", 307)
	if status := c.settle(); status.Has("west") {
		t.Fatalf("%+v", status)
	}
	c.east[0].do("DELETE", "/v1/objects/old", "").want(t, 200, "")
	pgtest.Exec(t, eastDB, "DELETE FROM entries WHERE id <= 100")

	var status routing.Status
	check(json.Unmarshal([]byte(succeed(t, c.home, "dnsctl", "region", "add", "west", "--json", "--deadline", "1m")), &status))
	if wantPrimary(t, status, "east", 1); !status.IsSuccessor("west") {
		t.Fatalf("%+v", status)
	}
	rounds, version := stop()
	c.west[0].awaitValue("rounds", version, fmt.Sprint(rounds))
	await.That(t, "west has every row", func() bool { return count(t, westDB, "SELECT count(*) FROM entries") == 1900+rounds })

	// The takeover needs the two new controllers to have become voters.
	check(c.Kill("east"))
	c.west[0].putOnceAdmitted("new", "in west")
	c.west[0].do("GET", "/v1/objects/old", "").want(t, 404, "")
	pgtest.Exec(t, westDB, "INSERT INTO entries (note) VALUES ('in west')")
}

func TestALaterDevRunAddsAFurtherRegion(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := rig.Cluster(t, devcluster.Options{Dir: dir, Regions: []string{"east"}, Nodes: 1})
	version := nodesOf(t, first.Info(), 0)[0].put("a", "of the first run")
	check(first.Stop())

	second := rig.Cluster(t, devcluster.Options{Dir: dir, Regions: []string{"east", "west"}})
	nodesOf(t, second.Info(), 1)[0].awaitValue("a", version, "of the first run")
}
