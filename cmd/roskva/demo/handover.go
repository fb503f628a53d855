package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
)

const (
	writeEvery = 5 * time.Millisecond
	// writesAround is how many writes come before the soft failover, and how many after.
	writesAround = 50
)

// handBack moves the primary from west to east on purpose, and returns the longest that a write took meanwhile.
func (s *story) handBack(ctx context.Context) (pause time.Duration, err error) {
	s.chapter("The operator moves the primary back, under steady writes: dnsctl failover --to east")
	info := s.cluster.Info()
	cfg := client.Config{Key: info.APIKey}
	for _, node := range slices.Concat(info.Regions[1].Nodes, info.Regions[0].Nodes) {
		cfg.URLs = append(cfg.URLs, node.URL)
	}
	app, err := client.New(cfg)
	if err != nil {
		return 0, err
	}
	checkout, err := app.StartSession(ctx, "cart", time.Minute)
	if err != nil {
		return 0, err
	}
	s.say("A user begins a checkout: a session in %s, with the state %q", checkout.Export().Region, "cart")
	if pause, err = s.underWrites(ctx, app, s.failOverSoftly); err != nil {
		return 0, err
	}
	return pause, s.drain(ctx, checkout)
}

// underWrites does something while app writes, and returns the longest that a write took. One that fails is an error.
func (s *story) underWrites(ctx context.Context, app *client.Client, do func(context.Context) error) (longest time.Duration, err error) {
	var (
		writes   atomic.Int64
		stopping atomic.Bool
	)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		for ; !stopping.Load(); time.Sleep(writeEvery) {
			sent := time.Now()
			if _, err := app.Put(ctx, "orders/count", fmt.Append(nil, writes.Load())); err != nil {
				return fmt.Errorf("a write failed: %w", err)
			}
			longest = max(longest, time.Since(sent))
			writes.Add(1)
		}
		return nil
	})
	someWrites := func() error {
		goal := writes.Load() + writesAround
		return await.Nil(ctx, func() error {
			if writes.Load() < goal {
				return errors.New("the writes do not go on")
			}
			return nil
		})
	}
	both.Go(func() error {
		defer stopping.Store(true)
		if err := someWrites(); err != nil {
			return err
		}
		if err := do(ctx); err != nil {
			return err
		}
		return someWrites()
	})
	if err := both.Wait(); err != nil {
		return 0, err
	}
	s.say("Of %d writes, none failed. The slowest took %d ms", writes.Load(), longest.Milliseconds())
	return longest, nil
}

func (s *story) failOverSoftly(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	status, err := s.controllers().Failover(ctx, routing.Failover{To: "east"})
	if err == nil {
		status, err = s.controllers().AwaitHandover(ctx, status.Table)
	}
	if err == nil {
		s.say("East is primary, in epoch %d. West is %s", status.Epoch, status.Row("west").State)
	}
	return err
}

// drain finishes the checkout, which is what west waits for.
func (s *story) drain(ctx context.Context, checkout *client.Session) error {
	var state string
	if err := checkout.Read(ctx, &state); err != nil {
		return err
	}
	if err := checkout.Save(ctx, "paid"); err != nil {
		return err
	}
	s.say("The session goes on in %s: it reads %q, and saves %q", checkout.Export().Region, state, "paid")
	if err := s.watcher.reaches(ctx, "east"); err != nil {
		return err
	}
	written, err := checkout.Client().Put(ctx, order, []byte("delivered"))
	if err != nil {
		return err
	}
	if _, err := s.watcher.hears(ctx, written.Version); err != nil {
		return err
	}
	s.say("The watcher, which has no session, has been moved to east, and hears of version %d", written.Version)
	if err := checkout.End(ctx); err != nil {
		return err
	}
	return await.Nil(ctx, func() error {
		status, err := s.status(ctx)
		if state := status.Row("west").State; err != nil || state != routing.Drained {
			return errors.Join(err, fmt.Errorf("west is %s, not drained", state))
		}
		s.say("The checkout ends. With its last session gone, west is drained")
		return nil
	})
}
