package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

type transition struct {
	on       routing.Kind
	from, to routing.State
	reason   string
}

// transitions lists every way in which a region's state changes.
func transitions() []transition {
	return []transition{
		{routing.Fail, routing.Up, routing.Down, "a majority of controllers find it unhealthy"},
		{routing.Fail, routing.Recovering, routing.Down, "a majority of controllers find it unhealthy"},
		{routing.Fail, routing.Draining, routing.Down, "a majority of controllers find it unhealthy"},
		{routing.Fail, routing.Drained, routing.Down, "a majority of controllers find it unhealthy"},
		{routing.Revive, routing.Down, routing.Recovering, "it is healthy again, and catching up"},
		{routing.Block, routing.Up, routing.Recovering, "it cannot follow the primary"},
		{routing.Block, routing.Draining, routing.Recovering, "it cannot follow the primary"},
		{routing.Block, routing.Drained, routing.Recovering, "it cannot follow the primary"},
		{routing.Join, routing.Recovering, routing.Up, "it follows the primary"},
		{routing.Join, routing.Down, routing.Up, "it is healthy again"},
		{routing.Promote, routing.Up, routing.Up, "promoted"},
		{routing.Promote, routing.Recovering, routing.Up, "promoted"},
		{routing.Promote, routing.Down, routing.Up, "promoted"},
		{routing.Promote, routing.Draining, routing.Up, "promoted"},
		{routing.Promote, routing.Drained, routing.Up, "promoted"},
		{routing.Depose, routing.Up, routing.Down, "it lost the primary role"},
		{routing.Depose, routing.Down, routing.Down, "it lost the primary role"},
		{routing.HandOver, routing.Up, routing.Draining, "it handed the primary role over"},
		{routing.Drain, routing.Up, routing.Draining, "taken out of service"},
		{routing.Drain, routing.Draining, routing.Draining, "taken out of service"},
		{routing.Drain, routing.Drained, routing.Drained, "taken out of service"},
		{routing.Drain, routing.Down, routing.Down, "it is unhealthy, and taken out of service"},
		{routing.Drain, routing.Recovering, routing.Recovering, "it is catching up, and taken out of service"},
		{routing.Finish, routing.Draining, routing.Drained, "it has drained"},
		{routing.Finish, routing.Recovering, routing.Drained, "it follows the primary, and is still out of service"},
		{routing.Restore, routing.Draining, routing.Up, "restored"},
		{routing.Restore, routing.Drained, routing.Up, "restored"},
		{routing.Restore, routing.Down, routing.Down, "it is unhealthy, and restored"},
		{routing.Restore, routing.Recovering, routing.Recovering, "it is catching up, and restored"},
	}
}

// move changes a region's state in a table that nobody else has yet.
func move(table routing.Table, change routing.Change, now time.Time) error {
	region := &table.Regions[slices.IndexFunc(table.Regions, func(r routing.Region) bool { return r.Name == change.Region })]
	for _, t := range transitions() {
		if t.on != change.Kind || t.from != region.State {
			continue
		}
		if t.to != t.from {
			region.State, region.Since = t.to, now
		}
		switch change.Kind {
		case routing.Drain, routing.HandOver:
			region.Out, region.Deadline = true, now.Add(change.Drain)
		case routing.Restore, routing.Promote:
			region.Out = false
		}
		if region.State != routing.Draining {
			region.Deadline = time.Time{}
		}
		if region.Reason = t.reason; change.Why != "" {
			region.Reason += ": " + change.Why
		}
		return nil
	}
	return fmt.Errorf("%q does not apply to %s while it is %s", change.Kind, region.Name, region.State)
}
