package controller

import (
	"context"
	"strings"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/wire"
)

func (c *Controller) failover(ctx context.Context, order routing.Failover, operator string) (routing.Table, error) {
	if !order.Hard && !order.Force {
		return c.handOver(ctx, order, operator)
	}
	table := c.machine.Table()
	kind, what := routing.Promote, "a hard failover"
	if order.Force {
		kind, what = routing.Force, "a forced failover"
	}
	change := because(ordered(table, kind, routing.Name(order.To), operator, what), order.Why)
	if _, err := try(table, change); err != nil { // Its reason is better than the controllers'.
		return table, err
	}
	if order.Force {
		if !c.poll(ctx, table, func(panel rules.Panel) bool { return panel.CanBeForced(change.Region) }) {
			return table, wire.Conflictf("no majority of controllers finds %s healthy with a whole copy of the data, so it could admit no writes; "+
				"start it, or restore its database", change.Region)
		}
	} else if why := c.unable(ctx, table, change.Region); why != "" {
		return table, wire.Conflictf("%s, so the primary stays in %s", why, table.Primary)
	}
	return c.alter(ctx, table, change, order.DryRun)
}

// unable says why the role may not be moved to the region, or returns "".
func (c *Controller) unable(ctx context.Context, table routing.Table, region string) string {
	if c.poll(ctx, table, func(panel rules.Panel) bool { return panel.CanTakeOver(region, 0) }) {
		return ""
	}
	return "no majority of controllers finds " + region + " healthy and following the primary"
}

// handOver starts a soft failover. What probes have found may be a moment old, so it gives obstacles a moment to pass.
func (c *Controller) handOver(ctx context.Context, order routing.Failover, operator string) (routing.Table, error) {
	drain, err := drainOf(order.DrainMS)
	if err != nil {
		return routing.Table{}, err
	}
	for giveUp := time.Now().Add(obstacleWait); ; time.Sleep(obstacleWait / 20) {
		status := c.status(c.machine.Table())
		table := status.Table
		change := because(ordered(table, routing.Propose, routing.Name(order.To), operator, "a soft failover"), order.Why)
		change.Drain = drain
		next, err := try(table, change)
		if err != nil {
			return table, err
		}
		obstacles := rules.Obstacles(status, change.Region, c.timing)
		if why := c.unable(ctx, table, change.Region); why != "" {
			obstacles = append(obstacles, why)
		}
		switch {
		case len(obstacles) == 0 && order.DryRun:
			return rules.Decide(next, next.Change(routing.HandOver, table.Primary, ""), time.Now().UTC())
		case len(obstacles) == 0:
			return c.alter(ctx, table, change, false)
		case time.Now().After(giveUp) || ctx.Err() != nil:
			return table, wire.Conflictf("the primary stays in %s, since %s", table.Primary, strings.Join(obstacles, "; and "))
		}
		c.probes.hurry()
	}
}
