// Package routing is the routing table, which says who is primary, and the messages that nodes, controllers and
// operators exchange about it.
package routing

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// State is a region's place in the table.
type State string

// The states of a region.
const (
	Up         State = "up"         // It serves clients.
	Draining   State = "draining"   // It finishes its open sessions, and sends all else to the primary.
	Drained    State = "drained"    // It sends everything to the primary, but still follows, and can take over.
	Down       State = "down"       // A majority of controllers find it unhealthy, or it lost the primary role.
	Recovering State = "recovering" // It is healthy, but does not yet follow the primary.
)

// Table is what the controllers have decided. A table is never changed in place.
type Table struct {
	// Deployment is drawn when the controllers first meet, so that two deployments never mix.
	Deployment string `json:"deployment"`
	// Generation counts the recoveries from a lost majority. Nodes refuse the controllers of an earlier one.
	Generation int `json:"generation,omitempty"`
	// Version grows with every decision. It is 0 before the first.
	Version uint64 `json:"version"`
	// Epoch grows with every change of primary, and when the primary resumes.
	Epoch   int64  `json:"epoch"`
	Primary string `json:"primary"`
	// PrimarySince is when that region got the role.
	PrimarySince time.Time `json:"primary_since,omitzero"`
	// Damping is set while the last move of the primary was the controllers' own.
	Damping *Damping `json:"damping,omitempty"`
	// Begun says that some region has been seen with a history. From then on, a primary with none has lost it.
	Begun bool `json:"begun"`
	// Claim is the run of the primary's database that alone may begin Epoch, or 0 until one has claimed it.
	Claim int64 `json:"claim,omitempty"`
	// Handover is the soft failover that is under way, and Aborted the last one, if it came to nothing.
	Handover *Handover `json:"handover,omitempty"`
	Aborted  *Handover `json:"aborted,omitempty"`
	// HandedBy is the primary of the epoch before, if it handed Epoch over. Every successor then had all of its writes.
	HandedBy string `json:"handed_by,omitempty"`
	// Successors are the regions that may take over.
	Successors []string `json:"successors"`
	Regions    []Region `json:"regions"`
	Switches   []Switch `json:"switches,omitempty"`
	Drill      *Drill   `json:"drill,omitempty"`
}

// Supersedes says whether t was decided after other.
func (t Table) Supersedes(other Table) bool {
	return cmp.Or(cmp.Compare(t.Generation, other.Generation), cmp.Compare(t.Epoch, other.Epoch), cmp.Compare(t.Version, other.Version)) > 0
}

// Damping slows the controllers down after they have moved the primary.
type Damping struct {
	// Until is the end of the cool-down, by the controllers' clock.
	Until time.Time `json:"until"`
	// Moves counts those that came in a row, each within the cool-down of the one before.
	Moves int `json:"moves"`
}

// CoolingDown says whether the controllers' last move is recent.
func (t Table) CoolingDown(now time.Time) bool {
	return t.Damping != nil && now.Before(t.Damping.Until)
}

// Handover is a soft failover.
type Handover struct {
	// ID is the version of the table that proposed it.
	ID uint64 `json:"id"`
	To string `json:"to"`
	// Drain is how long the old primary's sessions may go on there.
	Drain time.Duration `json:"drain_ns"`
	// Why says who asked for it; once it is aborted, why that was.
	Why string `json:"why"`
}

// Region is one row of the table.
type Region struct {
	Name   string    `json:"name"`
	State  State     `json:"state"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	// Deadline is when a draining region's last sessions move, by the controllers' clock.
	Deadline time.Time `json:"deadline,omitzero"`
	// Out says that it was taken out of service and not restored. If it goes down, it comes back as drained.
	Out bool `json:"out,omitempty"`
	// Life is the version of the table in which it last became Reachable. The sessions that it had before are gone.
	Life uint64 `json:"life,omitempty"`
	// Cells is empty while the region has had none but cell 1.
	Cells Cells `json:"cells,omitempty"`
}

// Region returns the row of the named region.
func (t Table) Region(name string) (Region, bool) {
	i := slices.IndexFunc(t.Regions, func(r Region) bool { return r.Name == name })
	if i < 0 {
		return Region{}, false
	}
	return t.Regions[i], true
}

// Has says whether the named region is a member of the deployment.
func (t Table) Has(name string) bool {
	_, ok := t.Region(name)
	return ok
}

// Names returns the names of the regions.
func (t Table) Names() []string {
	names := make([]string, len(t.Regions))
	for i, region := range t.Regions {
		names[i] = region.Name
	}
	return names
}

// Name turns a region's name as it was typed into the name as tables have it.
func Name(typed string) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSpace(typed), "."))
}

// IsSuccessor says whether the named region may take over.
func (t Table) IsSuccessor(name string) bool { return slices.Contains(t.Successors, name) }

// Reachable says whether the named region's nodes may be sent clients, be it only to redirect them.
func (t Table) Reachable(name string) bool {
	region, _ := t.Region(name)
	return t.Serves(name) || region.State == Draining || region.State == Drained
}

// Serves says whether the named region serves its own clients, rather than sending them to the primary.
func (t Table) Serves(name string) bool {
	region, _ := t.Region(name)
	return name == t.Primary || region.State == Up
}
