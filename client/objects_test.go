package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

func serve(t *testing.T, h http.HandlerFunc) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

func newClient(t *testing.T, cfg Config) *Client {
	t.Helper()
	cfg.Key = "key"
	c, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func redirectTo(base *string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, *base+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}
}

func TestNewRefusesWhatCannotWork(t *testing.T) {
	for _, cfg := range []Config{
		{Key: "k"}, {URLs: []string{"http://a"}}, {URLs: []string{"a:7400"}, Key: "k"}, {URLs: []string{"http://a"}, Key: "a\nb"},
	} {
		if _, err := New(cfg); err == nil {
			t.Errorf("%+v was accepted", cfg)
		}
	}
}

func TestIDsArriveExactly(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /v1/objects/{id...}", func(w http.ResponseWriter, r *http.Request) {
		wire.WriteJSON(w, 200, Written{ID: r.PathValue("id")})
	})
	c := newClient(t, Config{URLs: []string{serve(t, mux.ServeHTTP) + "/"}})
	for _, id := range []string{".", "..", "a/../b", "/a//b/", "a b+c?d#e", "100%2F", "Röskva"} {
		if got, err := c.Put(t.Context(), id, nil); err != nil || got.ID != id {
			t.Errorf("%q arrived as %q, %v", id, got.ID, err)
		}
	}
	for _, id := range []string{"", "\xff"} {
		if _, err := c.Publish(t.Context(), []string{id}); err == nil || !strings.Contains(err.Error(), wire.CodeBadID) {
			t.Errorf("%q: got %v", id, err)
		}
	}
}

func TestRequests(t *testing.T) {
	seen := make(chan string, 1)
	c := newClient(t, Config{URLs: []string{serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("If-Match"), r.Header.Get("If-None-Match"), string(body))
		w.Header().Set("ETag", `"5"`)
		fmt.Fprint(w, `{"version": 5, "versions": {"a": 5}, "objects": [{"id": "a", "version": 5}]}`)
	})}})
	check := func(want string, version int64, err error) {
		t.Helper()
		if got := <-seen; got != want || version != 5 || err != nil {
			t.Errorf("sent %s, want %s; got version %d, %v", got, want, version, err)
		}
	}
	written, err := c.Put(t.Context(), "a", []byte("x"), IfAbsent())
	check("PUT /v1/objects/a *x", written.Version, err)
	written, err = c.Delete(t.Context(), "a", IfMatch(4))
	check(`DELETE /v1/objects/a "4"`, written.Version, err)
	object, err := c.Get(t.Context(), "a", MinVersion(4))
	check("GET /v1/objects/a?min_version=4 ", object.Version, err)
	published, err := c.Publish(t.Context(), []string{"a", "b"})
	check(`POST /v1/publish {"ids":["a","b"]}`, published.Versions["a"], err)
	page, err := c.List(t.Context(), "a&", ListOptions{After: "a/1", Limit: 2})
	check("GET /v1/objects?after=a%2F1&limit=2&prefix=a%26 ", page.Objects[0].Version, err)
}

func TestReplies(t *testing.T) {
	c := newClient(t, Config{URLs: []string{serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `W/"7"`)
		switch strings.TrimPrefix(r.URL.Path, "/v1/objects/") {
		case "published":
			w.WriteHeader(http.StatusNoContent)
		case "gone":
			w.Header().Set(wire.HeaderStale, "12")
			wire.Problemf(404, wire.CodeNotFound, "gone").Write(w)
		case "/v1/objects":
			w.Header().Set(wire.HeaderStale, "3")
			wire.WriteJSON(w, http.StatusOK, wire.Page{})
		case "changed":
			wire.Problemf(412, wire.CodePreconditionFailed, "changed").Write(w)
		case "proxy":
			http.NotFound(w, r)
		}
	})}})
	for id, hasValue := range map[string]bool{"empty": true, "published": false} {
		if got, err := c.Get(t.Context(), id); err != nil || got.HasValue != hasValue || got.Version != 7 || got.Stale {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if got, err := c.Get(t.Context(), "gone"); !errors.Is(err, ErrNotFound) || !got.Stale || got.StaleFor != 12*time.Second {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := c.List(t.Context(), "a", ListOptions{}); err != nil || !got.Stale || got.StaleFor != 3*time.Second {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := c.Get(t.Context(), "proxy"); err == nil || errors.Is(err, ErrNotFound) {
		t.Errorf("a proxy's 404 gave %v", err)
	}
	_, err := c.Put(t.Context(), "changed", nil, IfMatch(1))
	if problem, ok := errors.AsType[*Problem](err); !ok || problem.Detail != "changed" || !errors.Is(err, ErrPreconditionFailed) {
		t.Errorf("got %v", err)
	}
}

func TestAWriteGoesOnWithOneKeyUntilANodeServesIt(t *testing.T) {
	seen := make(chan string, 16)
	node := func(then http.HandlerFunc) string {
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			seen <- fmt.Sprint(wire.Bearer(r), " ", string(body), " ", r.Header.Get(wire.HeaderIdempotencyKey))
			then(w, r)
		})
	}
	status := func(code int) string {
		return node(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
	}
	good := node(func(w http.ResponseWriter, _ *http.Request) { wire.WriteJSON(w, 200, Written{Version: 1}) })
	c := newClient(t, Config{URLs: []string{
		node(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		status(502), status(503), status(504), node(redirectTo(&good)), status(500), good,
	}})
	if _, err := c.Put(t.Context(), "a", []byte("value")); err != nil || len(seen) != 6 {
		t.Fatalf("%d tries: %v", len(seen), err)
	}
	first := <-seen
	for len(seen) > 0 {
		if got := <-seen; got != first || !strings.HasPrefix(got, "key value ") {
			t.Errorf("sent %q after %q", got, first)
		}
	}
	if _, err := c.Put(t.Context(), "a", []byte("value")); err != nil || len(seen) != 1 || <-seen == first {
		t.Errorf("the next write did not go straight to the good node with a key of its own: %v", err)
	}
}

func TestAHangingNodeIsLeft(t *testing.T) {
	hanging := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	good := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("ETag", `"1"`) })
	if _, err := newClient(t, Config{URLs: []string{hanging, good}, AttemptTimeout: 200 * time.Millisecond}).Get(t.Context(), "a"); err != nil {
		t.Error(err)
	}
}

func TestTheKeyFollowsNoRedirectToAnUnknownURL(t *testing.T) {
	stranger := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	_, err := newClient(t, Config{URLs: []string{serve(t, redirectTo(&stranger))}}).Put(t.Context(), "a", nil)
	if err == nil || !strings.Contains(err.Error(), stranger) {
		t.Errorf("got %v", err)
	}
}

func TestRegionsThatRedirectToEachOtherEndInAnError(t *testing.T) {
	var east, west string
	east, west = serve(t, redirectTo(&west)), serve(t, redirectTo(&east))
	_, err := newClient(t, Config{URLs: []string{east, west}, RetryFor: time.Millisecond}).Get(t.Context(), "a")
	if err == nil || !strings.Contains(err.Error(), "redirects to") {
		t.Errorf("got %v", err)
	}
}

func TestTheContextEndsRetries(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	busy := serve(t, func(w http.ResponseWriter, _ *http.Request) { cancel(); w.WriteHeader(503) })
	if _, err := newClient(t, Config{URLs: []string{busy}, RetryFor: time.Hour}).Get(ctx, "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
