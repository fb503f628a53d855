package controller

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/httpserve"
	"github.com/roskva/roskva/internal/wire"
)

const (
	maxOrderBytes = 4 << 10
	// obstacleWait is how long an order waits for obstacles to pass. It is well within the time that dnsctl gives a
	// controller to answer.
	obstacleWait = 2500 * time.Millisecond
	longestDrain = 30 * 24 * time.Hour
	// longestWhy is in bytes. A reason stays in the history, and in the table that goes with every promise.
	longestWhy = 400
)

// order serves an operator's request to change the table, and answers with the status that it leads to.
func order[Order any](c *Controller, carryOut func(ctx context.Context, order Order, operator string) (routing.Table, error)) httpserve.Handler {
	return c.operator(func(w http.ResponseWriter, r *http.Request, operator string) error {
		var order Order
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrderBytes)).Decode(&order); err != nil {
			return wire.BadRequestf("the body is not the JSON that %s takes: %v", r.URL.Path, err)
		}
		if c.machine.Table().Version == 0 && strings.TrimSuffix(r.URL.Path, "/") != routing.PathRecover {
			return c.tableless()
		}
		table, err := carryOut(r.Context(), order, operator)
		if err == nil {
			wire.WriteJSON(w, http.StatusOK, shown(c.status(table)))
		}
		return err
	})
}

// alter carries out an operator's change.
func (c *Controller) alter(ctx context.Context, table routing.Table, change routing.Change, dryRun bool) (routing.Table, error) {
	next, err := try(table, change)
	if err != nil || dryRun {
		return next, err
	}
	err = c.commit(ctx, change, next)
	if problem, ok := errors.AsType[*wire.Problem](err); ok && problem.Code == wire.CodeConflict {
		// Another decision came first, which says nothing against this one.
		return table, wire.Unavailablef("%s; try again", problem.Detail)
	}
	return next, err
}

// ordered returns a change that an operator asks for.
func ordered(table routing.Table, kind routing.Kind, region, operator, what string) routing.Change {
	change := table.Change(kind, region, strings.TrimSpace(what+" by "+operator))
	change.By = "operator " + operator
	return change
}

// because adds the operator's own words, if there are any.
func because(change routing.Change, why string) routing.Change {
	if why = strings.TrimSpace(why); why != "" {
		if len(why) > longestWhy {
			why = strings.ToValidUTF8(why[:longestWhy], "") + "…"
		}
		change.Why += ": " + why
	}
	return change
}

func drainOf(ms *int64) (time.Duration, error) {
	switch {
	case ms == nil:
		return rules.DefaultDrain, nil
	case *ms < 0 || *ms > longestDrain.Milliseconds():
		return 0, wire.BadRequestf("a drain's deadline must be from 0 to %s", longestDrain)
	}
	return time.Duration(*ms) * time.Millisecond, nil
}
