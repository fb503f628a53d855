package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
)

func TestEndUsersAndBrowsers(t *testing.T) {
	t.Setenv("ROSKVA_JWT_SECRETS", strings.Repeat("s", 32))
	t.Setenv("ROSKVA_JWT_GRANTS_READ", "users/{sub}/*")
	t.Setenv("ROSKVA_CORS_ORIGINS", "HTTPS://App.Example.com:443/")
	server, home := pgtest.Start(t), t.TempDir()
	n, _ := serve(t, home, server.DSN())
	user := func(args ...string) node {
		return node{t, n.name, n.url, strings.TrimSpace(succeed(t, home, "roskva", append([]string{"token"}, args...)...))}
	}
	seven := user("--sub", "7", "--watch", "users/7/*", "--write", "users/7/cart", "--write", "a,b")
	n.put("users/70/cart", "another's")

	watchers := watch([]node{seven}, "users/7/cart")
	allHear(watchers, "users/7/cart", seven.put("users/7/cart", "mine"), "mine")
	seven.do("GET", "/v1/objects?prefix=users/7/", "").want(t, 200, "users/7/cart")
	seven.do("POST", "/v1/publish", `{"ids": ["a,b"]}`).want(t, 200, "")
	for _, r := range [][3]string{
		{"GET", "/v1/objects/users/70/cart"}, {"GET", "/v1/objects?prefix=users/7"}, {"GET", "/v1/objects"},
		{"PUT", "/v1/objects/users/7/name"}, {"DELETE", "/v1/objects/users/7/cart2"},
		{"POST", "/v1/publish", `{"ids": ["users/7/cart", "users/70/cart"]}`},
		{"GET", "/v1/watch?id=users/7/cart&id=users/70/cart"}, {"GET", "/v1/status"},
	} {
		seven.do(r[0], r[1], r[2]).want(t, 403, "forbidden")
	}
	// One user's idempotency key means nothing to another.
	first := seven.do("PUT", "/v1/objects/a,b", "", "Idempotency-Key", "k").want(t, 200, "").version()
	if user("--sub", "8", "--write", "*").do("PUT", "/v1/objects/a,b", "", "Idempotency-Key", "k").want(t, 200, "").version() == first {
		t.Error("user 8 got user 7's reply")
	}
	user("--sub", "7", "--ttl", "1ns").do("GET", "/v1/objects/users/7/cart", "").want(t, 401, "expired")

	const origin = "https://app.example.com"
	preflight := n.do("OPTIONS", "/v1/objects/a", "", "Origin", origin, "Access-Control-Request-Method", "PUT").want(t, 204, "")
	refusal := n.do("GET", "/v1/objects/a", "", "Origin", origin, "Authorization", "").want(t, 401, "")
	if preflight.header.Get("Access-Control-Allow-Origin") != origin || !strings.Contains(preflight.header.Get("Access-Control-Allow-Headers"), "Authorization") ||
		refusal.header.Get("Access-Control-Allow-Origin") != origin || !strings.Contains(refusal.header.Get("Access-Control-Expose-Headers"), "ETag") {
		t.Errorf("the preflight has %v, and a refusal %v", preflight.header, refusal.header)
	}
	n.do("OPTIONS", "/v1/objects/a", "", "Origin", origin+".example.org", "Access-Control-Request-Method", "PUT").want(t, 403, "cors_origins")
	if r := n.do("GET", "/healthz", "", "Origin", "null"); r.header.Get("Access-Control-Allow-Origin") != "" {
		t.Error("an origin that is not listed is allowed")
	}
	n.do("GET", "/v1/connect", "").want(t, 426, "WebSocket")

	h2 := &http.Transport{Protocols: new(http.Protocols)}
	h2.Protocols.SetUnencryptedHTTP2(true)
	defer h2.CloseIdleConnections()
	resp, err := h2.RoundTrip(n.request("GET", "/v1/watch?id=users/7/cart&access_token="+seven.key, "", "Authorization", ""))
	check(err)
	defer resp.Body.Close()
	if resp.ProtoMajor != 2 || !awaitLine(bufio.NewScanner(resp.Body), "event: changed") {
		t.Errorf("SSE over HTTP/2 gave %s %s", resp.Proto, resp.Status)
	}
}

// awaitLine reads until a line has the text, and says whether one did.
func awaitLine(lines *bufio.Scanner, text string) bool {
	for lines.Scan() {
		if strings.Contains(lines.Text(), text) {
			return true
		}
	}
	return false
}

func TestReadsOfOneVersionShareAQuery(t *testing.T) {
	server := pgtest.Start(t)
	n, _ := serve(t, t.TempDir(), server.DSN())
	version := n.put("hot", "value")
	// While the table is locked, each query that the node makes shows as a waiting lock.
	conn := must(pgx.Connect(t.Context(), server.DSN()))
	must(conn.Exec(t.Context(), "BEGIN; LOCK roskva.objects"))
	var sent, answered sync.WaitGroup
	read := func(id string, version int64, want int) {
		sent.Add(1)
		answered.Go(func() {
			req := n.request("GET", fmt.Sprintf("/v1/objects/%s?min_version=%d", id, version), "")
			trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent.Done() }}
			resp, err := plain.Do(req.WithContext(httptrace.WithClientTrace(t.Context(), trace)))
			check(err)
			if check(resp.Body.Close()); resp.StatusCode != want {
				t.Errorf("a read of %s got %s", id, resp.Status)
			}
		})
	}
	for range 200 {
		read("hot", version, 200)
	}
	sent.Wait()
	read("other", 0, 404)
	// The node's duties may wait for the table too.
	const reads = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND query LIKE '%roskva.get(%'"
	waiting := func() int { return count(t, server.DSN(), reads) }
	await.That(t, "both objects are being read", func() bool { return waiting() >= 2 })
	if queries := waiting(); queries != 2 {
		t.Errorf("200 reads of one version, and one of another object, made %d queries", queries)
	}
	check(conn.Close(t.Context()))
	answered.Wait()
}
