package client

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

func TestASilentNodeIsLeftWithinTwoHeartbeats(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.node("a", nil), w.node("b", nil)
		watcher, _ := w.watch(w.client(Config{}, "a", "b"), WatcherConfig{})
		p := next(w, a)
		p.greet(nil)
		for range 3 {
			p.expect(wire.FramePing)
			p.send(wire.Frame{Type: wire.FramePong})
		}
		if status := watcher.Status(); status.State != Live || status.Region != "east" {
			w.Fatalf("with pongs: %+v", status)
		}
		time.Sleep(2 * heartbeat)
		synctest.Wait()
		if status := watcher.Status(); status.State != Connecting || status.Err == nil {
			w.Fatalf("after two silent heartbeats: %+v", status)
		}
		if hello := next(w, b).expect(wire.FrameHello); hello.Client != "c" {
			w.Errorf("got %+v", hello)
		}
	})
}

func TestBackoffHasJitterFromTheFirstRetryAndResetsOnlyAfterAStableConnection(t *testing.T) {
	inWorld(t, func(w *world) {
		const clients = 1000
		peers := w.node("a", nil)
		for range clients {
			w.watch(w.client(Config{}, "a"), WatcherConfig{})
		}
		synctest.Wait()
		// Each peer is welcomed as it comes. When all have come and lasted, they are dropped at one stroke.
		var connected []peer
		restart := func(lasted time.Duration) (pauses []time.Duration) {
			time.Sleep(lasted)
			dropped, before := time.Now(), len(w.dialled("a"))
			for _, p := range connected {
				p.hangUp()
			}
			for connected = nil; len(connected) < clients; {
				connected = append(connected, next(w, peers))
				connected[len(connected)-1].greet(nil)
			}
			for _, at := range w.dialled("a")[before:] {
				pauses = append(pauses, at.Sub(dropped))
			}
			return pauses
		}
		restart(0)

		first := restart(0)
		var tenths [10]int
		for _, pause := range first {
			tenths[min(pause*10/(2*firstReconnectPause), 9)]++
		}
		if slices.Max(tenths[:]) > clients/5 {
			w.Errorf("the first retries bunch: %v", tenths)
		}
		restart(0)
		if third := restart(0); third[clients/2] < 2*first[clients/2] {
			w.Errorf("after brief connections the median pause is %v; at first it was %v", third[clients/2], first[clients/2])
		}
		if after := restart(stableAfter); slices.Max(after) > 2*firstReconnectPause+time.Millisecond {
			w.Errorf("after a stable connection a pause was %v", slices.Max(after))
		}
	})
}

func TestOtherRegionsAreLearntFromWelcomeAndMove(t *testing.T) {
	inWorld(t, func(w *world) {
		east, west, north := w.node("east", nil), w.node("west", nil), w.node("north", nil)
		w.watch(w.client(Config{}, "east"), WatcherConfig{})
		p := next(w, east)
		p.greet(map[string]string{"east": "http://east", "west": "http://west"})
		p.hangUp()
		next(w, east).hangUp() // Only this region can resume the client, so it gets a second try.

		p = next(w, west)
		p.expect(wire.FrameHello)
		told := time.Now()
		p.send(wire.Frame{Type: wire.FrameMove, URL: "http://north", AfterMS: new(int64(30_000))})
		if hello := next(w, north).expect(wire.FrameHello); hello.Client != "c" || hello.Auth != "key" || time.Since(told) < 30*time.Second {
			w.Errorf("after %v came %+v", time.Since(told), hello)
		}
	})
}

func TestAWatcherFollowsARedirectOnlyToAKnownNode(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", redirectTo(new("http://stranger")))
		w.serve("b", redirectTo(new("http://d")))
		d := w.node("d", nil)
		w.watch(w.client(Config{}, "a", "b", "c", "d"), WatcherConfig{})
		if next(w, d); len(w.dialled("stranger"))+len(w.dialled("c")) > 0 {
			w.Errorf("the dials were %v", w.dials)
		}
	})
}

func TestAWatcherObeysRetryAfter(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", busy(http.StatusServiceUnavailable, "60"))
		w.watch(w.client(Config{}, "a"), WatcherConfig{})
		time.Sleep(90 * time.Second)
		if dials := w.dialled("a"); len(dials) != 2 || dials[1].Sub(dials[0]) < time.Minute {
			w.Errorf("the dials were at %v", dials)
		}
	})
}

func TestAStaleNodeIsLeftOnlyIfItStaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.node("a", nil), w.node("b", nil)
		statuses := make(chan Status, 16)
		w.watch(w.client(Config{}, "a", "b"), WatcherConfig{OnStatus: func(s Status) { statuses <- s }})
		p := next(w, a)
		p.greet(nil)
		for _, stale := range []bool{true, false, true} {
			p.send(wire.Frame{Type: wire.FrameStale, Stale: &stale})
			time.Sleep(firstPatience / 2)
		}
		next(w, b).greet(nil)
		var states []State
		for len(statuses) > 0 {
			states = append(states, (<-statuses).State)
		}
		if want := []State{Connecting, Live, Stale, Live, Stale, Connecting, Live}; !slices.Equal(states, want) || time.Since(w.dialled("a")[0]) > 2*heartbeat {
			w.Errorf("the states were %v, want %v", states, want)
		}
	})
}

func TestAWatcherResolvesTheNameAfresh(t *testing.T) {
	inWorld(t, func(w *world) {
		w.node("a", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, "{}") })
		c := w.client(Config{}, "a")
		if _, err := c.Put(w.Context(), "x", nil); err != nil { // It leaves a pooled connection to the old address.
			w.Fatal(err)
		}
		moved := w.node("a", nil)
		began := time.Now()
		w.watch(c, WatcherConfig{})
		if next(w, moved); time.Since(began) > 0 {
			w.Error("the watcher went to the old address first")
		}
	})
}
