package store

import (
	"context"
	"slices"
	"sync"

	"github.com/roskva/roskva/internal/duty"
)

// Bounds of the queue, and of one commit. A commit always takes at least one write, however large.
const (
	maxWaiting      = 10_000
	maxWaitingBytes = 256 << 20
	maxBatchWrites  = 500
	maxBatchChanges = 5_000
	maxBatchBytes   = 8 << 20
)

// write is a request on its way. The committer that takes it owns versions and err until it closes done.
type write struct {
	Request
	gone     <-chan struct{} // closed when the caller stops waiting
	done     chan struct{}
	versions []int64
	err      error
}

// queue gathers the writes that arrive while a commit is under way.
type queue struct {
	ready chan struct{} // holds a token while waiting may have something

	mu      sync.Mutex
	waiting []*write // guarded by mu
	bytes   int      // of waiting; guarded by mu
}

func (q *queue) add(w *write) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= maxWaiting || q.bytes >= maxWaitingBytes {
		return false
	}
	q.bytes += w.size()
	q.waiting = append(q.waiting, w)
	duty.Nudge(q.ready)
	return true
}

// take waits for writes that can share a commit, oldest first. It returns none when ctx ends.
func (q *queue) take(ctx context.Context) batch {
	for {
		select {
		case <-ctx.Done():
			return batch{}
		case <-q.ready:
		}
		var b batch
		q.mu.Lock()
		q.waiting = slices.DeleteFunc(q.waiting, func(w *write) bool {
			leaves := w.abandoned() || b.admit(w)
			if leaves {
				q.bytes -= w.size()
			}
			return leaves
		})
		if len(q.waiting) > 0 {
			duty.Nudge(q.ready)
		}
		q.mu.Unlock()
		if len(b.writes) > 0 {
			return b
		}
	}
}

func (w *write) size() (bytes int) {
	for _, change := range w.Changes {
		bytes += len(change.ID) + len(change.Value)
	}
	return bytes
}

func (w *write) abandoned() bool {
	select {
	case <-w.gone:
		return true
	default:
		return false
	}
}

// batch is writes of which none depends on the outcome of another: no two have a key in common, and none tests an id
// that an earlier one names.
type batch struct {
	writes    []*write
	ids, keys map[string]bool
	changes   int
	bytes     int
}

func (b *batch) admit(w *write) bool {
	if len(b.writes) >= maxBatchWrites || b.changes >= maxBatchChanges || b.bytes >= maxBatchBytes {
		return false
	}
	if w.Key != "" && b.keys[w.Key] || slices.ContainsFunc(w.Changes, func(c Change) bool { return (c.Expect != nil || c.Kind == Check) && b.ids[c.ID] }) {
		return false
	}
	if b.ids == nil {
		b.ids, b.keys = map[string]bool{}, map[string]bool{}
	}
	b.writes, b.keys[w.Key] = append(b.writes, w), true
	for _, change := range w.Changes {
		b.ids[change.ID] = true
	}
	b.changes, b.bytes = b.changes+len(w.Changes), b.bytes+w.size()
	return true
}
