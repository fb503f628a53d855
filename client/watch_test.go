package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/roskva/roskva/internal/wire"
)

// peer is the node's end of a connection.
type peer struct {
	t      *testing.T
	socket *websocket.Conn
}

func (p peer) expect(kind string) (frame wire.Frame) {
	if err := wsjson.Read(p.t.Context(), p.socket, &frame); err != nil || frame.Type != kind {
		p.t.Errorf("want %s, got %+v, %v", kind, frame, err)
	}
	return frame
}

func (p peer) send(frame wire.Frame) { _ = wsjson.Write(p.t.Context(), p.socket, frame) }

// greet takes the hello, and returns the first register frame.
func (p peer) greet(heartbeatMS int64) wire.Frame {
	if hello := p.expect(wire.FrameHello); hello.Auth != "key" {
		p.t.Errorf("got %+v", hello)
	}
	p.send(wire.Frame{Type: wire.FrameWelcome, Client: "c", HeartbeatMS: heartbeatMS})
	return p.expect(wire.FrameRegister)
}

func (p peer) changed(version int64) {
	p.send(wire.Frame{Type: wire.FrameNotify, Changed: map[string]int64{"a": version}})
}

// node runs script on each connection, and then stays silent until the client leaves.
func node(t *testing.T, script func(peer)) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		socket.SetReadLimit(-1)
		script(peer{t, socket})
		for err == nil {
			_, _, err = socket.Read(t.Context())
		}
	})
}

// collect watches until want has come.
func collect(t *testing.T, cfg Config, ids []string, want ...Signal) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []Signal
	err := newClient(t, cfg).Watch(ctx, ids, func(s Signal) {
		if got = append(got, s); len(got) == len(want) {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestWatchSignalsEachDifference(t *testing.T) {
	url := node(t, func(p peer) {
		if held, ok := p.greet(60_000).Objects["a"]; !ok || held != nil {
			t.Error("the first registration holds a version")
		}
		for _, version := range []int64{0, 5, 5, 3} {
			p.changed(version)
		}
		p.send(wire.Frame{Type: "from-a-later-version"})
		p.send(wire.Frame{Type: wire.FrameNotify, Unknown: []string{"other", "a"}})
		p.changed(3)
	})
	collect(t, Config{URLs: []string{url}}, []string{"a"},
		Signal{"a", 0, false}, Signal{"a", 5, false}, Signal{"a", 3, false}, Signal{"a", 0, true}, Signal{"a", 3, false})
}

func TestWatchGoesOnElsewhereWithTheVersionsHeld(t *testing.T) {
	for name, fail := range map[string]func(p peer, other string){
		"closed":      func(p peer, _ string) { _ = p.socket.CloseNow() },
		"silent":      func(p peer, _ string) { p.send(wire.Frame{Type: wire.FrameWelcome, HeartbeatMS: 20}) },
		"stale":       func(p peer, _ string) { p.send(wire.Frame{Type: wire.FrameStale, Stale: new(true)}) },
		"unavailable": func(p peer, _ string) { p.send(wire.Frame{Type: wire.FrameError, Code: wire.CodeUnavailable}) },
		"moved": func(p peer, other string) {
			p.send(wire.Frame{Type: wire.FrameMove, URL: other, AfterMS: new(int64(1))})
		},
	} {
		t.Run(name, func(t *testing.T) {
			second := node(t, func(p peer) {
				if got := p.greet(60_000); !got.Replace || got.Objects["a"] == nil || *got.Objects["a"] != 1 {
					t.Errorf("got %+v", got)
				}
				p.changed(2)
			})
			first := node(t, func(p peer) {
				p.greet(60_000)
				p.changed(1)
				fail(p, second)
			})
			urls := []string{first, second}
			if name == "moved" {
				urls = slices.Insert(urls, 1, serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the move's URL was not used") }))
			}
			var states []error
			collect(t, Config{URLs: urls, OnWatchState: func(err error) { states = append(states, err) }},
				[]string{"a"}, Signal{ID: "a", Version: 1}, Signal{ID: "a", Version: 2})
			if n := len(states); n < 3 || states[n-2] == nil || states[n-1] != nil {
				t.Errorf("the states were %v", states)
			}
		})
	}
}

func TestWatchFollowsARedirect(t *testing.T) {
	good := node(t, func(p peer) { p.greet(60_000); p.changed(1) })
	skipped := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect's URL was not used") })
	collect(t, Config{URLs: []string{serve(t, redirectTo(&good)), skipped, good}}, []string{"a"}, Signal{ID: "a", Version: 1})
}

func TestWatchPingsItsDigestAndResendsInParts(t *testing.T) {
	ids, digest := []string{"a", "a"}, wire.Digest(0).Toggle("a")
	for i := range idsPerFrame {
		ids, digest = append(ids, fmt.Sprint(i)), digest.Toggle(fmt.Sprint(i))
	}
	url := node(t, func(p peer) {
		p.greet(1500)
		p.expect(wire.FrameRegister)
		if got := p.expect(wire.FramePing).Digest; got != digest.String() {
			t.Errorf("the digest is %s, want %s", got, digest)
		}
		p.send(wire.Frame{Type: wire.FrameResend})
		if a, b := p.expect(wire.FrameRegister), p.expect(wire.FrameRegister); !a.Replace || b.Replace || len(a.Objects)+len(b.Objects) != idsPerFrame+1 {
			t.Errorf("resent %d and %d ids, with replace %v and %v", len(a.Objects), len(b.Objects), a.Replace, b.Replace)
		}
		p.changed(1)
	})
	collect(t, Config{URLs: []string{url}}, ids, Signal{ID: "a", Version: 1})
}

func TestWatchReturnsARefusal(t *testing.T) {
	for want, script := range map[string]func(peer){
		"wrong key (401 unauthorized)": func(p peer) {
			p.expect(wire.FrameHello)
			p.send(wire.Frame{Type: wire.FrameError, Code: wire.CodeUnauthorized, Detail: "wrong key"})
			_ = p.socket.CloseNow()
		},
		`"a" (403 forbidden)`: func(p peer) {
			p.greet(60_000)
			p.send(wire.Frame{Type: wire.FrameRegistered, Refused: map[string]string{"a": wire.CodeForbidden}})
		},
	} {
		err := newClient(t, Config{URLs: []string{node(t, script)}}).Watch(t.Context(), []string{"a"}, func(s Signal) { t.Errorf("got %v", s) })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
