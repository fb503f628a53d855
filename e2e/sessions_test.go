package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/wire"
)

func TestSessionsOnOneNodeWithNoConfig(t *testing.T) {
	t.Parallel()
	server, home := pgtest.Start(t), t.TempDir()
	n, stop := serve(t, home, server.DSN())
	brief := n.do("POST", "/v1/sessions", `{"state": null, "ttl_seconds": 1}`).want(t, 201, "").session()

	const changes = "SELECT count(*) FROM roskva.log WHERE roskva.is_data(kind)"
	first := n.open(`{"at": "<é>"}`)
	n.wantState(first, `{"at": "<é>"}`)
	second := n.save(first, "2")
	if second.ID != first.ID || second.Region != "local" || second.ExpiresAt.Before(first.ExpiresAt) || time.Until(second.ExpiresAt) > 10*time.Minute {
		t.Fatalf("a write turned %+v into %+v", first, second)
	}
	// A write whose reply was lost is repeated with the same token. One that is older than that must not undo others.
	second = n.on(first, "PUT", "\uFEFF { \"state\" : 22 }\n").want(t, 200, "").session()
	n.wantState(second, "22")
	third := n.save(second, "3")
	n.on(first, "PUT", `{"state":0}`).want(t, 409, `"code":"conflict"`)
	n.wantState(first, "3")
	n.wantRestored(first, "local", "3")
	if written := count(t, server.DSN(), changes); written != 0 {
		t.Fatalf("a session that lives made %d changes in the database", written)
	}
	t.Run("bad input", func(t *testing.T) { badSessionInput(t, node{t, n.name, n.url, n.key}, third) })
	n.wantState(third, "3")

	largest := `"` + strings.Repeat("x", 64<<10-2) + `"`
	large, over := n.open(largest), n.open("1")
	n.on(over, "DELETE", "").want(t, 204, "")
	for _, r := range []reply{n.on(over, "GET", ""), n.on(over, "PUT", `{"state":1}`), n.on(over, "DELETE", ""), n.restore(over)} {
		r.want(t, 410, ended)
	}
	n.put("z", "1")
	n.do("GET", "/v1/objects?limit=1", "").want(t, 200, `{"objects":[{"id":"z"`)
	n.do("GET", "/v1/objects?prefix=_", "").want(t, 200, `{"objects":[]`)
	n.do("GET", "/v1/objects/_session/"+over.ID, "").want(t, 403, "")
	n.do("GET", "/v1/watch?id=_session/"+over.ID, "").want(t, 403, "")

	n.awaitSessions(2)
	n.do("GET", "/v1/status", "").want(t, 200, `"sessions":2`)
	n.on(brief, "GET", "").want(t, 410, ended)
	n.restore(brief).want(t, 410, ended)

	// Writes keep a session and its lease beyond the time to live.
	kept := n.do("POST", "/v1/sessions", `{"state": 0, "ttl_seconds": 2}`).want(t, 201, "").session()
	until := kept.ExpiresAt.Add(1500 * time.Millisecond)
	await.That(t, "the first lease would have expired", func() bool {
		kept = n.save(kept, "1")
		return time.Now().After(until)
	})
	n.do("GET", "/v1/status", "").want(t, 200, `"sessions":3`)

	// A restart loses the bricks, and keeps the key.
	stop()
	n, _ = serve(t, home, server.DSN())
	n.on(third, "GET", "").want(t, 410, gone)
	n.wantState(n.wantRestored(third, "local", "3"), "3")
	n.wantState(third, "3")
	n.wantRestored(large, "local", largest)
	n.on(over, "PUT", `{"state":1}`).want(t, 410, ended)
	n.restore(over).want(t, 410, ended)
}

func badSessionInput(t *testing.T, n node, s wire.Session) {
	for _, body := range []string{"", "{}", `{"state":}`, `{"state":1,"stat":1}`, `{"state":1}}`, `{"state":1},{"state":2}`, "{\"state\":\"\xff\"}", `[]`} {
		n.do("POST", "/v1/sessions", body).want(t, 400, "bad_request")
		n.on(s, "PUT", body).want(t, 400, "bad_request")
		n.do("POST", "/v1/sessions/restore", body).want(t, 400, "bad_request")
	}
	for _, ttl := range []string{"0", "-1", "1.5", `"1"`, "86401", "9223372036854775807"} {
		n.do("POST", "/v1/sessions", `{"state":1,"ttl_seconds":`+ttl+`}`).want(t, 400, "ttl_seconds")
	}
	for _, size := range []int{64<<10 - 1, 100 << 10} {
		body := `{"state":"` + strings.Repeat("x", size) + `"}`
		n.do("POST", "/v1/sessions", body).want(t, 413, "limits.session_bytes")
		n.on(s, "PUT", body).want(t, 413, "limits.session_bytes")
	}
	n.restore(wire.Session{Sealed: strings.Repeat("x", 100<<10)}).want(t, 413, "limits.session_bytes")
	n.do("GET", "/v1/session", "").want(t, 400, wire.HeaderSession)
	alter := func(text string) string {
		i := len(text) - 10
		return text[:i] + map[bool]string{true: "B", false: "A"}[text[i] == 'A'] + text[i+1:]
	}
	for bad, status := range map[[2]string]int{{"!", "!"}: 400, {s.Sealed, s.Token}: 400, {alter(s.Token), alter(s.Sealed)}: 403} {
		forged := wire.Session{Token: bad[0], Sealed: bad[1]}
		n.on(forged, "GET", "").want(t, status, "token")
		n.on(forged, "PUT", `{"state":1}`).want(t, status, "token")
		n.on(forged, "DELETE", "").want(t, status, "token")
		n.restore(forged).want(t, status, "seal")
	}
	n.key = "wrong"
	n.on(s, "GET", "").want(t, 401, "")
}

