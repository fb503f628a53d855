package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

var (
	gone  = problem(http.StatusGone, wire.CodeSessionGone)
	ended = problem(http.StatusGone, wire.CodeSessionEnded)
)

func issue(region, token string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"id": "s", "region": %q, "token": %q, "sealed": "seal-%[2]s"}`, region, token)
	}
}

func holds(state string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"state": %s}`, state) }
}

// diary records requests, each as its host, method, path, session token and body.
type diary struct {
	mu    sync.Mutex // guards lines
	lines []string
}

func (d *diary) of(steps ...http.HandlerFunc) http.HandlerFunc {
	next := script(steps...)
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		d.mu.Lock()
		d.lines = append(d.lines, strings.Join(strings.Fields(fmt.Sprintln(r.Host, r.Method, r.URL.Path, r.Header.Get(wire.HeaderSession), string(body))), " "))
		d.mu.Unlock()
		next(w, r)
	}
}

func (d *diary) want(w *world, lines ...string) {
	w.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Equal(d.lines, lines) {
		w.Errorf("the requests were\n%s\nwant\n%s", strings.Join(d.lines, "\n"), strings.Join(lines, "\n"))
	}
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) imported(c *Client) *Session {
	s, err := c.ImportSession(Ticket{ID: "s", Region: "east", Token: "t1", Sealed: "seal-t1"})
	w.ok(err)
	return s
}

func TestASessionStaysWhereOtherRequestsAreSentAway(t *testing.T) {
	inWorld(t, func(w *world) {
		var d diary
		w.serve("east", d.of(issue("east", "t1"), redirectTo(new("http://west")), issue("east", "t2"), written))
		w.serve("west", d.of(written))
		c := w.client(Config{}, "east", "west")
		s, err := c.StartSession(w.Context(), 1, 1500*time.Millisecond)
		w.ok(err)
		put := func(c *Client) { _, err := c.Put(w.Context(), "x", nil); w.ok(err) }
		put(c)
		w.ok(s.Save(w.Context(), 2))
		put(s.Client())
		put(c)
		d.want(w, `east POST /v1/sessions {"state":1,"ttl_seconds":2}`, "east PUT /v1/objects/x", "west PUT /v1/objects/x",
			`east PUT /v1/session t1 {"state":2}`, "east PUT /v1/objects/x t2", "west PUT /v1/objects/x")
	})
}

func TestASessionIsRestoredWhenItsRegionIsSilent(t *testing.T) {
	inWorld(t, func(w *world) {
		var d diary
		w.serve("east", d.of(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		w.serve("west", d.of(gone, issue("west", "t2"), issue("west", "t3"), holds("7")))
		s, state := w.imported(w.client(Config{}, "east", "west")), 0
		w.ok(s.Save(w.Context(), 7))
		if w.ok(s.Read(w.Context(), &state)); state != 7 || s.Export() != (Ticket{ID: "s", Region: "west", Token: "t3", Sealed: "seal-t3"}) {
			w.Errorf("got %d and %+v", state, s.Export())
		}
		d.want(w, `east PUT /v1/session t1 {"state":7}`, `west PUT /v1/session t1 {"state":7}`,
			`west POST /v1/sessions/restore {"sealed":"seal-t1"}`, `west PUT /v1/session t2 {"state":7}`, "west GET /v1/session t3")
	})
}

func TestAGoneSessionIsRestoredInOrderToEndIt(t *testing.T) {
	inWorld(t, func(w *world) {
		var d diary
		w.serve("a", d.of(gone, issue("west", "t2"), busy(http.StatusNoContent, "")))
		s := w.imported(w.client(Config{}, "a"))
		w.ok(s.End(w.Context()))
		w.ok(s.End(w.Context()))
		next(w, s.Done())
		d.want(w, "a DELETE /v1/session t1", `a POST /v1/sessions/restore {"sealed":"seal-t1"}`, "a DELETE /v1/session t2")
	})
}

func TestWhatEndsASession(t *testing.T) {
	for name, c := range map[string]struct {
		node           http.HandlerFunc
		ended, unknown bool
	}{
		"it has ended":           {ended, true, false},
		"its seal says so":       {script(gone, ended), true, false},
		"a refusal":              {problem(413, wire.CodeLimitExceeded), false, false},
		"a proxy's 410":          {busy(410, ""), false, false},
		"lost replies":           {busy(504, ""), false, true},
		"no primary for restore": {script(gone, problem(503, wire.CodeNoPrimary)), false, false},
		"gone again and again":   {gone, false, false},
		"a reply with no token":  {holds("1"), false, false},
	} {
		inWorld(t, func(w *world) {
			w.serve("a", c.node)
			s := w.imported(w.client(Config{}, "a"))
			err := s.Save(w.Context(), 1)
			if err == nil || errors.Is(err, ErrSessionEnded) != c.ended || errors.Is(err, ErrOutcomeUnknown) != c.unknown || (s.Export().Token == "") != c.ended {
				w.Errorf("%s: got %v, and %+v", name, err, s.Export())
			}
		})
	}
}

func TestSavesTakeTurns(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			issue("east", r.Header.Get(wire.HeaderSession)+"+")(rw, r)
		})
		s := w.imported(w.client(Config{}, "a"))
		var saves sync.WaitGroup
		for range 3 {
			saves.Go(func() { _ = s.Save(w.Context(), 1) })
		}
		if saves.Wait(); s.Export().Token != "t1+++" {
			w.Errorf("got %+v", s.Export())
		}
	})
}

func TestASessionsWatcherCarriesItsLatestToken(t *testing.T) {
	inWorld(t, func(w *world) {
		peers := w.node("a", script(issue("east", "t2"), busy(http.StatusNoContent, "")))
		s := w.imported(w.client(Config{}, "a"))
		w.watch(s.Client(), WatcherConfig{})
		p := next(w, peers)
		tokens := []string{p.greet(nil).Session}
		w.ok(s.Save(w.Context(), 1))
		tokens = append(tokens, p.expect(wire.FrameSession).Session)
		w.ok(s.End(w.Context()))
		if tokens = append(tokens, p.expect(wire.FrameSession).Session); !slices.Equal(tokens, []string{"t1", "t2", ""}) {
			w.Errorf("got %q", tokens)
		}
	})
}

func TestARedirectToARegionOfTheServiceIsFollowed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("roskva.test", redirectTo(new("http://west.roskva.test")))
		w.serve("west.roskva.test", written)
		_, err := w.client(Config{}, "roskva.test").Put(w.Context(), "x", nil)
		w.ok(err)
	})
}

func TestARequestWaitsForAWatcherToLearnOfARegion(t *testing.T) {
	inWorld(t, func(w *world) {
		east := w.node("east", redirectTo(new("http://west")))
		w.node("west", written)
		c := w.client(Config{}, "east")
		w.watch(c, WatcherConfig{})
		done := make(chan error)
		go func() { _, err := c.Put(w.Context(), "x", nil); done <- err }()
		time.Sleep(time.Second)
		next(w, east).send(wire.Frame{Type: wire.FrameMove, URL: "http://west", AfterMS: new(int64(60_000))})
		w.ok(next(w, done))
	})
}
