package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
)

func wantFailure(t *testing.T, r result, status int, text string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.stdout+r.stderr, text) {
		t.Errorf("got %+v, want status %d and %q", r, status, text)
	}
}

func TestTrackingInTwoRegions(t *testing.T) {
	c := startCluster(t)
	east, west := c.Info().Regions[0].Database.DSN, c.Info().Regions[1].Database.DSN
	pgtest.Exec(t, east, "CREATE TABLE orders (id int PRIMARY KEY, n int, shop int); INSERT INTO orders VALUES (1, 0, 3), (2, 0, 3); CREATE TABLE keyless (n int)")
	pgtest.Exec(t, west, "CREATE TABLE visits (id int PRIMARY KEY)")
	wantFailure(t, run(t, c.home, "roskva", "track", "orders", "keyless"), 1, "has no primary key")
	wantFailure(t, run(t, c.home, "roskva", "track", "orders", "missing"), 1, "no table 'missing'")
	wantFailure(t, run(t, c.home, "roskva", "track", "--all", "orders"), 2, "either")
	if count(t, east, "SELECT count(*) FROM roskva.tracked") != 0 {
		t.Fatal("a refused command has tracked a table")
	}
	token := strings.TrimSpace(succeed(t, c.home, "roskva", "token", "--sub", "7", "--write", "*"))
	c.east[0].do("POST", "/v1/track", `{"all": true}`, "Authorization", "Bearer "+token).want(t, 403, "API key")
	c.west[0].do("POST", "/v1/track", `{"tables": ["orders"], "also": ["shops/{shop}"]}`).want(t, 200, `"templates":["orders/{id}","shops/{shop}"]`)
	if all := succeed(t, c.home, "roskva", "track", "--all"); !strings.Contains(all, "tracking visits in west as visits/{id}") || !strings.Contains(all, "skipped keyless") {
		t.Errorf("track --all says:\n%s", all)
	}

	watchers := watch([]node{c.east[1], c.west[1]}, "orders/1", "orders/2", "shops/3", "visits/1")
	changeRow(t, east, watchers, 1)
	pgtest.Exec(t, west, "INSERT INTO visits VALUES (1)")
	pgtest.Exec(t, east, "TRUNCATE orders; INSERT INTO orders VALUES (1, 0, 3)")
	for _, w := range watchers {
		w.await("it has heard of every id", func() bool {
			return w.versions["orders/2"] > 0 && w.versions["shops/3"] > 0 && w.versions["visits/1"] > 0
		})
	}

	// A template breaks, and is mended.
	const problem = `has no column "shop"`
	pgtest.Exec(t, east, "ALTER TABLE orders RENAME shop TO shop_id")
	changeRow(t, east, watchers, 1)
	await.That(t, "the status has the problem", func() bool { return strings.Contains(succeed(t, c.home, "dnsctl", "status"), problem) })
	wantFailure(t, run(t, c.home, "roskva", "doctor"), 1, problem)
	succeed(t, c.home, "roskva", "track", "orders", "--also", "shops/{shop_id}")
	await.That(t, "the problem is gone", func() bool { return !strings.Contains(c.east[0].do("GET", "/v1/status", "").body, "problems") })

	open := must(pgx.Connect(t.Context(), west))
	must(open.Exec(t.Context(), "BEGIN"))
	c.east[0].do("GET", "/v1/doctor?long_ms=0", "").want(t, 200, fmt.Sprintf("pg_terminate_backend(%d)", open.PgConn().PID()))
	check(open.Close(t.Context()))
	c.east[0].do("POST", "/v1/untrack", `{"all": true}`).want(t, 200, `"table":"visits","outcome":"untracked"`)

	// Links and slots go with the rest.
	for _, n := range c.all() {
		check(c.Kill(n.name))
	}
	for _, dsn := range []string{east, west} {
		succeed(t, c.home, "roskva", "uninstall", "--database", dsn)
		if left := count(t, dsn, `SELECT count(*) FROM (SELECT FROM pg_replication_slots UNION ALL SELECT FROM pg_subscription
			UNION ALL SELECT FROM pg_publication UNION ALL SELECT FROM pg_replication_origin) left_over`); left != 0 {
			t.Errorf("%d parts of the links are left", left)
		}
	}
}

