package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

const (
	// stableAfter is how long a connection must last for the backoff to start afresh.
	stableAfter = 10 * time.Second
	// longestReconnectPause is before jitter.
	longestReconnectPause = 2 * time.Second
)

// Signal says that an object is at Version. If Unknown is set it says only to read the object again.
type Signal struct {
	ID      string
	Version int64
	Unknown bool
}

// watch is what outlives a connection. It belongs to the goroutine that called Watch.
type watch struct {
	client *Client
	fn     func(Signal)
	held   map[string]*int64 // the version last given to fn, or nil
	token  string            // resumes the server's record of this watcher, rather than leaving one behind
}

// move is a node's request to reconnect elsewhere, as an error.
type move struct {
	to    string
	after time.Duration
}

func (m move) Error() string { return "the node sends its clients to " + m.to }

// Watch calls fn once for each id at the start, and again whenever its version differs from the last one given.
// Changes in quick succession may share a signal. Calls come one at a time, on the caller's goroutine.
//
// It reconnects over the client's URLs until ctx ends, and then returns ctx's error. If the key or an id is
// refused it returns a *Problem at once.
func (c *Client) Watch(ctx context.Context, ids []string, fn func(Signal)) error {
	if len(ids) == 0 {
		return errors.New("there is no id to watch")
	}
	if err := checkIDs(ids...); err != nil {
		return err
	}
	w := &watch{client: c, fn: fn, held: map[string]*int64{}}
	for _, id := range ids {
		w.held[id] = nil
	}
	turn := int(c.preferred.Load())
	pauses := newBackOff(longestReconnectPause)
	for at := turn; ; {
		began := time.Now()
		err := w.connect(ctx, c.cfg.URLs[at])
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if isFinal(err) {
			return err
		}
		w.report(fmt.Errorf("%s: %w", c.cfg.URLs[at], err))
		if time.Since(began) > stableAfter+c.cfg.AttemptTimeout {
			pauses.Reset()
			turn = at
		}
		moved, _ := errors.AsType[move](err)
		if next := c.known(moved.to); next >= 0 && at == turn && next != at { // One hop at most, as for requests.
			at = next
		} else {
			turn = (turn + 1) % len(c.cfg.URLs)
			at = turn
		}
		if !pause(ctx, moved.after+pauses.NextBackOff()) {
			return ctx.Err()
		}
	}
}

// isFinal says whether every node would refuse in the same way.
func isFinal(err error) bool {
	problem, ok := errors.AsType[*Problem](err)
	return ok && problem.Status/100 == 4 && problem.Status != http.StatusTooManyRequests && problem.Code != ""
}

// frameProblem gives an error frame or a refused id the status that HTTP would give it.
func frameProblem(code, detail string) *Problem {
	status := http.StatusServiceUnavailable
	switch code {
	case wire.CodeUnauthorized:
		status = http.StatusUnauthorized
	case wire.CodeForbidden:
		status = http.StatusForbidden
	case wire.CodeBadID, wire.CodeBadFrame, wire.CodeBadRequest, wire.CodeLimitExceeded:
		status = http.StatusBadRequest
	}
	return wire.Problemf(status, code, "%s", detail)
}

func (w *watch) report(trouble error) {
	if w.client.cfg.OnWatchState != nil {
		w.client.cfg.OnWatchState(trouble)
	}
}
