package client

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

func drain[T any](from chan T) (values []T) {
	for synctest.Wait(); len(from) > 0; {
		values = append(values, <-from)
	}
	return values
}

func TestEachDifferenceIsSignalled(t *testing.T) {
	inWorld(t, func(w *world) {
		peers, refusals := w.node("a", nil), make(chan Refusal, 4)
		watcher, signals := w.watch(w.client(Config{}, "a"), WatcherConfig{OnRefused: func(r Refusal) { refusals <- r }}, "x", "\xff")
		watcher.WatchFrom(map[string]int64{"y": -1})
		p := next(w, peers)
		p.greet(nil)
		p.confirm()
		for _, version := range []int64{0, 5, 5, 3} {
			p.changed("x", version)
		}
		p.send(wire.Frame{Type: "from-a-later-version"})
		p.send(wire.Frame{Type: wire.FrameNotify, Unknown: []string{"other", "x"}})
		p.changed("x", 3)
		if got, want := drain(signals), []Signal{{"x", 0, false}, {"x", 5, false}, {"x", 3, false}, {"x", 0, true}, {"x", 3, false}}; !slices.Equal(got, want) {
			w.Errorf("got %v, want %v", got, want)
		}
		if got := drain(refusals); !slices.Equal(got, []Refusal{{"\xff", "bad_id"}, {"y", "bad_request"}}) || !slices.Equal(watcher.IDs(), []string{"x"}) {
			w.Errorf("refused %v, and watches %v", got, watcher.IDs())
		}
	})
}

func TestASlowCallbackHoldsUpNoHeartbeatAndGetsTheLatest(t *testing.T) {
	inWorld(t, func(w *world) {
		peers, signals := w.node("a", nil), make(chan Signal)
		w.watch(w.client(Config{}, "a"), WatcherConfig{OnSignal: func(s Signal) { signals <- s }}, "x")
		p := next(w, peers)
		p.greet(nil)
		p.confirm()
		for version := range int64(10) {
			p.changed("x", version)
			p.expect(wire.FramePing)
		}
		if first, second := next(w, signals), next(w, signals); first.Version != 0 || second.Version != 9 {
			w.Errorf("got %v and %v", first, second)
		}
	})
}

func TestOwnWritesAreHeardOnlyOnRequest(t *testing.T) {
	for hear, want := range map[bool]int{false: 0, true: 1} {
		inWorld(t, func(w *world) {
			peers := w.node("a", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, `{"version": 7}`) })
			c := w.client(Config{}, "a")
			_, signals := w.watch(c, WatcherConfig{HearOwnWrites: hear}, "x")
			p := next(w, peers)
			p.greet(nil)
			p.confirm()
			if _, err := c.Put(w.Context(), "x", nil); err != nil {
				w.Fatal(err)
			}
			if p.changed("x", 7); len(signals) != want {
				w.Errorf("with HearOwnWrites %v there were %d signals", hear, len(signals))
			}
		})
	}
}

func TestFramesShrinkForAServerWithLowerLimits(t *testing.T) {
	inWorld(t, func(w *world) {
		var ids []string
		for i := range 600 {
			ids = append(ids, fmt.Sprint(i))
		}
		peers := w.node("a", nil)
		w.watch(w.client(Config{}, "a"), WatcherConfig{}, ids...)
		p := next(w, peers)
		p.greet(nil)
		p.expect(wire.FrameRegister)
		p.send(wire.Frame{Type: wire.FrameError, Code: wire.CodeLimitExceeded})
		p = next(w, peers)
		p.greet(nil)
		if a, b := p.confirm(), p.confirm(); len(a.Objects) != 500 || len(b.Objects) != 100 {
			w.Errorf("the frames had %d and %d ids", len(a.Objects), len(b.Objects))
		}
	})
}

func TestARefusedKeyEndsTheWatcher(t *testing.T) {
	inWorld(t, func(w *world) {
		peers := w.node("a", nil)
		watcher, _ := w.watch(w.client(Config{}, "a"), WatcherConfig{})
		next(w, peers).send(wire.Frame{Type: wire.FrameError, Code: wire.CodeUnauthorized})
		next(w, watcher.Done())
		if problem, ok := errors.AsType[*Problem](watcher.Close()); !ok || problem.Status != 401 || watcher.Status().State != Closed {
			w.Errorf("got %v, in %+v", problem, watcher.Status())
		}
	})
}

func jwt(life time.Duration) string {
	return "h." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(life).Unix())) + ".s"
}

func TestATokenIsRenewedInTimeThoughTheFirstTryFails(t *testing.T) {
	inWorld(t, func(w *world) {
		const life = 16 * time.Second
		var asked atomic.Int32
		peers, began := w.node("a", nil), time.Now()
		w.watch(w.client(Config{Token: func(context.Context) (string, error) {
			if asked.Add(1) == 2 {
				return "", errors.New("the login service is down")
			}
			return jwt(life), nil
		}}, "a"), WatcherConfig{})
		p := next(w, peers)
		hello := p.greet(nil)
		if auth := p.expect(wire.FrameAuth); auth.Auth == hello.Auth || time.Since(began) >= life || asked.Load() != 3 {
			w.Errorf("after %v and %d questions came %+v", time.Since(began), asked.Load(), auth)
		}
	})
}

func TestATokenThatTheLocalClockCallsExpiredIsLeftToTheServer(t *testing.T) {
	inWorld(t, func(w *world) {
		var asked atomic.Int32
		peers := w.node("a", nil)
		w.watch(w.client(Config{Token: func(context.Context) (string, error) { asked.Add(1); return jwt(-time.Hour), nil }}, "a"), WatcherConfig{})
		p := next(w, peers)
		p.greet(nil)
		if p.expect(wire.FramePing); asked.Load() != 1 {
			w.Errorf("asked %d times", asked.Load())
		}
		p.send(wire.Frame{Type: wire.FrameError, Code: wire.CodeUnauthorized})
		if next(w, peers); asked.Load() != 2 {
			w.Errorf("asked %d times after a refusal", asked.Load())
		}
	})
}
