package state

import (
	"container/heap"
	"sync"
	"time"
)

// LeaseKey names a session in one life of the cell.
type LeaseKey struct {
	ID   [16]byte
	Life uint64
}

// Lease says that a session is open in this cell, or that it no longer is. As a command it opens, renews or closes
// one: a later generation wins, and within a generation a close does, so the order of commands does not matter.
type Lease struct {
	LeaseKey
	Generation uint64
	Closed     bool
	Expires    int64 // Unix milliseconds
}

func (l Lease) encode(e *encoder) {
	e.uint(kindLease)
	l.encodeFields(e)
}

func (l Lease) encodeFields(e *encoder) {
	e.string(string(l.ID[:]))
	e.uint(l.Life)
	e.uint(l.Generation)
	e.bool(l.Closed)
	e.int(l.Expires)
}

func decodeLease(d *decoder) (l Lease) {
	id := d.string()
	if len(id) != len(l.ID) {
		d.fail(errDamaged)
	}
	copy(l.ID[:], id)
	l.Life, l.Generation, l.Closed, l.Expires = d.uint(), d.uint(), d.bool(), d.int()
	return l
}

func (l Lease) apply(s *State) bool {
	s.leases.mu.Lock()
	defer s.leases.mu.Unlock()
	s.leases.merge(l)
	return true
}

// Expire drops the leases that end before a time, up to expireLimit of them.
type Expire struct{ Before time.Time }

// expireLimit keeps one command from holding up the others.
const expireLimit = 50_000

func (x Expire) encode(e *encoder) {
	e.uint(kindExpire)
	e.int(x.Before.UnixMilli())
}

func (x Expire) apply(s *State) bool {
	t := &s.leases
	t.mu.Lock()
	defer t.mu.Unlock()
	for n := 0; n < expireLimit && t.due(x.Before); n++ {
		l := heap.Pop(&t.byExpiry).(*heldLease)
		t.count(l.Lease, -1)
		delete(t.byKey, l.LeaseKey)
	}
	return true
}

// leases have a lock of their own, so that a session's request never waits for a large change of registrations.
type leases struct {
	mu       sync.RWMutex // guards the rest; taken after State.mu
	byKey    map[LeaseKey]*heldLease
	byExpiry leaseHeap
	open     map[uint64]int // by life
}

type heldLease struct {
	Lease
	place int // in the heap
}

func (t *leases) merge(l Lease) {
	held := t.byKey[l.LeaseKey]
	if held == nil {
		held = &heldLease{Lease: l}
		t.byKey[l.LeaseKey] = held
		heap.Push(&t.byExpiry, held)
		t.count(l, 1)
		return
	}
	if l.Generation < held.Generation || l.Generation == held.Generation && held.Closed {
		return
	}
	t.count(held.Lease, -1)
	if l.Generation == held.Generation {
		l.Expires = max(l.Expires, held.Expires)
	}
	held.Lease = l
	heap.Fix(&t.byExpiry, held.place)
	t.count(l, 1)
}

func (t *leases) count(l Lease, by int) {
	if l.Closed {
		return
	}
	if t.open[l.Life] += by; t.open[l.Life] == 0 {
		delete(t.open, l.Life)
	}
}

func (t *leases) due(now time.Time) bool {
	return len(t.byExpiry) > 0 && t.byExpiry[0].Expires < now.UnixMilli()
}

func (t *leases) replace(all []Lease) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byKey, t.byExpiry, t.open = map[LeaseKey]*heldLease{}, nil, map[uint64]int{}
	for _, l := range all {
		t.merge(l)
	}
}

func (t *leases) list(keep func(Lease) bool) (list []Lease) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, l := range t.byExpiry {
		if keep(l.Lease) {
			list = append(list, l.Lease)
		}
	}
	return list
}

// Lease returns a session's lease, open or closed, and whether there is one.
func (s *State) Lease(key LeaseKey) (Lease, bool) {
	s.leases.mu.RLock()
	defer s.leases.mu.RUnlock()
	if held := s.leases.byKey[key]; held != nil {
		return held.Lease, true
	}
	return Lease{}, false
}

// Sessions counts the open leases of one life of the cell.
func (s *State) Sessions(life uint64) int {
	s.leases.mu.RLock()
	defer s.leases.mu.RUnlock()
	return s.leases.open[life]
}

// OpenLeases returns those leases, in no order.
func (s *State) OpenLeases(life uint64) []Lease {
	return s.leases.list(func(l Lease) bool { return l.Life == life && !l.Closed })
}

// LeasesDue says whether an Expire would drop a lease.
func (s *State) LeasesDue(before time.Time) bool {
	s.leases.mu.RLock()
	defer s.leases.mu.RUnlock()
	return s.leases.due(before)
}

type leaseHeap []*heldLease

func (h leaseHeap) Len() int { return len(h) }

// Less is a total order, so that every member drops the same leases when it stops at expireLimit.
func (h leaseHeap) Less(i, j int) bool {
	switch a, b := h[i], h[j]; {
	case a.Expires != b.Expires:
		return a.Expires < b.Expires
	case a.Life != b.Life:
		return a.Life < b.Life
	default:
		return string(a.ID[:]) < string(b.ID[:])
	}
}

func (h leaseHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *leaseHeap) Push(x any) {
	l := x.(*heldLease)
	l.place, *h = len(*h), append(*h, l)
}

func (h *leaseHeap) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return l
}
