package client

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/roskva/roskva/client/internal/ledger"
	"github.com/roskva/roskva/internal/wire"
)

// maxIDBytes is far above the server's default limit. It keeps out an id that would fit into no frame.
const maxIDBytes = 1 << 20

// WatcherConfig says what a Watcher calls. Only OnSignal is required.
//
// Calls come one at a time, on a goroutine of the watcher's. They may take their time, and may use the Client and
// any method of the Watcher but Close. Signals for one id merge meanwhile.
type WatcherConfig struct {
	// OnSignal says that an object has changed, or may have. Read it again.
	OnSignal func(Signal)
	// OnStatus is called at the start, on each change of status, and on each failed try to connect.
	OnStatus func(Status)
	// OnRefused says that an id is not watched, or is no longer.
	OnRefused func(Refusal)
	// Store keeps the ids, their versions and the place in the stream of signals across restarts.
	Store Store
	// OnStoreError is called when a save fails. The watcher goes on, and tries again.
	OnStoreError func(error)
	// HearOwnWrites turns off the suppression of signals for the puts, deletes and transactions of the same Client.
	HearOwnWrites bool
}

// Watcher watches a changing set of ids over one connection, which it keeps up until it is closed. It is safe for
// concurrent use.
type Watcher struct {
	client *Client
	cfg    WatcherConfig
	stop   context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed

	// Each of these wakes one goroutine.
	toSend, toTell, toSave wakeUp

	mu       sync.Mutex // guards the rest
	ledger   *ledger.Ledger
	status   Status
	statuses []Status // these three are yet to be told
	refusals []Refusal
	saveErr  error
}

// wakeUp holds a token while there may be work.
type wakeUp chan struct{}

func (w wakeUp) ring() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// NewWatcher starts a watcher, which runs until it is closed or ctx ends. It watches the ids that are in the store,
// if there is one, so OnSignal may be called before NewWatcher returns. It does not wait for a connection.
func (c *Client) NewWatcher(ctx context.Context, cfg WatcherConfig) (*Watcher, error) {
	if cfg.OnSignal == nil {
		return nil, errors.New("OnSignal is nil; give the function that reads an object again")
	}
	w := &Watcher{
		client: c, cfg: cfg, done: make(chan struct{}), ledger: ledger.New(),
		toSend: make(wakeUp, 1), toTell: make(wakeUp, 1), toSave: make(wakeUp, 1),
	}
	if err := w.load(ctx); err != nil {
		return nil, err
	}
	w.setStatus(Status{State: Connecting})
	if !cfg.HearOwnWrites {
		c.changeWatchers(func(all []*Watcher) []*Watcher { return append(all, w) })
	}
	c.watching.Add(1)
	life, stop := context.WithCancel(ctx)
	w.stop = stop
	go w.run(life, ctx)
	return w, nil
}

func (w *Watcher) run(ctx, app context.Context) {
	defer close(w.done)
	defer w.client.watching.Add(-1)
	if session := w.client.session; session != nil {
		defer session.follow(w)()
	}
	var helpers sync.WaitGroup
	helpers.Go(func() { w.tell(ctx, app) })
	helpers.Go(func() { w.keepSaved(ctx) })
	err := w.stayConnected(ctx)
	w.stop()
	helpers.Wait()
	w.client.changeWatchers(func(all []*Watcher) []*Watcher {
		return slices.DeleteFunc(all, func(other *Watcher) bool { return other == w })
	})
	w.setStatus(Status{State: Closed, Err: err})
	w.err = errors.Join(err, w.save(ctx))
}

// Watch adds ids of which the application holds no version, so each gets a first signal. An id that is watched
// already, as one from the store is, keeps its version and gets a signal only when that differs.
func (w *Watcher) Watch(ids ...string) {
	w.change(func() {
		for _, id := range ids {
			w.add(id, ledger.None)
		}
	})
}

// WatchFrom adds ids with the versions that the application has read. Each gets a signal only if it is at another
// version, so no change between the read and this call is missed.
func (w *Watcher) WatchFrom(versions map[string]int64) {
	w.change(func() {
		for id, version := range versions {
			if version >= 0 {
				w.add(id, version)
				continue
			}
			w.ledger.Unwatch(id)
			w.refusals = append(w.refusals, Refusal{ID: id, Code: wire.CodeBadRequest})
		}
	})
}

// add needs mu. It refuses here what JSON would turn into another id.
func (w *Watcher) add(id string, version int64) {
	if wire.CheckID(id, maxIDBytes) != nil {
		w.refusals = append(w.refusals, Refusal{ID: id, Code: wire.CodeBadID})
		return
	}
	w.ledger.Watch(id, version)
}

// Unwatch removes ids. Only a call of OnSignal that is under way can still name one of them.
func (w *Watcher) Unwatch(ids ...string) {
	w.change(func() {
		for _, id := range ids {
			w.ledger.Unwatch(id)
		}
	})
}

// IDs returns the watched ids, sorted.
func (w *Watcher) IDs() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ledger.IDs()
}

// Status returns the status now.
func (w *Watcher) Status() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status
}

// Done is closed when the watcher has ended: it was closed, its context ended, or its Key was refused.
func (w *Watcher) Done() <-chan struct{} { return w.done }

// Close ends the watcher, waits for a callback that is under way, and saves the state. It returns the refusal that
// ended the watcher, if one did, and the error of that save. It may be called again.
func (w *Watcher) Close() error {
	w.stop()
	<-w.done
	return w.err
}

// change runs do under the lock, and wakes whoever may have work after it.
func (w *Watcher) change(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
	w.toSend.ring()
	w.toTell.ring()
	w.toSave.ring()
}

func (c *Client) changeWatchers(change func([]*Watcher) []*Watcher) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchers = change(slices.Clone(c.watchers))
}

// beginWrite holds back the watchers' signals for ids, until done is given the versions that the write made.
func (c *Client) beginWrite(ids []string) (done func(versions map[string]int64)) {
	c.mu.Lock()
	watchers := c.watchers
	c.mu.Unlock()
	ends := make([]func(map[string]int64), len(watchers))
	for i, w := range watchers {
		w.mu.Lock()
		ends[i] = w.ledger.Write(ids)
		w.mu.Unlock()
	}
	return func(versions map[string]int64) {
		for i, w := range watchers {
			w.change(func() { ends[i](versions) })
		}
	}
}
