package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
)

// serve runs `roskva serve` in home with nothing but a database, and finds its address and key in what it prints.
func serve(t *testing.T, home, dsn string) (n node, stop func()) {
	stop = background(t, home, "serve", "--database", dsn, "--listen", "127.0.0.1:0")
	return served(t, home), stop
}

func served(t *testing.T, home string) node {
	var printed []string
	await.That(t, "serve has printed its key", func() bool {
		printed = regexp.MustCompile(`ROSKVA_URL=(\S+) ROSKVA_KEY=(\S+)\n`).FindStringSubmatch(string(must(os.ReadFile(filepath.Join(home, "roskva.log")))))
		return printed != nil
	})
	n := node{t: t, name: "local-1", url: printed[1], key: printed[2]}
	await.That(t, "the node is ready", func() bool { return n.do("GET", "/readyz", "").status == 200 })
	return n
}

func count(t *testing.T, dsn, sql string) (n int) {
	conn := must(pgx.Connect(t.Context(), dsn))
	check(conn.QueryRow(t.Context(), sql, pgx.QueryExecModeSimpleProtocol).Scan(&n))
	check(conn.Close(t.Context()))
	return n
}

func TestOneNodeOnAStockDatabase(t *testing.T) {
	t.Parallel()
	server, home := pgtest.Start(t), t.TempDir()
	n, stop := serve(t, home, server.DSN())
	for name, test := range map[string]func(*testing.T, node){"objects": objects, "odd ids": oddIDs, "lists": lists, "idempotency": idempotency, "txn": transactions} {
		t.Run(name, func(t *testing.T) { test(t, node{t, n.name, n.url, n.key}) })
	}
	t.Run("bad input", func(t *testing.T) {
		const changes = "SELECT count(*) FROM roskva.log WHERE roskva.is_data(kind)"
		before := count(t, server.DSN(), changes)
		badInput(t, node{t, n.name, n.url, n.key})
		if after := count(t, server.DSN(), changes); after != before {
			t.Fatalf("bad requests made %d changes", after-before)
		}
	})
	n.do("GET", "/healthz", "").want(t, 200, "")
	n.do("GET", "/v1/status", "").want(t, 200, `"epoch":1,"primary":"local"`)

	// It rides out a crash of its database, with the same connections to its clients.
	watchers := watch([]node{n}, "kept")
	check(server.Kill())
	await.That(t, "the node is not ready", func() bool { return n.do("GET", "/readyz", "").status == 503 })
	watchers[0].await("it is told that it is stale", func() bool { return watchers[0].stale })
	check(server.Start(t.Context()))
	version := n.putOnceAdmitted("kept", "yes")
	allHear(watchers, "kept", version, "yes")

	stop()
	key := n.key
	if n, _ = serve(t, home, server.DSN()); n.key != key {
		t.Error("the key has changed")
	}
	n.wantValue("kept", version, "yes")
}

func objects(t *testing.T, n node) {
	const path = "/v1/objects/orders/1"
	n.do("GET", path, "").want(t, 404, "not_found")
	n.do("PUT", path, "x", "If-Match", "*").want(t, 412, "")
	first := n.do("PUT", path, "<script>\x00\xff", "If-None-Match", "*").want(t, 200, `"durability":"local"`).version()
	tag := fmt.Sprintf(`"%d"`, first)
	n.wantValue("orders/1", first, "<script>\x00\xff")
	if r := n.do("GET", path, ""); r.header.Get("Content-Type") != "application/octet-stream" {
		t.Errorf("a value is served as %s", r.header.Get("Content-Type"))
	}
	n.do("GET", path, "", "If-None-Match", `"1", W/`+tag).want(t, 304, "")
	n.do("PUT", path, "x", "If-None-Match", "*").want(t, 412, "")
	second := n.do("PUT", path, "", "If-Match", tag).want(t, 200, "").version()
	n.wantValue("orders/1", second, "")
	n.do("DELETE", path, "", "If-Match", tag).want(t, 412, "")

	var published struct{ Versions map[string]int64 }
	check(json.Unmarshal([]byte(n.do("POST", "/v1/publish/", "\uFEFF"+`{"ids": ["orders/2", "orders/1", "orders/2"]}`+"\r\n").want(t, 200, "").body), &published))
	n.wantValue("orders/1", published.Versions["orders/1"], "")
	if r := n.do("GET", "/v1/objects/orders/2", "").want(t, 204, ""); r.header.Get("ETag") != fmt.Sprintf(`"%d"`, published.Versions["orders/2"]) {
		t.Errorf("published %v, and the ETag is %s", published, r.header.Get("ETag"))
	}

	deleted := n.do("DELETE", path, "").want(t, 200, "").version()
	n.do("GET", fmt.Sprint(path, "?min_version=", deleted), "").want(t, 404, "")
	if r := n.do("GET", fmt.Sprint(path, "?min_version=", deleted+1), "").want(t, 503, "version_not_reached"); r.header.Get("Retry-After") == "" {
		t.Error("the 503 has no Retry-After")
	}
	n.put("largest", strings.Repeat("x", 1<<20))
	n.do("POST", "/v1/publish", manyIDs(10_000)).want(t, 200, `"many/9999"`)
}

