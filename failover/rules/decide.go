package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

// ErrOutdated refuses a change that was asked of another table than the current one.
var ErrOutdated = errors.New("the routing table has changed meanwhile")

// Decide is rule 2: it applies one change to the table that the change was asked of.
func Decide(table routing.Table, change routing.Change, now time.Time) (routing.Table, error) {
	if change.Deployment != table.Deployment || change.Version != table.Version {
		return table, ErrOutdated
	}
	if err := checkSubject(table, change); err != nil {
		return table, err
	}
	next := table
	next.Version++
	next.Regions = slices.Clone(table.Regions)
	others := slices.DeleteFunc(append([]string{}, table.Successors...), func(name string) bool { return name == change.Region })
	var err error
	switch change.Kind {
	case routing.Begin:
		next.Begun = true
	case routing.Add:
		// The primary may ask before any probe has shown its history.
		next.Begun, next.Successors = true, append(others, change.Region)
	case routing.Drop:
		// Dropping a region that is no successor still makes a later table, which is what frees the primary of a
		// candidate whose add may be under way.
		next.Successors = others
	case routing.Enrol:
		next.Regions = append(next.Regions, routing.Region{Name: change.Region, State: routing.Recovering, Since: now, Reason: joining})
	case routing.Retire:
		// As after a drop, the primary counts the region until it has this table.
		next.Successors = others
		next.Regions = slices.DeleteFunc(next.Regions, func(r routing.Region) bool { return r.Name == change.Region })
		dropSwitches(&next, func(s routing.Switch) bool { return s.Region == change.Region })
	case routing.Claim:
		if table.Claim != 0 {
			return table, fmt.Errorf("epoch %d is claimed already", table.Epoch)
		}
		next.Claim = change.Run
	case routing.Resume:
		next.Epoch, next.Claim, next.HandedBy = table.Epoch+1, change.Run, ""
		abort(&next, "the primary's database has restarted")
	case routing.Propose, routing.HandOver, routing.Abort:
		err = decideHandover(table, &next, change, now)
	case routing.Promote, routing.Force:
		if !table.IsSuccessor(change.Region) && change.Kind != routing.Force {
			return table, fmt.Errorf("%s is no successor, so it may lack writes and has promised nothing to %s; only --force makes it primary", change.Region, table.Primary)
		}
		succeed(&next, change.Region, now)
		abort(&next, change.Why)
		next.Damping = change.Damping
		err = errors.Join(move(next, table.Change(routing.Promote, change.Region, change.Why), now), move(next, table.Change(routing.Depose, table.Primary, change.Why), now))
	case routing.AddCell, routing.DropCell:
		err = decideCells(next, change)
	case routing.Set:
		err = setSwitch(&next, *change.Switch, now)
	case routing.BeginDrill, routing.EndDrill:
		err = decideDrill(&next, change, now)
	default:
		err = move(next, change, now)
	}
	if err != nil {
		return table, err
	}
	if pending := next.Handover; pending != nil && change.Region == pending.To {
		if target, _ := next.Region(pending.To); target.State != routing.Up || !next.IsSuccessor(pending.To) {
			abort(&next, fmt.Sprintf("%s cannot take over: %s", pending.To, cmp.Or(change.Why, target.Reason)))
		}
	}
	for i, region := range next.Regions {
		if next.Reachable(region.Name) && !table.Reachable(region.Name) {
			next.Regions[i].Life = next.Version
		}
	}
	return next, nil
}

// succeed starts an epoch in which a successor is primary, and the old primary takes its place.
func succeed(table *routing.Table, heir string, now time.Time) {
	others := slices.DeleteFunc(slices.Clone(table.Successors), func(name string) bool { return name == heir })
	table.Epoch, table.Claim, table.HandedBy = table.Epoch+1, 0, ""
	table.Primary, table.PrimarySince, table.Successors = heir, now, append(others, table.Primary)
}

// checkSubject refuses a change that cannot be about the region that it names.
func checkSubject(table routing.Table, change routing.Change) error {
	switch member := table.Has(change.Region); {
	case change.Kind == routing.Enrol && member:
		return fmt.Errorf("%s is in the routing table already", change.Region)
	case slices.Contains([]routing.Kind{routing.Enrol, routing.Set, routing.BeginDrill, routing.EndDrill}, change.Kind):
		return nil
	case !member:
		return fmt.Errorf("there is no region %q", change.Region)
	case slices.Contains([]routing.Kind{routing.Claim, routing.Resume, routing.HandOver, routing.Abort}, change.Kind):
		if change.Region != table.Primary {
			return fmt.Errorf("%s is not the primary", change.Region)
		}
	case change.Region != table.Primary:
		return nil
	case change.Kind == routing.Retire || change.Kind == routing.Drain:
		return fmt.Errorf("%s is the primary; move that role to another region first, with `dnsctl failover`", change.Region)
	case !slices.Contains([]routing.Kind{routing.Begin, routing.Fail, routing.Join, routing.AddCell, routing.DropCell}, change.Kind):
		return fmt.Errorf("%s is the primary already", change.Region)
	}
	return nil
}
