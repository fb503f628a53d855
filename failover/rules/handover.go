package rules

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

// paused is the fence of a primary whose table has a handover. It has lapsed by any clock, but unlike a closed one
// still names its epoch, which goes on if the handover is aborted.
func paused() Fence { return Fence{Until: time.Date(2025, 1, 1, 0, 0, 0, 1e6, time.UTC)} }

// decideHandover is the controllers' side of rule 7. next is a copy of table.
func decideHandover(table routing.Table, next *routing.Table, change routing.Change, now time.Time) error {
	pending := table.Handover
	switch {
	case change.Kind == routing.Propose && pending != nil:
		return fmt.Errorf("a handover to %s is under way", pending.To)
	case change.Kind == routing.Propose && !table.IsSuccessor(change.Region):
		return fmt.Errorf("%s is no successor, so it may lack writes; wait until `dnsctl status` lists it as one", change.Region)
	case change.Kind == routing.Propose:
		next.Handover, next.Aborted = &routing.Handover{ID: next.Version, To: change.Region, Drain: change.Drain, Why: change.Why}, nil
		next.Damping = change.Damping
		if region, _ := table.Region(change.Region); region.Out {
			return move(*next, table.Change(routing.Restore, change.Region, change.Why), now)
		}
		return nil
	case pending == nil:
		return errors.New("no handover is under way")
	case change.Kind == routing.Abort:
		abort(next, change.Why)
		return nil
	}
	succeed(next, pending.To, now)
	next.Handover, next.HandedBy = nil, table.Primary
	drain := table.Change(routing.HandOver, table.Primary, pending.Why)
	drain.Drain = pending.Drain
	return errors.Join(move(*next, table.Change(routing.Promote, pending.To, pending.Why), now), move(*next, drain, now))
}

// abort ends the table's handover, if it has one.
func abort(table *routing.Table, why string) {
	if table.Handover != nil {
		aborted := *table.Handover
		aborted.Why = why
		table.Handover, table.Aborted = nil, &aborted
	}
}

// handOver is the primary's side of rule 7. Learning of the handover has paused the fence, and only a table without it
// opens that again. Such a table also makes the controllers refuse any commit that is still on its way.
func (k Keeper) handOver(db Reading) (routing.Change, Action) {
	ledger, table := db.Ledger, db.Ledger.Table
	if change := k.wanted(db); change.Kind == routing.Drop {
		return change, nil
	}
	if k.obstacle.Handover == table.Handover.ID {
		return k.ownChange(db, routing.Abort, k.obstacle.Why), nil
	}
	if ledger.Sealed == 0 {
		ledger.Sealed, ledger.SealedAt = db.Revision+1, db.Now
		return routing.Change{}, Seal{Ledger: ledger, Patience: k.Timing.handoverPatience()}
	}
	// Every successor must have the seal, not only the target: writes that wait for the successors are confirmed by it.
	i := slices.IndexFunc(table.Successors, func(name string) bool { return !k.followers[name].has(db, ledger.Sealed) })
	switch {
	case i < 0:
		return k.ownChange(db, routing.HandOver, ""), nil
	case db.Now.Sub(latest(k.since, ledger.SealedAt)) > k.Timing.handoverPatience():
		return k.ownChange(db, routing.Abort, fmt.Sprintf("%s did not catch up within %s", table.Successors[i], k.Timing.handoverPatience())), nil
	}
	return routing.Change{}, nil
}

// reasks returns the requests for promises that do not wait for a tick, since writes wait for their answers: to all
// successors once there is a seal, and again to each that answers without it.
func (k Keeper) reasks(db Reading, event Event, sealed bool) []Action {
	answer, _ := event.(Promised)
	if db.Ledger.Sealed == 0 || db.Now.Sub(db.Ledger.SealedAt) > k.Timing.handoverPatience() {
		return nil
	}
	return slices.DeleteFunc(k.asks(db), func(action Action) bool {
		name := action.(Ask).Region
		f := k.followers[name]
		return !db.Ledger.Table.IsSuccessor(name) || f.has(db, db.Ledger.Sealed) || !sealed && (answer.Ask.Region != name || answer.Ask.At.Before(f.askedAt))
	})
}

// released says that the region need not wait out its promises: the epoch was handed to it, and the old primary, by
// promising in turn, has shown that its fence is closed for good. A database that has just started waits all the same.
func (k Keeper) released(db Reading) bool {
	return !db.Ledger.Unsure && !k.followers[db.Ledger.Table.HandedBy].askedAt.IsZero()
}

// Obstacles says what keeps a handover to the region from being tried, by one controller's status. Writes would pause for nothing.
func Obstacles(status routing.Status, to string, timing Timing) (obstacles []string) {
	primary := status.Row(status.Primary)
	if !primary.Writable {
		obstacles = append(obstacles, status.Primary+" does not admit writes; if it is lost, use --hard")
	}
	if primary.LongWrite != "" {
		obstacles = append(obstacles, fmt.Sprintf("in %s, a long transaction has written to a replicated table: %s", status.Primary, primary.LongWrite))
	}
	if row := status.Row(to); row.State == routing.Down || row.State == routing.Recovering {
		obstacles = append(obstacles, fmt.Sprintf("%s is %s: %s", to, row.State, row.Reason))
	}
	// Without its link from the target, a region would need a resync, and could not take over until that is done.
	for _, name := range append([]string{status.Primary}, status.Successors...) {
		links := status.Row(name).Links
		switch i := slices.IndexFunc(links, func(l routing.Link) bool { return l.Peer == to }); {
		case name == to:
		case i < 0:
			obstacles = append(obstacles, fmt.Sprintf("%s shows no link from %s", name, to))
		case links[i].Waiting != "":
			obstacles = append(obstacles, fmt.Sprintf("%s could not follow %s: %s", name, to, links[i].Waiting))
		}
	}
	for _, name := range status.Successors {
		if lag := time.Duration(status.Row(name).LagMS) * time.Millisecond; lag > timing.handoverPatience() {
			obstacles = append(obstacles, fmt.Sprintf("%s lags by %s", name, lag))
		}
	}
	return obstacles
}
