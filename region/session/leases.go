package session

import (
	"context"
	"sync"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/region/session/seal"
	"github.com/roskva/roskva/region/state"
)

const (
	// maxSlack bounds how far a lease reaches past its session's expiry, which is by a quarter of the time to live.
	// Writes within that span need no renewal.
	maxSlack = time.Minute
	// renewInterval is how long renewals gather before they are proposed.
	renewInterval  = 100 * time.Millisecond
	proposeTimeout = 5 * time.Second
	// maxBatch bounds the leases in one Raft entry.
	maxBatch = 10_000
)

// leases proposes this node's changes of leases, many to a Raft entry.
type leases struct {
	state    *state.State
	proposer Proposer
	urgent   chan struct{} // holds a token when someone waits for next
	due      chan struct{} // holds a token when there may be renewals

	mu       sync.Mutex // guards the rest
	next     *batch
	renewals map[state.LeaseKey]state.Lease
}

type batch struct {
	leases []state.Lease
	done   chan struct{} // closed once err is set
	err    error
}

func newLeases(s *state.State, proposer Proposer) *leases {
	return &leases{
		state: s, proposer: proposer, urgent: make(chan struct{}, 1), due: make(chan struct{}, 1),
		next: &batch{done: make(chan struct{})}, renewals: map[state.LeaseKey]state.Lease{},
	}
}

func leaseFor(claims seal.Claims) state.Lease {
	return state.Lease{
		LeaseKey: state.LeaseKey{ID: claims.ID, Life: claims.Life}, Generation: claims.Generation,
		Expires: time.UnixMicro(claims.Expires).Add(min(claims.TTL()/4, maxSlack)).UnixMilli(),
	}
}

func (l *leases) open(ctx context.Context, claims seal.Claims) error {
	return l.commit(ctx, leaseFor(claims))
}

// catchUp returns once this node has applied all that was committed before the call.
func (l *leases) catchUp(ctx context.Context) error { return l.commit(ctx) }

// commit returns once this node has applied the leases.
func (l *leases) commit(ctx context.Context, leases ...state.Lease) error {
	l.mu.Lock()
	b := l.next
	room := len(b.leases) < maxBatch
	if room {
		b.leases = append(b.leases, leases...)
	}
	l.mu.Unlock()
	if !room {
		return againf("too many sessions wait for this node's Raft group")
	}
	duty.Nudge(l.urgent)
	select {
	case <-b.done:
		if b.err == nil {
			return nil
		}
	case <-ctx.Done():
	}
	return againf("this node's Raft group has no leader that answers")
}

// renew has the lease cover claims soon. If that fails, the session's next request asks again.
func (l *leases) renew(claims seal.Claims) {
	lease := leaseFor(claims)
	if held, _ := l.state.Lease(lease.LeaseKey); held.Expires*1000 >= claims.Expires {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.renewals) < maxBatch {
		l.renewals[lease.LeaseKey] = lease
	}
	duty.Nudge(l.due)
}

func (l *leases) run(ctx context.Context) {
	var gathered <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.urgent:
			l.flush(ctx, true)
		case <-l.due:
			if gathered == nil {
				gathered = time.After(renewInterval)
			}
		case <-gathered:
			gathered = nil
			l.flush(ctx, false)
		}
	}
}

func (l *leases) flush(ctx context.Context, awaited bool) {
	l.mu.Lock()
	b, renewals := l.next, l.renewals
	if !awaited && len(renewals) == 0 {
		l.mu.Unlock()
		return
	}
	l.next, l.renewals = &batch{done: make(chan struct{})}, map[state.LeaseKey]state.Lease{}
	l.mu.Unlock()

	var entry state.Entry
	entry.Add(state.Expire{}) // It drops nothing, and gives an entry to those who only catch up.
	for _, lease := range b.leases {
		entry.Add(lease)
	}
	for _, lease := range renewals {
		entry.Add(lease)
	}
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	_, _, b.err = l.proposer.Propose(ctx, entry.Bytes())
	close(b.done)
	if b.err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		for key, lease := range renewals {
			if _, later := l.renewals[key]; !later && len(l.renewals) < maxBatch {
				l.renewals[key] = lease
				duty.Nudge(l.due)
			}
		}
	}
}