func TestDoctorSchemaAndUninstall(t *testing.T) {
	t.Parallel()
	server, home := pgtest.Start(t), t.TempDir()
	dsn := pgtest.Owned(t, server)
	direct := func(args ...string) result { return run(t, home, "roskva", append(args, "--database", dsn)...) }
	schema := func() string {
		dump := string(must(exec.Command(server.Program("pg_dump"), "--schema-only", dsn).Output()))
		// Recent versions put a random key on these lines.
		return regexp.MustCompile(`\\(un)?restrict .*`).ReplaceAllString(dump, "")
	}
	pgtest.Exec(t, dsn, "CREATE TABLE orders (id int PRIMARY KEY, n int); INSERT INTO orders VALUES (1, 0)")
	before := schema()

	_, stranger := pgtest.Role(t, server, dsn)
	wantFailure(t, run(t, home, "roskva", "doctor", "--database", stranger), 1, "GRANT CREATE ON DATABASE")
	wantFailure(t, run(t, home, "roskva", "serve", "--database", stranger, "--listen", "127.0.0.1:0"), 1, "GRANT CREATE ON DATABASE")
	wantFailure(t, direct("track", "orders", "--id", "orders/{number}"), 1, "Use one of: id, n")
	wantFailure(t, direct("doctor", "--json"), 0, "not installed")

	// The printed schema serves a test database, and a node takes it as its own.
	pgtest.Exec(t, dsn, succeed(t, home, "roskva", "schema"))
	pgtest.Exec(t, dsn, "SELECT roskva.track('orders'), roskva.publish('a'), roskva.version('a'); UPDATE orders SET n = 1; UPDATE roskva.touches SET at = at - interval '1 hour'")
	wantFailure(t, direct("doctor"), 0, "2 change(s) wait to be signalled, the oldest for 1h0m")
	n, stop := serve(t, home, dsn)
	watchers := watch([]node{n}, "orders/1", "a")
	watchers[0].await("it has heard of what waited", func() bool { return watchers[0].versions["orders/1"] > 0 && watchers[0].versions["a"] > 0 })
	n.put("value", "kept nowhere else")
	n.do("GET", "/roskva.js", "").want(t, 200, "Roskva")

	wantFailure(t, direct("uninstall", "--yes"), 1, "stop its nodes first")
	stop()
	wantFailure(t, direct("uninstall"), 1, "1 object(s) with values")
	pgtest.Exec(t, dsn, "CREATE VIEW fresh AS SELECT roskva.version('a')")
	wantFailure(t, direct("uninstall", "--yes"), 1, "view fresh")
	pgtest.Exec(t, dsn, "DROP VIEW fresh")
	wantFailure(t, direct("uninstall", "--yes"), 0, "Removed")
	wantFailure(t, direct("uninstall"), 0, "not installed")
	if after := schema(); after != before {
		t.Errorf("the schema was\n%s\nand is\n%s", before, after)
	}

	// Tracking may come before the first node.
	wantFailure(t, direct("track", "orders"), 0, "tracking orders as orders/{id}")
	wantFailure(t, direct("untrack", "ORDERS"), 0, "not tracking orders")
}

func TestTheManualsSQLRuns(t *testing.T) {
	dsn := pgtest.Owned(t, pgtest.Start(t))
	pgtest.Exec(t, dsn, rig.Blocks(t, "docs/quickstart.md", "sql")[0]+succeed(t, t.TempDir(), "roskva", "schema")+"SELECT roskva.track('orders')")
	for _, block := range append(rig.Blocks(t, "docs/tracking.md", "sql"), rig.Blocks(t, "docs/migrations.md", "sql")...) {
		pgtest.Exec(t, dsn, strings.ReplaceAll(block, " TO app", " TO PUBLIC"))
		if count(t, dsn, "SELECT count(*) FROM roskva.tracking_problems()") != 0 {
			t.Errorf("a template is broken after:\n%s", block)
		}
	}
}
