package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

func busy(status int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}
}

func problem(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { wire.Problemf(status, code, "no").Write(w) }
}

func written(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"version": 1}`) }

// script answers requests in turn, and all further ones as the last.
func script(steps ...http.HandlerFunc) http.HandlerFunc {
	var n atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) { steps[min(int(n.Add(1)), len(steps))-1](w, r) }
}

func TestRetryAfterIsObeyed(t *testing.T) {
	for name, c := range map[string]struct {
		first       http.HandlerFunc
		hosts       []string
		least, most time.Duration
		fails       bool
	}{
		"seconds":                   {busy(503, "7"), []string{"a"}, 7 * time.Second, 8 * time.Second, false},
		"a date":                    {busy(503, "Sat, 01 Jan 2000 00:00:09 GMT"), []string{"a"}, 9 * time.Second, 10 * time.Second, false},
		"a 503 binds only its node": {busy(503, "7"), []string{"a", "b"}, 0, time.Second, false},
		"a 429 binds all":           {busy(429, "7"), []string{"a", "b"}, 7 * time.Second, 8 * time.Second, false},
		"longer than RetryFor":      {busy(429, "60"), []string{"a", "b"}, 0, 0, true},
	} {
		inWorld(t, func(w *world) {
			w.serve("a", script(c.first, written))
			w.serve("b", written)
			began := time.Now()
			_, err := w.client(Config{}, c.hosts...).Put(w.Context(), "x", nil)
			if took := time.Since(began); (err != nil) != c.fails || took < c.least || took > c.most {
				w.Errorf("%s: after %v: %v", name, took, err)
			}
		})
	}
}

func TestANodeThatKeepsFailingIsSparedForAWhile(t *testing.T) {
	inWorld(t, func(w *world) {
		var tries atomic.Int32
		w.serve("failing", func(rw http.ResponseWriter, _ *http.Request) { tries.Add(1); rw.WriteHeader(502) })
		w.serve("waiting", func(rw http.ResponseWriter, _ *http.Request) {
			wire.WriteJSON(rw, 503, wire.Problemf(503, wire.CodeNoPrimary, "no"))
		})
		c := w.client(Config{RetryFor: time.Minute}, "failing", "waiting")
		var requests sync.WaitGroup
		for range 20 {
			requests.Go(func() { _, _ = c.Put(w.Context(), "x", nil) })
			time.Sleep(time.Millisecond)
		}
		time.Sleep(4 * time.Second)
		if tries.Load() != 3 {
			w.Errorf("the failing node had %d tries, want the 3 that open its circuit", tries.Load())
		}
		if requests.Wait(); tries.Load() < 5 || tries.Load() > 3+13 {
			w.Errorf("in a minute it had %d tries, want one every 5 s", tries.Load())
		}
	})
}

func TestAWriteSaysWhenItsOutcomeIsUnknown(t *testing.T) {
	lost := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, c := range map[string]struct {
		node    http.HandlerFunc
		unknown bool
	}{
		"nothing listens":                {nil, false},
		"no primary":                     {problem(503, wire.CodeNoPrimary), false},
		"a lost reply, then no primary":  {script(lost, problem(503, wire.CodeNoPrimary)), true},
		"a proxy's timeout":              {busy(504, ""), true},
		"the server's own word":          {problem(503, wire.CodeOutcomeUnknown), true},
		"a lost reply, then a condition": {script(lost, problem(412, wire.CodePreconditionFailed)), false},
	} {
		inWorld(t, func(w *world) {
			if c.node != nil {
				w.serve("a", c.node)
			}
			if _, err := w.client(Config{}, "a").Put(w.Context(), "x", nil); err == nil || errors.Is(err, ErrOutcomeUnknown) != c.unknown {
				w.Errorf("%s: got %v", name, err)
			}
		})
	}
}

func TestRequestsShareOneQuestionForATokenAndAskOnceMoreAfterA401(t *testing.T) {
	inWorld(t, func(w *world) {
		var asked atomic.Int32
		w.serve("a", func(rw http.ResponseWriter, r *http.Request) {
			if wire.Bearer(r) == "2" && r.Method == http.MethodPut {
				written(rw, r)
			} else {
				problem(401, wire.CodeUnauthorized)(rw, r)
			}
		})
		c := w.client(Config{Token: func(context.Context) (string, error) {
			time.Sleep(time.Second)
			return fmt.Sprint(asked.Add(1)), nil
		}}, "a")
		var requests sync.WaitGroup
		for range 10 {
			requests.Go(func() {
				if _, err := c.Put(w.Context(), "x", nil); err != nil {
					w.Error(err)
				}
			})
		}
		requests.Wait()
		_, err := c.Delete(w.Context(), "x")
		if refusal, ok := errors.AsType[*Problem](err); !ok || refusal.Status != 401 || asked.Load() != 3 {
			w.Errorf("after %d questions: %v", asked.Load(), err)
		}
	})
}

func TestARetryResolvesTheNameAfresh(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", script(written, problem(503, wire.CodeNoPrimary)))
		c := w.client(Config{}, "a")
		for range 2 {
			if _, err := c.Put(w.Context(), "x", nil); err != nil {
				w.Fatal(err)
			}
			w.serve("a", written)
		}
	})
}

func TestWriteOptions(t *testing.T) {
	inWorld(t, func(w *world) {
		keys := make(chan string, 4)
		w.serve("a", func(rw http.ResponseWriter, r *http.Request) {
			keys <- r.Header.Get(wire.HeaderIdempotencyKey)
			written(rw, r)
		})
		c := w.client(Config{}, "a")
		if _, err := c.Publish(w.Context(), []string{"x"}, IdempotencyKey("mine")); err != nil || <-keys != "mine" {
			w.Errorf("the key did not arrive: %v", err)
		}
		for _, option := range []WriteOption{IfMatch(1), IdempotencyKey("a\nb")} {
			if _, err := c.Publish(w.Context(), []string{"x"}, option); err == nil || len(keys) > 0 {
				w.Errorf("%v was sent", option)
			}
		}
	})
}
