package rules

import (
	"time"

	"github.com/roskva/roskva/failover/routing"
)

// joining is the reason of a region that has just entered the table.
const joining = "it is joining"

// Found returns a deployment's first table. The first region is primary; the others join once they follow it.
func Found(deployment string, regions []string, now time.Time) routing.Table {
	table := routing.Table{Deployment: deployment, Version: 1, Epoch: 1, Primary: regions[0], PrimarySince: now, Successors: []string{}}
	for _, name := range regions {
		table.Regions = append(table.Regions, routing.Region{Name: name, State: routing.Recovering, Since: now, Reason: joining})
	}
	table.Regions[0].State, table.Regions[0].Reason = routing.Up, "the first primary"
	return table
}

// Adopt returns the first table of a deployment whose one region has had no controllers so far.
func Adopt(deployment, region string, now time.Time) routing.Table {
	table := Found(deployment, []string{region}, now)
	table.Begun = true
	return table
}

// Alone returns the table of a region that has no controllers. Their first table supersedes it.
func Alone(region string, now time.Time) routing.Table {
	table := Found("", []string{region}, now)
	table.Version = 0
	return table
}

// The lost controllers may have made decisions that no answering node has heard of. A recovered table leaps past them,
// so that no version or epoch has two meanings.
const (
	versionLeap = 100_000
	epochLeap   = 100
)

// Recover returns the first table of controllers that take the place of lost ones. last is the latest that a node has.
// If every region has answered, a later decision has had no effect, and the epoch can go on.
func Recover(last routing.Table, everyRegion bool) routing.Table {
	next := last
	next.Generation, next.Version, next.Drill = last.Generation+1, last.Version+versionLeap, nil
	abort(&next, "the controllers were lost")
	if !everyRegion {
		next.Epoch, next.Claim, next.HandedBy = last.Epoch+epochLeap, 0, ""
	}
	return next
}
