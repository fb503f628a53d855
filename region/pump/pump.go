// Package pump is the work of a cell's Raft leader: it carries versions from the database into the Raft state,
// and forgets clients that have stayed away.
package pump

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/roskva/roskva/region/state"
	"github.com/roskva/roskva/replication/feed"
)

// After a step the pump rests for some times as long, unless a first read waits. So under load a read of the feed and a
// Raft entry serve many commits, and cost a small part of a core.
const restRatio, longestRest = 8, 50 * time.Millisecond

// Proposer commits an entry, and returns once this node has applied it. After an error the outcome is unknown.
type Proposer interface {
	Propose(ctx context.Context, command []byte) (index uint64, result []byte, err error)
}

// Source is the database's feed. Its methods are those of feed.Feed.
type Source interface {
	Read(ctx context.Context, from feed.Position, wanted func(id string) bool) (feed.Batch, error)
	Versions(ctx context.Context, ids []string) (map[string]int64, error)
	Wait(ctx context.Context)
}

// Config is what a pump needs.
type Config struct {
	State       *state.State
	Proposer    Proposer
	Source      Source
	ForgetAfter time.Duration // how long a client is kept while it is offline
	Logger      *slog.Logger
}

// Pump holds a leader's place in the feed. It is for one goroutine.
type Pump struct {
	cfg Config
	// head is the state as this pump left it. Its Position runs ahead of the state's over reads with nothing to say.
	head state.Head
}

// New returns a pump that works only when it is stepped. Run is the usual way to use one.
func New(cfg Config) *Pump {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	return &Pump{cfg: cfg}
}

// Run pumps until ctx ends. It logs failures and tries again.
func Run(ctx context.Context, cfg Config) {
	p := New(cfg)
	commits := make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		for ctx.Err() == nil {
			cfg.Source.Wait(ctx)
			select {
			case commits <- struct{}{}:
			case <-ctx.Done():
			}
		}
	})
	wg.Go(func() { p.keepForgetting(ctx) })

	for ctx.Err() == nil {
		began := time.Now()
		p.stepUntilDone(ctx)
		if len(cfg.State.Pending(1)) > 0 {
			continue
		}
		rested := time.Now().Add(min(restRatio*time.Since(began), longestRest))
		select {
		case <-commits:
		case <-cfg.State.Work():
			continue
		case <-ctx.Done():
		}
		select {
		case <-time.After(time.Until(rested)):
		case <-cfg.State.Work():
		case <-ctx.Done():
		}
	}
}

// stepUntilDone repeats a failing step. It logs an outage when it begins, when its cause changes, and when it ends.
func (p *Pump) stepUntilDone(ctx context.Context) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 20*time.Millisecond, time.Second
	var cause string
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, p.Step(ctx) },
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if err.Error() != cause {
				cause = err.Error()
				p.cfg.Logger.WarnContext(ctx, "the feed is held up; trying again", "error", err)
			}
		}))
	if err == nil && cause != "" {
		p.cfg.Logger.InfoContext(ctx, "the feed goes on")
	}
}
