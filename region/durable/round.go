package durable

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/replication/durable"
)

// recheck is how often a round that is held up reads the ledger, or tries for a heartbeat, again.
const recheck = 50 * time.Millisecond

// round is one wait for the successors. Its runner owns tenure and err until it closes done.
type round struct {
	done   chan struct{}
	tenure rules.Tenure // of its heartbeat; zero if it got none
	err    error
}

func (w *Waiter) heldUp(by string) { w.obstacle.Store(&by) }

// late is the error of a wait that has timed out.
func (w *Waiter) late() error {
	err := fmt.Errorf("durability_wait (%v) has passed", w.cfg.Node.DurabilityWait)
	if obstacle := w.obstacle.Load(); obstacle != nil {
		return fmt.Errorf("%w: %s", err, *obstacle)
	}
	return err
}

func (w *Waiter) run(ctx context.Context, r *round) {
	defer close(r.done)
	ctx, cancel := context.WithTimeout(ctx, w.cfg.Node.DurabilityWait)
	defer cancel()
	beat, err := w.beat(ctx)
	if err == nil {
		r.tenure.Epoch = beat.Epoch
		err = w.gather(ctx, r, beat)
	}
	if r.err = err; err != nil && ctx.Err() != nil {
		r.err = w.late()
	}
}

// beat logs the round's heartbeat. It outlasts a fence that has only lapsed, since that can be renewed.
func (w *Waiter) beat(ctx context.Context) (durable.Beat, error) {
	w.heldUp("the database of " + w.home + " has not committed a heartbeat")
	for {
		beat, err := w.log.Beat(ctx)
		if err == nil {
			return beat, nil
		}
		if errors.Is(err, durable.ErrFenced) {
			if db, err := w.cfg.Ledger(ctx); err == nil && !db.Leads(db.Progress.Epoch) {
				return beat, ErrEpochEnded
			}
			w.heldUp(w.home + " cannot show that it is still primary")
		}
		if !duty.Sleep(ctx, recheck) {
			return beat, ctx.Err()
		}
	}
}

// gather waits until every counted region has beat, a successor among them.
func (w *Waiter) gather(ctx context.Context, r *round, beat durable.Beat) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ticker := time.NewTicker(recheck)
	defer ticker.Stop()

	var (
		confirmations = make(chan string)
		confirmed     = map[string]bool{} // has a key for each region that was asked
		db, err       = w.cfg.Ledger(ctx)
	)
	for {
		if r.tenure.Run == 0 {
			r.tenure.Run = db.Run
		}
		standing, missing := rules.Confirm(db, beat.Epoch, confirmed)
		switch {
		case err != nil:
			w.heldUp("the database of " + w.home + " does not answer")
		case standing == rules.EpochEnded:
			return ErrEpochEnded
		case standing == rules.NoSuccessor:
			return ErrNoSuccessor
		case standing == rules.Unconfirmed:
			w.heldUp("there is no confirmation from " + strings.Join(missing, " or "))
		case standing == rules.NotAdded:
			w.heldUp("the controllers have not yet made " + strings.Join(db.Ledger.Counted(), " or ") + " a successor")
		default:
			return nil
		}
		for _, region := range missing {
			if _, asked := confirmed[region]; !asked {
				confirmed[region] = false
				calls.Go(func() {
					if w.ask(ctx, region, beat) {
						send(ctx, confirmations, region)
					}
				})
			}
		}
		select {
		case region := <-confirmations:
			confirmed[region] = true
		case <-ticker.C:
			db, err = w.cfg.Ledger(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