func manyIDs(count int) string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprint("many/", i)
	}
	return string(must(json.Marshal(map[string]any{"ids": ids})))
}

func oddIDs(t *testing.T, n node) {
	long := strings.Repeat("x", 1024)
	for path, id := range map[string]string{
		"a//b/": "a//b/", "a/../b": "a/../b", "%2E%2E": "..", "/": "/", "A%2Fb": "A/b", "%C3%BC%20%25%3F+": "ü %?+", long: long,
	} {
		n.wantValue(path, n.do("PUT", "/v1/objects/"+path, id).want(t, 200, `"id":"`+id+`"`).version(), id)
	}
}

func lists(t *testing.T, n node) {
	a, b, c := n.put("list/a", ""), n.put("list/b", ""), n.put("list/c", "")
	n.do("GET", "/v1/objects?prefix=list/&limit=2", "").want(t, 200,
		fmt.Sprintf(`{"objects":[{"id":"list/a","version":%d},{"id":"list/b","version":%d}],"next":"list/b"}`, a, b))
	n.do("GET", "/v1/objects?prefix=list/&limit=1&after=list/b", "").want(t, 200, fmt.Sprintf(`{"objects":[{"id":"list/c","version":%d}],"next":null}`, c))
	n.do("GET", "/v1/objects/?prefix=none", "").want(t, 200, `{"objects":[],"next":null}`)
}

func idempotency(t *testing.T, n node) {
	first := n.do("PUT", "/v1/objects/once", "1", "Idempotency-Key", "k", "If-None-Match", "*").want(t, 200, "")
	n.do("PUT", "/v1/objects/once", "1", "Idempotency-Key", "k", "If-None-Match", "*").want(t, 200, first.body)
	n.do("PUT", "/v1/objects/once", "2", "Idempotency-Key", "k").want(t, 422, "idempotency_key_reused")
	n.wantValue("once", first.version(), "1")
}

