package controller

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/wire"
)

// request decides on a primary's request. Any controller takes it.
func (c *Controller) request(ctx context.Context, change routing.Change) (routing.Table, error) {
	if !slices.Contains([]routing.Kind{routing.Add, routing.Drop, routing.Claim, routing.Resume, routing.HandOver, routing.Abort}, change.Kind) {
		return routing.Table{}, wire.BadRequestf("a region cannot ask for %q", change.Kind)
	}
	change.By = "region " + c.machine.Table().Primary
	return c.decide(ctx, change)
}

// decide applies one change. If this controller's table is behind, Raft refuses the result.
func (c *Controller) decide(ctx context.Context, change routing.Change) (routing.Table, error) {
	next, err := try(c.machine.Table(), change)
	if err != nil {
		return next, err
	}
	return next, c.commit(ctx, change, next)
}

// try returns the table that a change would lead to, or the rules' refusal as a conflict.
func try(table routing.Table, change routing.Change) (routing.Table, error) {
	next, err := rules.Decide(table, change, time.Now().UTC())
	if err != nil {
		return table, wire.Conflictf("%v", err)
	}
	return next, nil
}

// commit has Raft take the next table, with its entry in the history.
func (c *Controller) commit(ctx context.Context, change routing.Change, next routing.Table) error {
	decision := rules.Record(c.machine.Table(), next, change, time.Now().UTC())
	result, err := c.propose(ctx, record{Table: next, History: []routing.Decision{decision}})
	if err != nil {
		return wire.Problemf(http.StatusServiceUnavailable, wire.CodeOutcomeUnknown,
			"the controllers did not confirm the decision; check that a majority of them is up, and look at the status: %v", err)
	}
	if len(result) == 0 {
		return wire.Conflictf("%v", rules.ErrOutdated)
	}
	c.log.Info("decided", "change", change.Kind, "region", change.Region, "by", decision.By, "why", change.Why,
		"version", next.Version, "epoch", next.Epoch, "primary", next.Primary, "successors", next.Successors)
	return nil
}

func (c *Controller) propose(ctx context.Context, r record) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timing.Lease)
	defer cancel()
	r.Format = recordFormat
	command, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	_, result, err := c.group.Propose(ctx, command)
	return result, err
}
