package canary

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/failover/drill/check"
	"github.com/roskva/roskva/internal/duty"
)

const rereadPause = 100 * time.Millisecond

type watcher struct {
	*Crowd
	api    *client.Client
	index  int         // in the history
	region string      // of its connection; only the callbacks use it
	busy   atomic.Bool // a probe is under way
}

// watch starts a watcher. All must be started before the first writer.
func (c *Crowd) watch(ctx context.Context, e entrance) error {
	api, err := c.service.client(e.url, e.region)
	if err != nil {
		return err
	}
	w := &watcher{Crowd: c, api: api, index: len(c.watchers)}
	c.record(func(h *check.History) { h.Watchers = append(h.Watchers, check.Watcher{Name: e.name}) })
	// It outlasts ctx, so that Close can take its registrations back.
	started, err := api.NewWatcher(context.WithoutCancel(ctx), client.WatcherConfig{
		OnSignal: func(s client.Signal) { w.signal(ctx, s) },
		OnStatus: w.status,
	})
	if err == nil {
		c.watchers = append(c.watchers, started)
	}
	return err
}

func (c *Crowd) register(ids []string) {
	unwritten := make(map[string]int64, len(ids))
	for _, id := range ids {
		unwritten[id] = 0
	}
	for i, w := range c.watchers {
		w.WatchFrom(unwritten)
		c.record(func(h *check.History) { h.Watchers[i].IDs = append(h.Watchers[i].IDs, ids...) })
	}
}

func (w *watcher) status(s client.Status) {
	w.region = s.Region
	w.record(func(h *check.History) {
		mine := &h.Watchers[w.index]
		mine.Statuses = append(mine.Statuses, check.Status{At: time.Now(), Live: s.State == client.Live})
	})
}

func (w *watcher) signal(ctx context.Context, s client.Signal) {
	if !s.Unknown {
		w.probe(ctx, s)
	}
	for s.Unknown {
		object, err := w.api.Get(ctx, s.ID)
		if err == nil || errors.Is(err, client.ErrNotFound) {
			s.Version, s.Unknown = object.Version, false
			continue
		}
		if !duty.Sleep(ctx, rereadPause) {
			return
		}
	}
	w.record(func(h *check.History) {
		mine := &h.Watchers[w.index]
		mine.Signals = append(mine.Signals, check.Signal{At: time.Now(), ID: s.ID, Version: s.Version})
	})
}

// probe reads the object from the region that signalled it, without asking it to wait for the version. It takes one
// signal at a time, and holds up no other.
func (w *watcher) probe(ctx context.Context, s client.Signal) {
	in, known := w.inspectors[w.region]
	if !known || ctx.Err() != nil || !w.busy.CompareAndSwap(false, true) {
		return
	}
	w.probing.Go(func() {
		defer w.busy.Store(false)
		if object, err := in.api.Get(ctx, s.ID); err == nil || errors.Is(err, client.ErrNotFound) {
			probe := check.Probe{At: time.Now(), Region: in.region, ID: s.ID, Told: s.Version, Served: object.Version}
			w.record(func(h *check.History) { h.Probes = append(h.Probes, probe) })
		}
	})
}
