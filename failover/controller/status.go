package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

// Status returns the latest table that this controller knows of, with what its probes have last found. Without a
// majority its Raft state is empty after a restart, and stands still otherwise; DNS should do neither.
func (c *Controller) Status() routing.Status {
	own := c.machine.Table()
	table := own
	for _, other := range []routing.Table{c.machine.keepsake.table(), c.probes.latestTable()} {
		if other.Supersedes(table) && (table.Version == 0 || other.Deployment == table.Deployment) {
			table = other
		}
	}
	status := c.status(table)
	status.Borrowed, status.Tableless = table.Version != own.Version, own.Version == 0
	return status
}

// Changed gets a token whenever the table of Status, or what it says of a node, may have changed. It is for one reader.
func (c *Controller) Changed() <-chan struct{} { return c.probes.changed }

// shown returns a status as operators get it.
func shown(status routing.Status) routing.Status {
	status.Switches = status.AllSwitches()
	return status
}

// status returns table, with what this controller's probes have last found.
func (c *Controller) status(table routing.Table) routing.Status {
	found := c.probes.snapshot()
	status := routing.Status{}.With(table)
	status.Zone = c.cfg.Zone
	c.fellows.report(&status, c.news())
	if table.CoolingDown(time.Now()) {
		status.CoolDown = table.Damping.Until
	}
	for i := range status.Regions {
		row := &status.Regions[i]
		f, ok := found[row.Name]
		if !ok {
			status.Warnings = append(status.Warnings, routing.Lacks("controller "+c.cfg.Name, row.Name))
			continue
		}
		sum := f.summary()
		row.FailedChecks = c.checks.of(row.Name).failures
		row.Writable, row.Sessions, row.Clients, row.LagMS, row.Problems = sum.Writable, sum.Sessions, sum.Clients, sum.LagMS, sum.Problems
		if row.Replication, row.Nodes = sum.Replication, f.statuses(); sum.Blocked != "" {
			row.Reason = sum.Blocked
		} else if sum.Unsettled > 0 {
			row.Reason = fmt.Sprintf("it waits for the primary to settle %d stranded transaction(s)", sum.Unsettled)
		}
		for _, node := range f.nodes {
			status.Warnings = append(status.Warnings, lacking(node, table)...)
		}
	}
	for _, name := range c.cfg.RegionNames() {
		if f := found[name]; !table.Has(name) {
			status.Outside = append(status.Outside, routing.Outsider{Name: name, Nodes: f.statuses(), Links: f.summary().Links})
		}
	}
	return status
}

// lacking returns a warning for each region of the table that the node has answered that its config lacks.
func lacking(node routing.Health, table routing.Table) (warnings []string) {
	for _, name := range table.Names() {
		if answered(node) && !slices.Contains(node.Configured, name) {
			warnings = append(warnings, routing.Lacks("node "+node.Name, name))
		}
	}
	return warnings
}
