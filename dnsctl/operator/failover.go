package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/wire"
)

const (
	// Rounds over all controllers span an election of their leader.
	rounds       = 5
	roundPause   = 750 * time.Millisecond
	pollInterval = 100 * time.Millisecond
)

// Failover asks the controllers to move the primary, and returns the table that they decided on.
func (c Controllers) Failover(ctx context.Context, request routing.Failover) (routing.Status, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return routing.Status{}, err
	}
	var failure error
	for range rounds {
		views, err := c.survey(ctx)
		if err != nil && failure == nil {
			return routing.Status{}, err
		}
		for _, v := range views {
			status, err := c.call(ctx, http.MethodPost, v.url+routing.PathFailover, body)
			if err == nil {
				return status, nil
			}
			problem, answered := errors.AsType[*wire.Problem](err)
			refused := answered && problem.Status < http.StatusInternalServerError
			// A request whose reply was lost may have been carried out, and a repeat of it is refused.
			if !request.DryRun && (!refused || failure != nil) {
				if now, err := c.Status(ctx); err == nil && now.Primary == request.To {
					return now, nil
				}
			}
			if refused {
				return routing.Status{}, problem
			}
			failure = err
		}
		if !pause(ctx, roundPause) {
			break
		}
	}
	return routing.Status{}, fmt.Errorf("no controller confirmed the request; it needs a majority of them, and `dnsctl status` shows who is primary: %w", failure)
}

// AwaitWritable waits until the primary of decided admits writes, or ctx ends.
func (c Controllers) AwaitWritable(ctx context.Context, decided routing.Table) (routing.Status, error) {
	for {
		// Failures pass: the controllers may be restarting, and the promotion goes on without this caller.
		if status, err := c.Status(ctx); err == nil && status.Version >= decided.Version {
			if status.Primary != decided.Primary {
				return status, fmt.Errorf("the primary moved on to %s before %s admitted writes; see `dnsctl status`", status.Primary, decided.Primary)
			}
			for _, region := range status.Regions {
				if region.Name == decided.Primary && region.Writable {
					return status, nil
				}
			}
		}
		if !pause(ctx, pollInterval) {
			return routing.Status{}, fmt.Errorf("%s is primary but does not admit writes yet; the failover goes on, see `dnsctl status`: %w", decided.Primary, context.Cause(ctx))
		}
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