func (c *cluster) signal(n node, signal syscall.Signal) {
	for _, region := range c.Info().Regions {
		for _, running := range region.Nodes {
			if running.Name == n.name && running.PID != 0 {
				check(syscall.Kill(running.PID, signal))
			}
		}
	}
}

func (c *cluster) awaitReady(nodes ...node) {
	for _, n := range nodes {
		await.That(c.t, n.name+" is ready", func() bool { return n.do("GET", "/readyz", "").status == 200 })
	}
}

func TestSessionsOutliveBricksAndThenTheirRegion(t *testing.T) {
	c := startCluster(t, "east", "west")
	c.settle()
	sessionsAreTheirUsers(t, c)
	oneBrickFails(t, c)
	theRegionFails(t, c)
}

func sessionsAreTheirUsers(t *testing.T, c *cluster) {
	ann, bob, server := c.east[0], c.west[0], c.east[1]
	ann.key = strings.TrimSpace(succeed(t, c.home, "roskva", "token", "--sub", "ann"))
	bob.key = strings.TrimSpace(succeed(t, c.home, "roskva", "token", "--sub", "bob", "--read", "*"))
	s := ann.open("1")
	for _, other := range []node{bob, server} {
		for _, r := range []reply{other.on(s, "GET", ""), other.on(s, "PUT", `{"state":2}`), other.on(s, "DELETE", ""), other.restore(s)} {
			r.want(t, 403, "another user's")
		}
	}
	ann.url = c.west[1].url
	ann.wantState(s, "1")
	ann.on(s, "DELETE", "").want(t, 204, "")
	bob.do("GET", "/v1/objects/_session/"+s.ID, "").want(t, 403, "")
}

// oneBrickFails kills the leader, starts it again, and freezes the next leader, while riders use every other node.
func oneBrickFails(t *testing.T, c *cluster) {
	idle := c.east[0].open(`"idle"`)
	riders := startRiders(t, 8, c.all())
	riders.advance(3)

	leader, others := c.leader(c.east)
	riders.use(slices.Concat(others, c.west)...)
	check(c.Kill(leader.name))
	riders.advance(12)
	check(c.Start(t.Context(), leader.name))
	c.awaitReady(leader)
	riders.use(c.all()...)
	riders.advance(3)

	leader, others = c.leader(c.east)
	riders.use(slices.Concat(others, c.west)...)
	c.signal(leader, syscall.SIGSTOP)
	defer c.signal(leader, syscall.SIGCONT)
	riders.advance(12)
	for _, n := range others {
		n.wantState(idle, `"idle"`)
	}
	c.signal(leader, syscall.SIGCONT)
	c.awaitReady(leader)
	riders.use(c.all()...)
	riders.advance(3)
	riders.stop()
}

func theRegionFails(t *testing.T, c *cluster) {
	c.settle()
	var older, last []wire.Session
	for i := range 12 {
		older = append(older, c.east[i%3].open("0"))
		last = append(last, c.all()[i%6].save(older[i], fmt.Sprint(i)))
	}
	over, forgotten, western := c.east[0].open("0"), c.east[0].open("7"), c.west[0].open("8")
	c.east[1].on(over, "DELETE", "").want(t, 204, "")

	check(c.Kill("east"))
	c.awaitStatus("west admits writes", func(s routing.Status) bool { return s.Primary == "west" && s.Row("west").Writable })
	c.west[1].wantState(western, "8")
	c.west[0].restore(over).want(t, 410, ended)
	for i, s := range last {
		c.west[i%3].on(s, "GET", "").want(t, 410, gone)
		c.west[i%3].on(s, "PUT", `{"state":1}`).want(t, 410, gone)
		// Restores that compete give one session: each one's token sees a write with another's.
		var racing sync.WaitGroup
		replies := make([]reply, len(c.west))
		for j, n := range c.west {
			racing.Go(func() { replies[j] = n.restore(s) })
		}
		racing.Wait()
		for _, r := range replies {
			r.want(t, 201, fmt.Sprintf(`"state":%d}`, i))
		}
		last[i] = c.west[0].save(replies[0].session(), `"on"`)
		for _, n := range c.west {
			n.wantRestored(older[i], "west", `"on"`)
		}
		c.west[1].wantState(s, `"on"`)
	}
	c.west[2].on(last[0], "DELETE", "").want(t, 204, "")

	check(c.Start(t.Context(), "east"))
	c.settle()
	for _, n := range c.east {
		await.That(t, n.name+" serves", func() bool { return n.on(western, "GET", "").status == 200 })
		n.awaitSessions(0)
		n.on(forgotten, "GET", "").want(t, 410, gone)
		n.on(forgotten, "PUT", `{"state":1}`).want(t, 410, gone)
		n.on(older[0], "PUT", `{"state":1}`).want(t, 410, ended)
		n.restore(older[0]).want(t, 410, ended)
		n.wantState(older[1], `"on"`)
		n.wantRestored(older[1], "west", `"on"`)
	}
	c.east[0].wantRestored(forgotten, "east", "7")
}

