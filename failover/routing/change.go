package routing

import "time"

// Kind is a kind of decision.
type Kind string

// The decisions that controllers make.
const (
	Begin   Kind = "begin"   // set Begun; the region is one that has the history
	Add     Kind = "add"     // make the region a successor, at the primary's request
	Drop    Kind = "drop"    // make it none, at the primary's request
	Claim   Kind = "claim"   // let one run of the primary's database begin the epoch, at its request
	Resume  Kind = "resume"  // give the primary a new epoch, at its request, when its database may have gone back in time
	Promote Kind = "promote" // make the successor primary
	Depose  Kind = "depose"  // the other side of a promotion
	Fail    Kind = "fail"    // a majority finds the region unhealthy
	Revive  Kind = "revive"  // a majority finds it healthy again
	Block   Kind = "block"   // it cannot follow the primary
	Join    Kind = "join"    // it is primary, or follows the primary as a successor
	Enrol   Kind = "enrol"   // enter it in the table, at an operator's request
	Retire  Kind = "retire"  // take it out of the table, at an operator's request

	Propose  Kind = "propose"  // begin a handover to the successor, at an operator's request or when the application's checks fail
	HandOver Kind = "handover" // commit it, at the primary's request
	Abort    Kind = "abort"    // give it up; the region is the primary
	Drain    Kind = "drain"    // take the region out of service, at an operator's request
	Finish   Kind = "finish"   // it has drained
	Restore  Kind = "restore"  // bring it back into service, at an operator's request

	AddCell  Kind = "add-cell"  // give a cell of the region its shards
	DropCell Kind = "drop-cell" // give them to the other cells

	Found      Kind = "found"       // make the first table
	Recover    Kind = "recover"     // go on from the nodes' table, at an operator's request
	Force      Kind = "force"       // make the region primary, successor or not, at an operator's request
	Set        Kind = "switch"      // set a switch, at an operator's request
	BeginDrill Kind = "begin-drill" // at an operator's request
	EndDrill   Kind = "end-drill"   // at an operator's request, or when nobody runs it any more
)

// Change is a decision that is asked of the controllers.
type Change struct {
	Kind   Kind   `json:"kind"`
	Region string `json:"region"`
	// Deployment and Version name the table that the change applies to. Against any other it is refused.
	Deployment string `json:"deployment"`
	Version    uint64 `json:"version"`
	// Run is that of the primary's database, in a Claim or a Resume.
	Run int64 `json:"run,omitempty"`
	// Cell is the subject of an AddCell or a DropCell.
	Cell int `json:"cell,omitempty"`
	// Drain is how long the region's sessions may go on there, in a Propose or a Drain.
	Drain time.Duration `json:"drain_ns,omitempty"`
	// Damping is that of the next table, in a Promote or a Propose of the controllers' own.
	Damping *Damping `json:"damping,omitempty"`
	Switch  *Switch  `json:"switch,omitempty"`
	Drill   *Drill   `json:"drill,omitempty"`
	// By and Why are for people, as in a Decision.
	By  string `json:"by,omitempty"`
	Why string `json:"why"`
}

// Change returns a change that applies to this table.
func (t Table) Change(kind Kind, region, why string) Change {
	return Change{Kind: kind, Region: region, Deployment: t.Deployment, Version: t.Version, Why: why}
}
