package controller

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
)

func (c *Controller) addRegion(ctx context.Context, order routing.Membership, operator string) (routing.Table, error) {
	table, name := c.machine.Table(), routing.Name(order.Region)
	if table.Has(name) {
		return table, nil
	}
	if !slices.Contains(c.cfg.RegionNames(), name) {
		return table, wire.Conflictf("the config of controller %s has no region %q, only: %s. Add it to `regions` of every node and controller, "+
			"and restart them one at a time", c.cfg.Name, name, strings.Join(c.cfg.RegionNames(), ", "))
	}
	change := ordered(table, routing.Enrol, name, operator, "added")
	next, err := try(table, change)
	if err != nil {
		return table, err
	}
	// A leader that cannot find a successor gets no promise from it, and a controller that cannot has no vote on it.
	if old := c.oldConfigs(ctx, next); len(old) > 0 {
		return table, wire.Conflictf("%s cannot be added yet: %s", name, strings.Join(old, "; "))
	}
	return c.alter(ctx, table, change, order.DryRun)
}

func (c *Controller) removeRegion(ctx context.Context, order routing.Membership, operator string) (routing.Table, error) {
	table, name := c.machine.Table(), routing.Name(order.Region)
	switch {
	case table.Has(name):
		return c.alter(ctx, table, ordered(table, routing.Retire, name, operator, "removed"), order.DryRun)
	case slices.Contains(c.cfg.RegionNames(), name):
		return table, nil
	}
	return table, wire.Conflictf("there is no region %q; the routing table has: %s", name, strings.Join(table.Names(), ", "))
}

// oldConfigs returns a warning for each node and controller that answers, and whose config lacks a region of the table.
// It asks them now, since the last of them may have been restarted a moment ago.
func (c *Controller) oldConfigs(ctx context.Context, table routing.Table) (warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, c.probeTimeout())
	defer cancel()
	var (
		calls sync.WaitGroup
		mu    sync.Mutex // guards warnings
	)
	warn := func(found ...string) {
		mu.Lock()
		defer mu.Unlock()
		warnings = append(warnings, found...)
	}
	for _, name := range table.Names() {
		for _, node := range c.cfg.NodesOf(name, 0) {
			calls.Go(func() { warn(lacking(c.probe(ctx, name, node), table)...) })
		}
	}
	for _, other := range c.cfg.Controllers {
		calls.Go(func() {
			view, err := peer.Call[rules.View](ctx, c.peers, other.Peer, pathView, struct{}{})
			for _, name := range table.Names() {
				if _, known := view[name]; err == nil && !known {
					warn(routing.Lacks("controller "+other.Name, name))
				}
			}
		})
	}
	calls.Wait()
	slices.Sort(warnings)
	return warnings
}

func (c *Controller) drain(ctx context.Context, order routing.Service, operator string) (routing.Table, error) {
	table := c.machine.Table()
	change := ordered(table, routing.Drain, routing.Name(order.Region), operator, "")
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
	return c.alter(ctx, table, ordered(table, routing.Restore, name, operator, ""), false)
}
