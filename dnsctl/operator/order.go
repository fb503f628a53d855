package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/wire"
)

const (
	// Rounds over all controllers span an election of their leader.
	rounds       = 5
	roundPause   = 750 * time.Millisecond
	pollInterval = 100 * time.Millisecond
)

// order has some controller carry out a request. done tells from a status that this has happened.
func (c Controllers) order(ctx context.Context, path string, request any, done func(routing.Status) bool) (routing.Status, error) {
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
			status, err := c.call(ctx, http.MethodPost, v.url+path, body)
			if err == nil {
				return status, nil
			}
			problem, answered := errors.AsType[*wire.Problem](err)
			refused := answered && problem.Status < http.StatusInternalServerError
			// A request whose reply was lost may have been carried out, and a repeat of it may be refused.
			if !refused || failure != nil {
				if now, err := c.Status(ctx); err == nil && done(now) {
					return now, nil
				}
			}
			if refused {
				return routing.Status{}, problem
			}
			failure = err
		}
		if !duty.Sleep(ctx, roundPause) {
			break
		}
	}
	return routing.Status{}, fmt.Errorf("no controller confirmed the request; it needs a majority of them, and `dnsctl status` shows how things stand: %w", failure)
}

// repeatable is the done of an order whose repeat does no harm.
func repeatable(routing.Status) bool { return false }

// await polls the status, from decided on, until done is true of it. It reports whether that came before ctx ended.
func (c Controllers) await(ctx context.Context, decided routing.Table, done func(routing.Status) bool) (routing.Status, bool) {
	for {
		// Failures pass: the controllers may be restarting, and what was decided goes on without this caller.
		if status, err := c.Status(ctx); err == nil && status.Version >= decided.Version && done(status) {
			return status, true
		}
		if !duty.Sleep(ctx, pollInterval) {
			return routing.Status{}, false
		}
	}
}
