package notifier_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket/wsjson"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/region/notifier"
)

var (
	west     = []string{"http://west.test"}
	draining = notifier.Move{To: west, Gradual: true, Sessions: true}
	drained  = notifier.Move{To: west, Gradual: true}
)

// sessionRig has the sessions "trip" and "cart" open, until end is called for one.
func sessionRig(t *testing.T) (r *rig, end func(token string)) {
	var ended sync.Map
	r = newRig(t, func(cfg *notifier.Config) {
		cfg.Holds = func(token string, who auth.Identity) bool {
			_, over := ended.Load(token)
			return (token == "trip" || token == "cart") && who.Subject() == "ann" && !over
		}
	})
	return r, func(token string) { ended.Store(token, nil) }
}

func helloIn(session string) string {
	return fmt.Sprintf(`{"type":"hello","auth":"key","session":%q}`, session)
}

func attach(session string) string { return fmt.Sprintf(`{"type":"session","session":%q}`, session) }

// served shows that the frames so far are handled, and that no move has come.
func (s socket) served() socket {
	s.r.t.Helper()
	s.say(`{"type":"ping"}`)
	s.expect(wire.FramePong)
	return s
}

func (r *rig) greet(frames ...string) socket {
	r.t.Helper()
	s := r.dial(frames...)
	s.expect(wire.FrameWelcome)
	return s.served()
}

func (s socket) expectMove(url string) {
	s.r.t.Helper()
	if f := s.expect(wire.FrameMove); f.URL != url {
		s.r.t.Fatalf("moved to %s, want %s", f.URL, url)
	}
	s.expectClose()
}

func TestASessionKeepsItsConnectionsWhileTheRegionDrains(t *testing.T) {
	r, end := sessionRig(t)
	trip, cart, detaching := r.greet(helloIn("trip")), r.greet(hello, attach("cart")), r.greet(helloIn("cart"))
	stream := r.stream(r.h1, "id=a&session=trip", "")
	stream.expect("changed", `"a"`)
	others := []socket{r.greet(hello), r.greet(helloIn("forged")), r.greet(helloIn("trip"), attach(""))}

	r.SetMove(draining)
	for _, s := range append(others, r.dial(hello), r.dial(helloIn("forged"))) {
		s.expectMove(west[0])
	}
	newcomer := r.greet(helloIn("trip"))
	detaching.served().say(attach(""))
	detaching.expectMove(west[0])
	trip.served()
	r.db.Write("a")
	stream.expect("changed", `"a"`)

	end("trip")
	trip.expectMove(west[0])
	newcomer.expectMove(west[0])
	stream.expect("move", west[0])
	cart.served()

	r.SetMove(drained)
	cart.expectMove(west[0])
	r.dial(helloIn("cart")).expectMove(west[0])
}

func TestWithoutHoldsNoSessionStays(t *testing.T) {
	r := newRig(t)
	s := r.greet(helloIn("trip"))
	r.SetMove(draining)
	s.expectMove(west[0])
}

func TestANodeThatStopsKeepsSessionsInTheRegion(t *testing.T) {
	r, _ := sessionRig(t)
	trip, other := r.greet(helloIn("trip")), r.greet(hello)
	r.SetMove(notifier.Move{To: west, Gradual: true, Sessions: true, Siblings: []string{"http://east-2.test"}})
	trip.expectMove("http://east-2.test")
	other.expectMove(west[0])
}

func TestOnlyAStreamOfAnOpenSessionIsKept(t *testing.T) {
	r, _ := sessionRig(t)
	keeps := func(query, header string) bool {
		req := httptest.NewRequest(http.MethodGet, "/v1/watch?id=a&"+query, nil)
		req.Header.Set(wire.HeaderSession, header)
		return r.Keeps(req)
	}
	r.SetMove(draining)
	if !keeps("access_token=key&session=trip", "") || !keeps("access_token=key", "trip") {
		t.Error("a stream of an open session is not kept")
	}
	if keeps("access_token=key", "") || keeps("access_token=key", "forged") || keeps("access_token=wrong", "trip") {
		t.Error("a stream with no session, or no credential, is kept")
	}
	if r.SetMove(drained); keeps("access_token=key", "trip") {
		t.Error("a drained region keeps a stream")
	}
}

func TestAnOverlongTokenIsRefusedAndNotQuoted(t *testing.T) {
	r, long := newRig(t), strings.Repeat("x", 5000)
	open, first := r.greet(hello), r.dial(helloIn(long))
	open.say(attach(long))
	for _, s := range []socket{open, first} {
		if f := s.expect(wire.FrameError); f.Code != wire.CodeLimitExceeded || strings.Contains(f.Detail, "xx") {
			t.Errorf("%+v", f)
		}
	}
	open.served()
	first.expectClose()
	if problem := r.refusal("id=a&session=" + long); problem.Code != wire.CodeLimitExceeded {
		t.Errorf("%+v", problem)
	}
}

// crowd opens connections on a node that moves one a second.
func crowd(t *testing.T, count int) (r *rig, sockets []socket) {
	r = newRig(t, func(cfg *notifier.Config) { cfg.MoveRate = 1 })
	for range count {
		sockets = append(sockets, r.watch("a"))
	}
	return r, sockets
}

// hearing writes an object, and returns the connections that are told of it rather than moved.
func (r *rig) hearing(sockets []socket) (stayed []socket) {
	r.t.Helper()
	r.db.Write("a")
	for _, s := range sockets {
		var f wire.Frame
		if err := wsjson.Read(r.ctx, s.Conn, &f); err != nil {
			r.t.Fatal(err)
		}
		if f.Type == wire.FrameNotify {
			stayed = append(stayed, s)
		}
	}
	return stayed
}

func TestConnectionsAreServedUntilTheirTurnWhichARestoreCancels(t *testing.T) {
	r, sockets := crowd(t, 200)
	deadline := time.Now().Add(3 * time.Second)
	r.SetMove(notifier.Move{To: west, Gradual: true, By: deadline})
	r.dial(hello).expectMove(west[0])
	if sockets = r.hearing(sockets); len(sockets) == 0 {
		t.Fatal("all were moved at once")
	}
	r.SetMove(notifier.Move{})
	sockets = r.hearing(sockets) // Some may have had their turn just before.
	time.Sleep(time.Until(deadline))
	if stayed := r.hearing(sockets); len(stayed) != len(sockets) || len(stayed) == 0 {
		t.Fatalf("%d of %d stayed after the restore", len(stayed), len(sockets))
	}
}

func TestNoTurnIsPastTheDeadline(t *testing.T) {
	r, sockets := crowd(t, 100) // At their rate they would outlast the test's timeout.
	r.SetMove(notifier.Move{To: west, Gradual: true, By: time.Now().Add(100 * time.Millisecond)})
	afters := map[int64]bool{}
	for _, s := range sockets {
		afters[*s.expect(wire.FrameMove).AfterMS] = true
	}
	if len(afters) < 10 {
		t.Errorf("after_ms does not make up for the short time: %v", afters)
	}
}
