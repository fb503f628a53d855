// Package state is a cell's Raft state machine: clients, their registrations, the version of each registered
// object, the feed's position, and the leases of sessions. It does no I/O and reads no clock, so every member comes
// to the same state.
//
// Beside the replicated state it keeps this node's watches, through which connections learn what is owed to them.
package state

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

// NoVersion stands for the version held by a client that asked to be told in any case.
const NoVersion int64 = -1

// State is the machine. Its methods are safe for concurrent use.
type State struct {
	mu      sync.RWMutex
	data                      // guarded by mu
	watches map[uint64]*Watch // by connection; guarded by mu
	work    chan struct{}     // holds a token once an object has begun to await its first read
	leases  leases
	// unwritten is the snapshot that has yet to read the objects, or nil; guarded by mu.
	unwritten *snapshot
	signals   atomic.Uint64 // changes that this node's watches have taken
}

// data is all that is replicated, but for the leases.
type data struct {
	header
	clients map[string]*client  // by token
	objects map[string]*object  // by id; exactly those that some client has registered
	pending map[string]struct{} // the objects that await their first read
}

type header struct {
	group            string // "" until the first leader has drawn it
	index            uint64 // of the last command
	step             uint64 // index of the last Advance that took effect
	position         string
	probe, heartbeat int64 // Unix nanoseconds, or 0
}

type client struct {
	subject  string
	stream   bool
	seen     int64  // Unix milliseconds
	conn     uint64 // the only connection that may change the registrations
	attached uint64 // index at which conn took over
	seq      uint64 // of conn's last Change
	digest   wire.Digest
	regs     registrations
}

type object struct {
	id      string // one copy of the text for all its registrations
	version int64
	changed uint64 // index of the first read or the last change; 0 while the first read is pending
	lowered uint64 // index at which the version last went down, or 0
	refs    int

	// These are this node's own.
	early    int64 // the highest version that has come as Early
	watchers *audience
}

func (o *object) pending() bool { return o.changed == 0 }

// New returns an empty state.
func New() *State {
	s := &State{data: newData(), watches: map[uint64]*Watch{}, work: make(chan struct{}, 1)}
	s.leases.replace(nil)
	return s
}

func newData() data {
	return data{clients: map[string]*client{}, objects: map[string]*object{}, pending: map[string]struct{}{}}
}

// Pulse returns the times of the last probe and the last heartbeat that came through the feed, or zero times.
// Everything that was committed before them has been applied.
func (s *State) Pulse() (probe, heartbeat time.Time) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return fromNanos(s.probe), fromNanos(s.heartbeat)
}

// Head says how far the state has come.
type Head struct {
	Group    string // this Raft group's identity, or "" before it has one
	Index    uint64 // of the last command
	Step     uint64 // what the next Advance must name as After
	Position string // of the feed
}

// Head returns how far the state has come.
func (s *State) Head() Head {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return Head{Group: s.group, Index: s.index, Step: s.step, Position: s.position}
}

// Size counts the clients, connected or not, and the distinct objects that they have registered.
func (s *State) Size() (clients, objects int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.clients), len(s.objects)
}

// Signals counts the changes that this node's connections have taken.
func (s *State) Signals() uint64 { return s.signals.Load() }

// Version returns an object's version. It reports false if nobody has registered it, or its first read is pending.
func (s *State) Version(id string) (int64, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	o := s.objects[id]
	if o == nil || o.pending() {
		return 0, false
	}
	return o.version, true
}

// Objects returns the id of every registered object, in no order.
func (s *State) Objects() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.objects))
}

// Pending returns at most limit ids whose first read is pending, in no order.
func (s *State) Pending(limit int) []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	ids := make([]string, 0, min(limit, len(s.pending)))
	for id := range s.pending {
		if len(ids) == limit {
			break
		}
		ids = append(ids, id)
	}
	return ids
}

// Work delivers a token when an object has begun to await its first read. It is for one receiver, the leader's pump.
func (s *State) Work() <-chan struct{} { return s.work }

// signal is duty.Nudge, whose package reads the clock.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func fromNanos(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(0, n)
}

func toNanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}
