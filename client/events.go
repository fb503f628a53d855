package client

import (
	"context"

	"github.com/roskva/roskva/client/internal/ledger"
)

// maxStatuses bounds the changes of status that wait for a slow application. The oldest go first.
const maxStatuses = 16

// Signal says that an object is at Version. If Unknown is set it says only to read the object again, and Version is 0.
type Signal struct {
	ID      string
	Version int64
	Unknown bool
}

// Refusal says that an id cannot be watched.
type Refusal struct {
	ID string
	// Code is "forbidden", "bad_id", "bad_request" or "limit_exceeded".
	Code string
}

// State says whether signals are arriving.
type State string

// In any state but Closed, signals may be late but none is lost.
const (
	// Connecting says that there is no connection.
	Connecting State = "connecting"
	// Live says that signals arrive as objects change.
	Live State = "live"
	// Stale says that the node cannot show that it is current.
	Stale State = "stale"
	// Closed says that the watcher has ended. OnStatus is not called with it.
	Closed State = "closed"
)

// Status is the state of a watcher's connection.
type Status struct {
	State State
	// Region names the node's region, while Live or Stale.
	Region string
	// Err is why the last connection ended, or could not be made. It is nil while there is one.
	Err error
}

func (w *Watcher) setStatus(status Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if status.Err == nil && status.State == w.status.State && status.Region == w.status.Region {
		return
	}
	w.status = status
	w.statuses = append(w.statuses[max(len(w.statuses)+1-maxStatuses, 0):], status)
	w.toTell.ring()
}

// tell makes the callbacks. It has a goroutine of its own, so that a slow one holds up no heartbeat. app is the
// context that the application gave.
func (w *Watcher) tell(ctx, app context.Context) {
	for ctx.Err() == nil && app.Err() == nil {
		if callback := w.nextCallback(app); callback != nil {
			callback()
			continue
		}
		select {
		case <-w.toTell:
		case <-ctx.Done():
		}
	}
}

func (w *Watcher) nextCallback(app context.Context) func() {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case len(w.statuses) > 0:
		return bind(w.cfg.OnStatus, shift(&w.statuses))
	case len(w.refusals) > 0:
		return bind(w.cfg.OnRefused, shift(&w.refusals))
	case w.saveErr != nil:
		defer func() { w.saveErr = nil }()
		return bind(w.cfg.OnStoreError, w.saveErr)
	}
	id, version, ok := w.ledger.Signal()
	if !ok {
		return nil
	}
	return func() {
		w.cfg.OnSignal(Signal{ID: id, Version: max(version, 0), Unknown: version == ledger.None})
		// The end of that context may have cut the callback's read short, so the last save must ask for the signal again.
		if app.Err() == nil {
			w.change(w.ledger.Handled)
		}
	}
}

// bind returns a call of an optional callback.
func bind[T any](callback func(T), value T) func() {
	return func() {
		if callback != nil {
			callback(value)
		}
	}
}

func shift[T any](queue *[]T) (first T) {
	first, *queue = (*queue)[0], (*queue)[1:]
	return first
}
