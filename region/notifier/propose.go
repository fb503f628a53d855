package notifier

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/region/state"
)

const (
	// entryBytes is the size at which an entry takes no more changes. With maxFrameBytes it stays within Raft's 16 MiB.
	entryBytes = 512 << 10
	// touchTokens bounds the clients in one entry.
	touchTokens = 10_000

	proposeTimeout = 5 * time.Second
	retryPause     = 50 * time.Millisecond
)

var errNoGroup = errors.New("the Raft group has had no leader yet")

// request asks for one attempt to commit a connection's change.
type request struct {
	change state.Change
	conn   *conn
}

// proposals is the requests that wait for the next entry. A connection has one at most, and takes it along when it closes.
type proposals struct {
	ready chan struct{} // holds a token while waiting may have something

	mu      sync.Mutex
	waiting list.List // of request; guarded by mu
}

func (p *proposals) add(r request) *list.Element {
	p.mu.Lock()
	defer p.mu.Unlock()
	duty.Nudge(p.ready)
	return p.waiting.PushBack(r)
}

func (p *proposals) withdraw(e *list.Element) {
	if e != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.waiting.Remove(e)
	}
}

func (p *proposals) next() (request, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting.Len() == 0 {
		return request{}, false
	}
	return p.waiting.Remove(p.waiting.Front()).(request), true
}

// gather makes an entry of the oldest requests.
func (p *proposals) gather() (_ []byte, conns []*conn) {
	var entry state.Entry
	for len(entry.Bytes()) < entryBytes {
		r, ok := p.next()
		if !ok {
			break
		}
		entry.Add(r.change)
		conns = append(conns, r.conn)
	}
	return entry.Bytes(), conns
}

// keepProposing commits the connections' changes. All that arrive while one entry commits share the next.
func (n *Notifier) keepProposing(ctx context.Context) {
	for ctx.Err() == nil {
		entry, conns := n.proposals.gather()
		if len(conns) == 0 {
			select {
			case <-ctx.Done():
			case <-n.proposals.ready:
			}
			continue
		}
		if err := n.propose(ctx, entry); err != nil {
			n.cfg.Logger.DebugContext(ctx, "registrations wait for Raft", "error", err)
			duty.Sleep(ctx, retryPause)
		}
		for _, c := range conns {
			c.proposed.Store(true)
			c.wake()
		}
	}
}

func (n *Notifier) propose(ctx context.Context, entry []byte) error {
	if n.cfg.State.Head().Group == "" {
		return errNoGroup
	}
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	_, _, err := n.cfg.Proposer.Propose(ctx, entry)
	return err
}

// keepTouching keeps this node's connected clients, or its SSE streams, from being forgotten.
func (n *Notifier) keepTouching(ctx context.Context, streams bool) {
	every := state.TouchEvery(n.cfg.ForgetAfter, streams)
	for wait := every; duty.Sleep(ctx, wait); {
		wait = every
		for tokens := range slices.Chunk(n.tokens(streams), touchTokens) {
			if err := n.propose(ctx, state.Encode(state.Touch{Now: time.Now(), Tokens: tokens})); err != nil {
				n.cfg.Logger.DebugContext(ctx, "last-seen times wait for Raft", "error", err)
				wait = min(every, proposeTimeout)
				break
			}
		}
	}
}

func (n *Notifier) tokens(streams bool) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	var tokens []string
	for c := range n.conns {
		if token := c.token.Load(); token != nil && c.stream == streams {
			tokens = append(tokens, *token)
		}
	}
	return tokens
}
