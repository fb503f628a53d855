package rules

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

func decideDrill(table *routing.Table, change routing.Change, now time.Time) error {
	switch running := table.Drill; {
	case change.Kind == routing.EndDrill && running == nil:
		return errors.New("no drill is under way")
	case change.Kind == routing.EndDrill:
		table.Drill = nil
	case running != nil:
		return fmt.Errorf("a drill by %s has been under way since %s; run one at a time", running.Operator, running.Since.Format(time.RFC3339))
	default:
		drill := *change.Drill
		drill.Region, drill.Since = table.Primary, now
		table.Drill = &drill
	}
	return nil
}

// DrillObstacles says why a drill would not be safe now, by one controller's status. With no target, any successor will do.
func DrillObstacles(status routing.Status, hard bool, to string, timing Timing) []string {
	if len(status.Successors) == 0 {
		return []string{"no region is a successor, so none could take over"}
	}
	var obstacles []string
	if to != "" && !status.IsSuccessor(to) {
		obstacles = append(obstacles, to+" is no successor")
	}
	if status.Handover != nil {
		obstacles = append(obstacles, "a handover is under way")
	}
	if hard && status.IsOff(routing.AutoFailover) {
		obstacles = append(obstacles, "auto-failover is off, so nobody would replace the silent primary")
	}
	for _, name := range status.Names() {
		for _, s := range status.Stops(name) {
			obstacles = append(obstacles, s.String()+", so the drill's own requests would fail")
		}
	}
	if !status.Row(status.Primary).Writable {
		return append(obstacles, status.Primary+" does not admit writes")
	}
	// The controllers may choose any successor, and all must follow it.
	for _, name := range status.Successors {
		if to == "" || name == to {
			obstacles = append(obstacles, Obstacles(status, name, timing)...)
		}
	}
	slices.Sort(obstacles)
	return slices.Compact(obstacles)
}