func badInput(t *testing.T, n node) {
	for _, c := range []struct {
		method, path, body string
		header             []string
		status             int
		cause              string
	}{
		{"PUT", "/v1/objects/a", "", []string{"Authorization", "Bearer wrong"}, 401, "API key"},
		{"PUT", "/v1/objects/a", "", []string{"Authorization", ""}, 401, "no credential"},
		{"GET", "/v1/status", "", []string{"Authorization", ""}, 401, "no credential"},
		{"GET", "/v1/watch?id=a", "", []string{"Authorization", "Bearer wrong"}, 401, "API key"},
		{"PUT", "/v1/objects/a", strings.Repeat("x", 1<<20+1), nil, 413, "limits.value_bytes"},
		{"PUT", "/v1/objects/" + strings.Repeat("x", 1025), "", nil, 400, "limits.id_bytes"},
		{"PUT", "/v1/objects/a%00", "", nil, 400, "control character"},
		{"PUT", "/v1/objects/a%FF", "", nil, 400, "not UTF-8"},
		{"PUT", "/v1/objects/_flags/a", "", nil, 403, "Roskva's own"},
		{"PUT", "/v1/objects/", "", nil, 405, "not PUT"},
		{"PUT", "/v1/objects/a", "", []string{"If-Match", "latest"}, 400, "If-Match"},
		{"PUT", "/v1/objects/a", "", []string{"If-Match", ""}, 400, "If-Match"},
		{"PUT", "/v1/objects/a", "", []string{"If-None-Match", `"1"`}, 400, "If-None-Match"},
		{"PUT", "/v1/objects/a?durability=all", "", nil, 400, "durability"},
		{"POST", "/v1/publish", `{"ids": ["a"`, nil, 400, "JSON"},
		{"POST", "/v1/publish", `{"ids": "a"}`, nil, 400, "JSON"},
		{"POST", "/v1/publish", `{"id": ["a"]}`, nil, 400, "unknown field"},
		{"POST", "/v1/publish", `{"ids": []}`, nil, 400, "no id"},
		{"POST", "/v1/publish", `{"ids": ["a"]} {"ids": ["b"]}`, nil, 400, "goes on"},
		{"POST", "/v1/read", manyIDs(10_001), nil, 413, "limits.objects"},
		{"POST", "/v1/txn", `{}`, nil, 400, "no object"},
		{"POST", "/v1/txn", `{"iff": {"a": 1}, "put": {"a": 1}}`, nil, 400, "iff"},
		{"POST", "/v1/txn", `{"if": {"a": null}, "put": {"a": 1}}`, nil, 400, "no version"},
		{"POST", "/v1/txn", `{"if": {"a": -1}, "put": {"a": 1}}`, nil, 400, "no version"},
		{"POST", "/v1/txn", `{"put": {"a": 1}, "delete": ["a"]}`, nil, 400, "both"},
		{"POST", "/v1/txn", `{"put": {"a": 1, "_sweep/%": 1}}`, nil, 403, "Roskva's own"},
		{"POST", "/v1/txn", `{"put": {"a": 1, "b": "` + strings.Repeat("x", 1<<20) + `"}}`, nil, 413, "limits.value_bytes"},
		{"POST", "/v1/publish", "{\"ids\": [\"a\xff\"]}", nil, 400, "not UTF-8"},
		{"POST", "/v1/publish", `{"ids": ["a", ""]}`, nil, 400, "empty"},
		{"POST", "/v1/publish", manyIDs(10_001), nil, 413, "limits.objects"},
		{"GET", "/v1/objects/a?min_version=-1", "", nil, 400, "min_version"},
		{"GET", "/v1/objects?limit=10001", "", nil, 400, "limit"},
		{"GET", "/v1/objects?prefix=%00", "", nil, 400, "prefix"},
		{"GET", "/v1/objects?prefix=%", "", nil, 400, "query string"},
		{"POST", "/write", "{}", nil, 404, "no route"},
	} {
		r := n.do(c.method, c.path, c.body, c.header...)
		if r.status != c.status || !strings.Contains(r.body, c.cause) || r.header.Get("Content-Type") != "application/problem+json" {
			t.Errorf("%s %.40s %q: got %+v, want %d naming %q", c.method, c.path, c.header, r, c.status, c.cause)
		}
	}
}

func TestServeNamesWhatIsWrongAndWritesNothing(t *testing.T) {
	server, elsewhere := pgtest.Start(t), t.TempDir()
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	config := func(name, text string) string {
		check(os.WriteFile(filepath.Join(elsewhere, name), []byte(text), 0o600))
		return filepath.Join(elsewhere, name)
	}
	twoRegions := config("regions.yaml", fmt.Sprintf(`
name: east-1
keys: [a-key]
peer_secret: a-secret
peer_listen: 127.0.0.1:0
controllers: [{name: ctl, peer: %[1]s}]
regions:
  - {name: east, nodes: [{name: east-1, url: "http://%[1]s", peer: %[1]s}]}
  - {name: west, database: "%[2]s", nodes: [{name: west-1, url: "http://%[1]s", peer: %[1]s}]}
`, taken.Addr(), server.DSN()))
	for cause, args := range map[string][]string{
		"listne":                         {"--config", config("typo.yaml", "listne: 127.0.0.1:0\n")},
		"address already in use":         {"--listen", taken.Addr().String()},
		"database":                       {"--database", "postgres://user:hunter2@127.0.0.1:port/db"},
		"password authentication failed": {"--database", "postgres://user:hunter2@" + server.Addr() + "/db"},
		"wal_level is replica":           {"--config", twoRegions},
	} {
		home := t.TempDir()
		r := run(t, home, "roskva", append([]string{"serve", "--database", server.DSN(), "--listen", "127.0.0.1:0"}, args...)...)
		if r.status == 0 || !strings.Contains(r.stderr, cause) || strings.Contains(r.stderr, "hunter2") {
			t.Errorf("%q: got %+v, want a failure naming %q", args, r, cause)
		}
		if len(must(os.ReadDir(home)))+count(t, server.DSN(), "SELECT count(*) FROM pg_namespace WHERE nspname = 'roskva'") > 0 {
			t.Errorf("%q wrote something", args)
		}
	}
}
