package controller

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/wire"
)

var drillID = regexp.MustCompile(`^[A-Za-z0-9-]{1,64}$`)

// pulse is a sign of life from whoever runs a drill. It stays out of Raft, so that a silence ends without a majority too.
type pulse struct {
	routing.DrillPulse
	at    time.Time
	since time.Time // from when the pulses have been the same
}

func (c *Controller) beginDrill(ctx context.Context, order routing.DrillOrder, operator string) (routing.Table, error) {
	if !drillID.MatchString(order.ID) {
		return routing.Table{}, wire.BadRequestf("a drill's id must be 1 to 64 letters, digits and hyphens")
	}
	what, to := "a soft drill", routing.Name(order.To)
	if order.Hard {
		what, to = "a hard drill", ""
	}
	for giveUp := time.Now().Add(obstacleWait); ; time.Sleep(obstacleWait / 20) {
		table := c.machine.Table()
		if table.Drill != nil && table.Drill.ID == order.ID {
			return table, nil
		}
		change := ordered(table, routing.BeginDrill, "", operator, what)
		change.Drill = &routing.Drill{ID: order.ID, Hard: order.Hard, Operator: operator}
		if _, err := try(table, change); err != nil {
			return table, err
		}
		obstacles := rules.DrillObstacles(c.status(table), order.Hard, to, c.timing)
		for _, name := range table.Successors {
			if to == "" || name == to {
				obstacles = append(obstacles, c.unable(ctx, table, name))
			}
		}
		switch obstacles = slices.DeleteFunc(obstacles, func(why string) bool { return why == "" }); {
		case len(obstacles) == 0:
			return c.alter(ctx, table, change, order.DryRun)
		case time.Now().After(giveUp) || ctx.Err() != nil:
			return table, wire.Conflictf("a drill is not safe now, since %s", strings.Join(obstacles, "; and "))
		}
		c.probes.hurry()
	}
}

func (c *Controller) keepDrill(_ context.Context, order routing.DrillPulse, _ string) (routing.Table, error) {
	table := c.machine.Table()
	if table.Drill == nil || table.Drill.ID != order.ID {
		return table, wire.Conflictf("controller %s knows of no drill %q; it may have ended", c.cfg.Name, order.ID)
	}
	next := pulse{order, time.Now(), time.Now()}
	if was := c.pulse.Load(); was != nil && was.DrillPulse == order {
		next.since = was.since
	}
	c.pulse.Store(&next)
	c.probes.hurry() // With a long down_after, a silence would lapse between the usual probes.
	return table, nil
}

func (c *Controller) endDrill(ctx context.Context, order routing.DrillEnd, operator string) (routing.Table, error) {
	table := c.machine.Table()
	if table.Drill == nil || table.Drill.ID != order.ID {
		return table, nil
	}
	return c.alter(ctx, table, because(ordered(table, routing.EndDrill, "", operator, ""), order.Result), false)
}

// unkept returns for how long the table's drill has had no pulse here.
func (c *Controller) unkept() time.Duration {
	state := c.machine.load()
	if last := c.pulse.Load(); last != nil && last.at.After(state.drilled) {
		return time.Since(last.at)
	}
	return time.Since(state.drilled)
}

// silence returns for how long the region's nodes are to be silent. That is not at all while no other region could
// serve in its place, so that a real fault during a drill does not add to it.
func (c *Controller) silence(table routing.Table, region string) time.Duration {
	drill, last := table.Drill, c.pulse.Load()
	if drill == nil || !drill.Hard || drill.Region != region || last == nil || last.ID != drill.ID || !last.Silence {
		return 0
	}
	others, view := []string{table.Primary}, c.probes.view()
	if table.Primary == region {
		if others = table.Successors; table.IsOff(routing.AutoFailover) || !table.PrimarySince.Before(drill.Since) {
			return 0
		}
	}
	if !slices.ContainsFunc(others, func(name string) bool { return view[name].Healthy || view[name].For < c.timing.DownAfter/2 }) {
		return 0
	}
	// A healthy successor may still fail to take over, as when the controllers have lost their majority.
	if time.Since(last.since) > c.timing.DownAfter+c.timing.Lease+2*routing.DrillLease &&
		(table.Primary == region || c.group.Leader() == "" || !c.probes.snapshot()[table.Primary].summary().Writable) {
		return 0
	}
	return max(0, routing.DrillLease-time.Since(last.at))
}
