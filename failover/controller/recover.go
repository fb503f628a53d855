package controller

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/wire"
)

// recover gives new controllers the latest table that a node has.
func (c *Controller) recover(ctx context.Context, order routing.Recovery, operator string) (routing.Table, error) {
	if table := c.machine.Table(); table.Version > 0 {
		return table, wire.Conflictf("controller %s has a routing table, so there is nothing to recover. If a majority of controllers is lost for good, "+
			"first start all of them with empty folders", c.cfg.Name)
	}
	if c.group.Leader() == "" {
		return routing.Table{}, wire.Unavailablef("the controllers have no leader; a new group forms once all that the config lists are up, each with an empty folder")
	}
	last, heard := c.askNodes(ctx)
	if last.Version == 0 {
		return last, wire.Conflictf("no node has answered with a routing table; start the nodes of every region that is left")
	}
	silent := slices.DeleteFunc(last.Names(), func(name string) bool { return heard[name] })
	change := ordered(last, routing.Recover, "", operator, "a recovery")
	if len(silent) > 0 {
		if !order.Force {
			return last, wire.Conflictf("no node of %s is ready, so a later decision may be known there, even that it is primary. "+
				"Start it; or, once you are sure that it takes no writes, add --force", strings.Join(silent, " or "))
		}
		change.Why += ", without " + strings.Join(silent, " and ")
	}
	next := rules.Recover(last, len(silent) == 0)
	if order.DryRun {
		return next, nil
	}
	return next, c.commit(ctx, change, next)
}

// askNodes returns the latest table that a node has shown, be it one that is lost since, and the regions whose databases
// that takes into account now.
func (c *Controller) askNodes(ctx context.Context) (last routing.Table, heard map[string]bool) {
	last, heard = c.probes.latestTable(), map[string]bool{}
	var (
		calls sync.WaitGroup
		mu    sync.Mutex // guards last and heard
	)
	for _, region := range c.cfg.Regions {
		for _, node := range region.Nodes {
			calls.Go(func() {
				health := c.probe(ctx, region.Name, node)
				mu.Lock()
				defer mu.Unlock()
				heard[region.Name] = heard[region.Name] || health.Ready
				if health.Table != nil && health.Table.Supersedes(last) {
					last = *health.Table
				}
			})
		}
	}
	calls.Wait()
	return last, heard
}
