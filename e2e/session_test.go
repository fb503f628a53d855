package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/wire"
)

const (
	gone  = `"code":"session_gone"`
	ended = `"code":"session_ended"`
)

func (r reply) session() (s wire.Session) {
	check(json.Unmarshal([]byte(r.body), &s))
	return s
}

func (n node) open(state string) wire.Session {
	n.t.Helper()
	return n.do("POST", "/v1/sessions", `{"state":`+state+`,"ttl_seconds":600}`).want(n.t, 201, "").session()
}

func (n node) on(s wire.Session, method, body string) reply {
	return n.do(method, "/v1/session", body, wire.HeaderSession, s.Token)
}

func (n node) save(s wire.Session, state string) wire.Session {
	n.t.Helper()
	return n.on(s, "PUT", `{"state":`+state+`}`).want(n.t, 200, "").session()
}

func (n node) wantState(s wire.Session, state string) {
	n.t.Helper()
	n.on(s, "GET", "").want(n.t, 200, `{"state":`+state+"}")
}

func (n node) restore(s wire.Session) reply {
	return n.do("POST", "/v1/sessions/restore", `{"sealed":"`+s.Sealed+`"}`)
}

// wantRestored restores a session, which must then be in region with that state.
func (n node) wantRestored(s wire.Session, region, state string) wire.Session {
	n.t.Helper()
	restored := n.restore(s).want(n.t, 201, "").session()
	if restored.ID != s.ID || restored.Region != region || string(restored.State) != state {
		n.t.Fatalf("%s was restored as %s in %s with %s, want it in %s with %s", s.ID, restored.ID, restored.Region, restored.State, region, state)
	}
	return restored
}

// following is do for a client that follows one redirect.
func (n node) following(method, path, body string, header ...string) reply {
	r := n.do(method, path, body, header...)
	if r.status == 307 {
		n.url = ""
		return n.do(method, r.header.Get("Location"), body, header...)
	}
	return r
}

func (n node) awaitSessions(count int) {
	n.t.Helper()
	await.That(n.t, fmt.Sprintf("%s counts %d sessions", n.name, count), func() bool {
		return strings.Contains(n.do("GET", "/metrics", "").body, fmt.Sprintf("\nroskva_sessions %d\n", count))
	})
}

// riders each count up in a session, and read back each step through another node. They only ever send a token, and
// never repeat a request. After some steps each ends its session, and opens another.
type riders struct {
	t        *testing.T
	steps    []atomic.Int64
	stopping atomic.Bool
	running  sync.WaitGroup
	// using is held for each step, so that a node is taken away only between steps.
	using sync.RWMutex
	nodes []node
}

func startRiders(t *testing.T, count int, nodes []node) *riders {
	rs := &riders{t: t, steps: make([]atomic.Int64, count), nodes: nodes}
	for i := range count {
		rs.running.Go(func() {
			var s wire.Session
			for step := 0; !rs.stopping.Load(); step++ {
				if err := rs.step(&s, i, step); err != nil {
					t.Errorf("rider %d, step %d, session %s in %s: %v", i, step, s.ID, s.Region, err)
					return
				}
				rs.steps[i].Add(1)
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	t.Cleanup(rs.stop)
	return rs
}

func (rs *riders) step(s *wire.Session, rider, step int) error {
	rs.using.RLock()
	defer rs.using.RUnlock()
	turn, state := rider+step, fmt.Sprintf(`{"state":[%d,%d]}`, rider, step)
	do := func(method, path, body string, status int) (reply, error) {
		turn++
		n := rs.nodes[turn%len(rs.nodes)]
		r := n.following(method, path, body, wire.HeaderSession, s.Token)
		if r.status != status || method == "GET" && strings.TrimSpace(r.body) != state {
			return r, fmt.Errorf("%s %s on %s got %d %s", method, path, n.name, r.status, r.body)
		}
		return r, nil
	}
	method, path, status := "PUT", "/v1/session", 200
	if step%(10+10*rider) == 0 {
		if step > 0 {
			if _, err := do("DELETE", path, "", 204); err != nil {
				return err
			}
		}
		method, path, status = "POST", "/v1/sessions", 201
	}
	r, err := do(method, path, state, status)
	if err == nil {
		*s = r.session()
		_, err = do("GET", "/v1/session", "", 200)
	}
	return err
}

func (rs *riders) use(nodes ...node) {
	rs.using.Lock()
	defer rs.using.Unlock()
	rs.nodes = nodes
}

// advance waits until each rider has made some more steps.
func (rs *riders) advance(steps int64) {
	rs.t.Helper()
	goals := make([]int64, len(rs.steps))
	for i := range goals {
		goals[i] = rs.steps[i].Load() + steps
	}
	for i, goal := range goals {
		await.That(rs.t, "the riders go on", func() bool { return rs.t.Failed() || rs.steps[i].Load() >= goal })
	}
	if rs.t.Failed() {
		rs.stop()
		rs.t.FailNow()
	}
}

func (rs *riders) stop() {
	rs.stopping.Store(true)
	rs.running.Wait()
}
