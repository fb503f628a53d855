package observer

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/observers"
)

const (
	// markPause lets changes that come together share a step.
	markPause = 2 * time.Millisecond
	idlePause = 250 * time.Millisecond
	// markTimeout is for a step that has minutes of the log to go through.
	markTimeout = 5 * time.Minute
	countEvery  = time.Second
)

// desk is one term of a region's leader. Every region keeps its index, so that a new primary has it ready.
type desk struct {
	*Service
	term     context.Context //nolint:containedctx // It stands for the role, not for a call.
	changed  chan struct{}   // holds a token while the index may be behind
	awaited  chan struct{}   // holds a token once a worker has asked, or a pass has begun
	passing  atomic.Bool     // a pass is unfinished
	wanted   atomic.Bool     // there is an observer
	backlogs atomic.Pointer[[]wire.Observer]

	// Steps and leases take turns in the database too, but each that waited there would keep a connection from the users.
	busy  chan struct{} // holds a token during a step or a lease
	begun atomic.Int64  // counts the steps
	done  int64         // the last that succeeded; guarded by busy

	mu    sync.Mutex
	bells map[string]*bell // by observer, while a worker asks for work; guarded by mu
}

// bell wakes one worker of an observer, so that a change costs the same however many wait. A worker that leaves rings it for
// the next, who looks for more work, and learns when a lease or a backoff ends.
type bell struct {
	news    chan struct{} // holds a token until a worker takes it
	workers int
}

// Lead keeps the index of dirty objects, and takes the orders of all nodes, until ctx ends.
func (s *Service) Lead(ctx context.Context) {
	d := &desk{Service: s, term: ctx, changed: make(chan struct{}, 1), awaited: make(chan struct{}, 1), busy: make(chan struct{}, 1), bells: map[string]*bell{}}
	d.wanted.Store(true) // A change during the first step must cause a second.
	s.desk.Store(d)
	defer s.desk.Store(nil)
	var duties sync.WaitGroup
	defer duties.Wait()
	duties.Go(func() { duty.Every(ctx, s.cfg.Log, "count the observers' backlogs", countEvery, time.Minute, d.count) })
	duties.Go(func() { duty.Every(ctx, s.cfg.Log, "forget deleted observers", 5*countEvery, 0, s.cfg.Index.Collect) })

	// With nothing to mark, the index's place in the log must still keep ahead of pruning.
	ticker := time.NewTicker(min(s.cfg.Node.LogRetention/4, 5*time.Second))
	defer ticker.Stop()
	trouble := duty.Trouble{Log: s.cfg.Log, Duty: "find the observers' work"}
	for {
		trouble.Note(ctx, d.mark(ctx, true))
		time.Sleep(markPause)
		// A claim takes a step of its own, so only a worker that waits, or a pass, needs the next one soon.
		if !d.urgent() {
			select {
			case <-d.awaited:
			case <-time.After(idlePause):
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-d.changed:
		case <-ticker.C:
		}
	}
}

// Changed says that the feed has brought a change of an object; or, with "", that anything may have changed.
func (s *Service) Changed(id string) {
	if d := s.desk.Load(); d != nil && (d.wanted.Load() || id == "" || strings.HasPrefix(id, observers.Definitions)) {
		duty.Nudge(d.changed)
	}
}

func (d *desk) urgent() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.bells) > 0 || d.passing.Load()
}

// Backlogs returns the observers as they were last counted, if this node leads its region.
func (s *Service) Backlogs() []wire.Observer {
	if d := s.desk.Load(); d != nil {
		if backlogs := d.backlogs.Load(); backlogs != nil {
			return *backlogs
		}
	}
	return nil
}

func (d *desk) count(ctx context.Context) (err error) {
	var backlogs []wire.Observer
	if d.wanted.Load() {
		backlogs, err = d.cfg.Index.Backlogs(ctx, "")
	}
	d.backlogs.Store(&backlogs)
	return err
}

// mark returns once the index has all that was committed before the call. Callers that come together share a step.
func (d *desk) mark(ctx context.Context, scan bool) error {
	before := d.begun.Load()
	select {
	case d.busy <- struct{}{}:
		defer func() { <-d.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if d.done > before && !scan {
		return nil
	}
	// A step that is given up may commit all the same, and nobody would hear of its news.
	ctx, cancel := context.WithTimeout(d.term, markTimeout)
	defer cancel()
	step := d.begun.Add(1)
	marked, err := d.cfg.Index.Mark(ctx, scan)
	if err != nil {
		return err
	}
	d.done = step
	d.wanted.Store(marked.Wanted)
	d.ring(marked.Woken...)
	if d.passing.Store(marked.More); marked.More {
		duty.Nudge(d.awaited)
		duty.Nudge(d.changed)
	}
	return nil
}

func (d *desk) lease(ctx context.Context, o order) (*observers.Lease, error) {
	select {
	case d.busy <- struct{}{}:
		defer func() { <-d.busy }()
		return d.cfg.Index.Lease(ctx, o.Name, o.Max, o.Lease)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// listen returns the channel of an observer's bell, and what to call on leaving.
func (d *desk) listen(name string) (news <-chan struct{}, leave func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	b := d.bells[name]
	if b == nil {
		b = &bell{news: make(chan struct{}, 1)}
		d.bells[name] = b
	}
	b.workers++
	duty.Nudge(d.awaited)
	return b.news, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if b.workers--; b.workers == 0 {
			delete(d.bells, name)
		}
		duty.Nudge(b.news)
	}
}

func (d *desk) ring(names ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range names {
		if b := d.bells[name]; b != nil {
			duty.Nudge(b.news)
		}
	}
}