func (c *cluster) dnsctl(args ...string) { succeed(c.t, c.home, "dnsctl", args...) }

func TestSessionsStayWhileTheirRegionDrainsAndMoveAtTheDeadline(t *testing.T) {
	t.Parallel()
	c, _ := smallCluster(t, nil, "east", "west")
	east, west := c.east[0], c.west[0]
	c.settle()
	var idle []wire.Session
	for i := range 100 {
		idle = append(idle, east.open(fmt.Sprint(i)))
	}
	busy, short := east.open("0"), east.open("0")
	riders := startRiders(t, 4, c.all())
	riders.advance(2)

	c.dnsctl("failover", "--to", "west", "--yes")
	await.That(t, "east drains", func() bool { return east.do("GET", "/v1/objects/a", "").status == 307 })
	east.do("POST", "/v1/sessions", `{"state":1}`, wire.HeaderSession, busy.Token).want(t, 307, "")
	east.restore(busy).want(t, 307, "")
	east.do("PUT", "/v1/objects/a", "1", wire.HeaderSession, "forged").want(t, 307, "")
	east.do("GET", "/v1/watch?id=a&session=forged", "").want(t, 307, "")
	east.do("GET", "/v1/objects/a?roskva_via=west", "").want(t, 404, "")
	older := busy
	for _, n := range []node{east, west} {
		if busy = n.save(busy, "1"); busy.Region != "east" {
			t.Fatalf("a write through %s moved the session to %s before the deadline", n.name, busy.Region)
		}
	}
	east.do("PUT", "/v1/objects/a", "1", wire.HeaderSession, older.Token).want(t, 200, "")
	stream := must(plain.Do(east.request("GET", "/v1/watch?id=a&session="+older.Token, ""))) //nolint:bodyclose // The next line closes it.
	if stream.Body.Close(); stream.StatusCode != 200 {
		t.Fatalf("a session's stream got %d", stream.StatusCode)
	}
	west.wantRestored(older, "east", "1")
	east.on(short, "DELETE", "").want(t, 204, "")
	east.on(short, "GET", "").want(t, 307, "")
	west.on(short, "GET", "").want(t, 410, ended)
	riders.advance(2)

	// Once the command returns, east may be switched off.
	c.dnsctl("drain", "east", "--deadline", "0s", "--wait")
	east.on(busy, "GET", "").want(t, 307, "")
	riders.use(west)
	check(c.Kill("east"))
	for i, s := range idle {
		west.wantState(s, fmt.Sprint(i))
	}
	if moved := west.save(busy, "2"); moved.Region != "west" {
		t.Fatalf("after the deadline the session is in %s", moved.Region)
	}
	c.awaitStatus("east is down", func(s routing.Status) bool { return s.Row("east").State == routing.Down })
	west.wantState(busy, "2")
	west.wantState(idle[0], "0")
	riders.advance(12)
	riders.stop()
}

func TestSessionsDoNotForkInARegionThatWasCutOff(t *testing.T) {
	t.Parallel()
	c, _ := smallCluster(t, nil, "east", "west")
	east, west := c.east[0], c.west[0]
	c.settle()
	s, over, left := east.open("1"), east.open("1"), east.open("1")

	check(c.Cut("east"))
	c.awaitStatus("west admits writes", func(s routing.Status) bool { return s.Primary == "west" && s.Row("west").Writable })
	restored := west.save(west.wantRestored(s, "west", "1"), "2")
	west.on(west.wantRestored(over, "west", "1"), "DELETE", "").want(t, 204, "")
	for _, r := range []reply{east.on(s, "GET", ""), east.on(s, "PUT", `{"state":3}`), east.restore(s), east.do("POST", "/v1/sessions", `{"state":3}`)} {
		r.want(t, 503, "cut off")
	}

	// East has kept its leases and its bricks.
	check(c.Heal("east"))
	c.settle()
	await.That(t, "east serves", func() bool { return east.on(restored, "GET", "").status == 200 })
	east.awaitSessions(0)
	east.wantState(s, "2")
	east.on(over, "PUT", `{"state":3}`).want(t, 410, ended)
	east.on(left, "GET", "").want(t, 410, gone)
	await.That(t, "east has freed them", func() bool {
		return strings.Contains(east.do("GET", "/metrics", "").body, "\nroskva_session_bytes 0\n")
	})
}
