package controller

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/httpserve"
	"github.com/roskva/roskva/internal/wire"
)

const maxOrderBytes = 4 << 10

// routes is the operators' API.
func (c *Controller) routes() http.Handler {
	return httpserve.Routes(map[string]httpserve.Handler{
		"GET /healthz": httpserve.Alive,
		"GET " + routing.PathStatus: c.operator(func(w http.ResponseWriter, _ *http.Request, _ string) error {
			wire.WriteJSON(w, http.StatusOK, c.Status())
			return nil
		}),
		"POST " + routing.PathFailover: c.operator(func(w http.ResponseWriter, r *http.Request, operator string) error {
			var order routing.Failover
			if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrderBytes)).Decode(&order); err != nil {
				return wire.Problemf(http.StatusBadRequest, wire.CodeBadRequest, "the body is not a failover request in JSON: %v", err)
			}
			table, err := c.failover(r.Context(), order, operator)
			if err == nil {
				wire.WriteJSON(w, http.StatusOK, c.probes.status(table))
			}
			return err
		}),
	})
}

// operator lets through requests that have an operator token, once there is a table.
func (c *Controller) operator(next func(w http.ResponseWriter, r *http.Request, operator string) error) httpserve.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		name, ok := c.cfg.Operator(wire.Bearer(r))
		if !ok {
			return wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthorized, "this needs one of the controller's operator_tokens, as a Bearer token")
		}
		if c.machine.Table().Version == 0 {
			return wire.Problemf(http.StatusServiceUnavailable, wire.CodeUnavailable, "controller %s has no routing table yet; it waits for the others", c.cfg.Name)
		}
		return next(w, r, name)
	}
}

func (c *Controller) failover(ctx context.Context, order routing.Failover, operator string) (routing.Table, error) {
	table := c.machine.Table()
	if !order.Hard {
		return table, wire.Problemf(http.StatusBadRequest, wire.CodeBadRequest, "only a hard failover is available in this version")
	}
	change := table.Change(routing.Promote, strings.ToLower(order.To), "a hard failover by "+operator)
	next, err := rules.Decide(table, change, time.Now().UTC())
	if err != nil {
		return table, wire.Problemf(http.StatusConflict, wire.CodeConflict, "%v", err)
	}
	if !c.poll(ctx, func(panel rules.Panel) bool { return panel.CanTakeOver(change.Region, 0) }) {
		return table, wire.Problemf(http.StatusConflict, wire.CodeConflict,
			"no majority of controllers finds %s healthy and following the primary, so the primary stays in %s", change.Region, table.Primary)
	}
	if order.DryRun {
		return next, nil
	}
	return next, c.commit(ctx, change, next)
}
