package pump

import (
	"context"
	"fmt"
	"time"

	"github.com/roskva/roskva/region/state"
)

// Forget drops the clients that are overdue at now. It needs no database, and may run beside Step.
func (p *Pump) Forget(ctx context.Context, now time.Time) error {
	for {
		overdue := p.cfg.State.Overdue(now, p.cfg.ForgetAfter, batchIDs)
		if len(overdue.Tokens) == 0 {
			return nil
		}
		if _, _, err := p.propose(ctx, overdue); err != nil {
			return fmt.Errorf("forget offline clients: %w", err)
		}
	}
}

func (p *Pump) keepForgetting(ctx context.Context) {
	// Two intervals, so that after a time with no leader the nodes can first vouch for those still connected.
	tick := time.NewTicker(2 * state.TouchEvery(p.cfg.ForgetAfter, true))
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			if err := p.Forget(ctx, time.Now()); err != nil && ctx.Err() == nil {
				p.cfg.Logger.WarnContext(ctx, "offline clients are kept for now", "error", err)
			}
		}
	}
}
