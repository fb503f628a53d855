package e2e

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
)

// opened returns a connection on which sql has run, and may have left a transaction open.
func opened(t *testing.T, dsn, sql string) *pgx.Conn {
	conn := must(pgx.Connect(t.Context(), dsn))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	must(conn.Exec(t.Context(), sql))
	return conn
}

// withEntries gives each region the replicated table entries.
func (c *cluster) withEntries(dsns []string) {
	for _, dsn := range dsns {
		pgtest.Exec(c.t, dsn, createEntries)
	}
	succeed(c.t, c.home, "roskva", "track", "entries", "--replicate")
}

func urls(nodes []node) (all []string) {
	for _, n := range nodes {
		all = append(all, n.url)
	}
	return all
}

// steadyWrites writes through the library with each durability, and fails the test if a write fails.
func steadyWrites(t *testing.T, nodes []node) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, n := range nodes {
		api := must(client.New(client.Config{URLs: append([]string{n.url}, urls(nodes)...), Key: n.key}))
		for _, durability := range []string{client.DurabilityLocal, client.DurabilityRegions} {
			running.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
					if _, err := api.Put(t.Context(), "rounds", []byte("x"), client.Durability(durability)); err != nil && ctx.Err() == nil {
						t.Errorf("a write with durability %s: %v", durability, err)
						return
					}
				}
			})
		}
	}
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestASoftFailoverLosesNothingAndAbortsCleanly(t *testing.T) {
	t.Parallel()
	c, dsns := smallCluster(t, map[string]any{}, "east", "west")
	c.withEntries(dsns)
	pgtest.Exec(t, dsns[0], "CREATE TABLE drafts (id int); ALTER SEQUENCE entries_id_seq RENAME TO named_otherwise")
	stop := steadyWrites(t, c.all())
	failover := func(args ...string) result {
		return run(t, c.home, "dnsctl", append([]string{"failover", "--to"}, args...)...)
	}
	wantRefusal(t, failover("east"), "east is the primary already")
	wantRefusal(t, run(t, c.home, "dnsctl", "drain", "east"), "east is the primary")

	// A long transaction is named before any write has to wait, and is never ended.
	long := opened(t, dsns[0], "SET application_name = report; BEGIN; INSERT INTO entries (note) VALUES ('long')")
	c.awaitFinding("the long transaction is known", func(s routing.Status) bool { return s.Row("east").LongWrite != "" })
	r := failover("west", "--dry-run")
	for _, text := range []string{"Soft failover from east to west", "drafts", "a long transaction", "'report'"} {
		wantRefusal(t, r, text)
	}
	must(long.Exec(t.Context(), "COMMIT"))

	// Obstacles that come too late to be known beforehand abort it.
	for reason, obstacle := range map[string][2]string{
		"a long transaction":    {dsns[0], "BEGIN; SELECT roskva.admit()"},
		"west did not catch up": {dsns[1], "BEGIN; SELECT FROM roskva.epoch FOR UPDATE"},
	} {
		c.eventually(func() error {
			_, err := c.controllers().Failover(t.Context(), routing.Failover{To: "west", DryRun: true})
			return err
		})
		conn := opened(t, obstacle[0], obstacle[1])
		wantRefusal(t, failover("west"), reason)
		must(conn.Exec(t.Context(), "COMMIT"))
		wantPrimary(t, c.settle(), "east", 1)
	}

	for i, to := range []string{"west", "east"} {
		from := []string{"east", "west"}[i]
		app := opened(t, dsns[i], "INSERT INTO entries (note) VALUES ('last')")
		if r := failover(to, "--wait"); r.status != 0 || !strings.Contains(r.stdout, from+" is drained") {
			t.Fatalf("%+v", r)
		}
		awaitRegions(t, app, "regions")
		pgtest.Exec(t, dsns[1-i], "INSERT INTO entries (note) VALUES ('first')")
		c.all()[i].do("GET", "/v1/objects/rounds", "").want(t, 307, "")
		c.awaitDNS("", 1-i)
		c.awaitDNS(from+".", i)
	}
	if status := c.settle(); status.Row("west").State != routing.Drained || status.Epoch != 3 {
		t.Fatalf("%+v", status)
	}
	succeed(t, c.home, "dnsctl", "restore", "West.")
	c.west[0].awaitStatusCode("/v1/objects/rounds", 200)
	succeed(t, c.home, "dnsctl", "drain", "west", "--wait")
	c.west[0].do("GET", "/v1/objects/rounds", "").want(t, 307, "")

	stop()
	succeed(t, c.home, "roskva", "verify")
	for _, dsn := range dsns {
		await.That(t, "the keys have no gap", func() bool { return count(t, dsn, "SELECT max(id) * count(*) FROM entries") == 5*5 })
		if n := count(t, dsn, "SELECT count(*) FROM roskva.stranded"); n > 0 {
			t.Errorf("%d steps were stranded", n)
		}
	}
}
