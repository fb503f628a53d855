package notifier

import (
	"context"
	"errors"
	"slices"
	"time"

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

// request asks for one attempt to commit a change.
type request struct {
	change state.Change
	done   chan<- struct{} // has room for the one token that says the attempt has ended
}

// keepProposing commits the connections' changes. All that arrive while one entry commits share the next. There is
// no queue: a connection that waits its turn holds its own change, and can still be told that the node is stale.
func (n *Notifier) keepProposing(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-n.requests:
			entry, waiting := n.gather(first)
			if err := n.propose(ctx, entry); err != nil {
				n.cfg.Logger.DebugContext(ctx, "registrations wait for Raft", "error", err)
				pause(ctx, retryPause)
			}
			for _, done := range waiting {
				done <- struct{}{}
			}
		}
	}
}

func (n *Notifier) gather(r request) ([]byte, []chan<- struct{}) {
	var entry state.Entry
	var waiting []chan<- struct{}
	for {
		entry.Add(r.change)
		waiting = append(waiting, r.done)
		if len(entry.Bytes()) >= entryBytes {
			return entry.Bytes(), waiting
		}
		select {
		case r = <-n.requests:
		default:
			return entry.Bytes(), waiting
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
	for wait := every; pause(ctx, wait); {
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

// pause waits, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
