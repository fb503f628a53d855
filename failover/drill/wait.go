package drill

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/duty"
)

// hopeless is an error that further waiting would not mend.
type hopeless struct{ error }

// until calls holds until it returns nil or a hopeless error, or patience has passed.
func until(ctx context.Context, what string, patience time.Duration, holds func() error) error {
	for began := time.Now(); ; {
		err := holds()
		if err == nil {
			return nil
		}
		if waited := time.Since(began); waited > patience || errors.As(err, new(hopeless)) {
			return fmt.Errorf("after %v it was still not so that %s: %w", waited.Round(time.Second), what, err)
		}
		if err := pause(ctx, pollEvery); err != nil {
			return err
		}
	}
}

func (r *run) untilStatus(ctx context.Context, what string, holds func(routing.Status) error) error {
	return until(ctx, what, r.Patience, func() error {
		status, err := r.controllers.Status(ctx)
		if err != nil {
			return err
		}
		return holds(status)
	})
}

func steady(ctx context.Context) error { return pause(ctx, steadyFor) }

func pause(ctx context.Context, d time.Duration) error {
	duty.Sleep(ctx, d)
	return context.Cause(ctx)
}
