package controller

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/wire"
)

const (
	// obstacleWait is well within the time that dnsctl gives a controller to answer.
	obstacleWait = 2500 * time.Millisecond
	defaultDrain = 10 * time.Minute
	longestDrain = 30 * 24 * time.Hour
)

func (c *Controller) failover(ctx context.Context, order routing.Failover, operator string) (routing.Table, error) {
	if !order.Hard {
		return c.handOver(ctx, order, operator)
	}
	table := c.machine.Table()
	change := table.Change(routing.Promote, routing.Name(order.To), "a hard failover by "+operator)
	next, err := rules.Decide(table, change, time.Now().UTC())
	if err != nil {
		return table, conflictf("%v", err)
	}
	if why := c.unable(ctx, table, change.Region); why != "" {
		return table, conflictf("%s, so the primary stays in %s", why, table.Primary)
	}
	if order.DryRun {
		return next, nil
	}
	return next, c.commit(ctx, change, next)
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
		status := c.Status()
		table := status.Table
		change := table.Change(routing.Propose, routing.Name(order.To), "a soft failover by "+operator)
		change.Drain = drain
		next, err := rules.Decide(table, change, time.Now().UTC())
		if err != nil {
			return table, conflictf("%v", err)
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
			return table, conflictf("the primary stays in %s, since %s", table.Primary, strings.Join(obstacles, "; and "))
		}
		c.probes.hurry()
	}
}

func (c *Controller) drain(ctx context.Context, order routing.Service, operator string) (routing.Table, error) {
	table := c.machine.Table()
	change := table.Change(routing.Drain, routing.Name(order.Region), "by "+operator)
	var err error
	if change.Drain, err = drainOf(order.DrainMS); err != nil {
		return table, err
	}
	return c.alter(ctx, table, change, false)
}

func (c *Controller) restore(ctx context.Context, order routing.Service, operator string) (routing.Table, error) {
	table, name := c.machine.Table(), routing.Name(order.Region)
	if region, ok := table.Region(name); ok && !region.Out {
		return table, nil
	}
	return c.alter(ctx, table, table.Change(routing.Restore, name, "by "+operator), false)
}

func drainOf(ms *int64) (time.Duration, error) {
	switch {
	case ms == nil:
		return defaultDrain, nil
	case *ms < 0 || *ms > longestDrain.Milliseconds():
		return 0, wire.Problemf(http.StatusBadRequest, wire.CodeBadRequest, "a drain's deadline must be from 0 to %s", longestDrain)
	}
	return time.Duration(*ms) * time.Millisecond, nil
}
