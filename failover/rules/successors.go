package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

// follower is what the primary knows of another region, in the current epoch.
type follower struct {
	knownAt  time.Time // when the keeper found it in the table, if that was before it promised
	askedAt  time.Time // of its latest promise
	until    time.Time // when that ends
	progress routing.Progress
	unsure   bool

	// Lag is measured without comparing clocks: the primary notes its own last heartbeat as a goal, and sets the next
	// when the follower has reached it.
	goal   int64
	goalAt time.Time
	prompt bool // it reached the last goal in good time

	countedIn uint64 // the version of the table under which it is a candidate
	countedAt int64  // a revision of the ledger that counts it
}

func (f follower) promised(p Promised, db Reading) follower {
	if p.Ask.At.Before(f.askedAt) {
		return f
	}
	// The fence holds whole milliseconds.
	f.askedAt, f.until, f.progress = p.Ask.At, p.Ask.At.Add(p.Ask.Request.Lease).Truncate(time.Millisecond), p.Progress
	f.unsure, f.prompt = p.Unsure, f.prompt && p.Progress.Epoch > 0
	if !db.Ours {
		return f
	}
	reached := f.has(db, f.goal)
	if reached || f.goalAt.IsZero() {
		f.prompt = reached && db.Now.Sub(f.goalAt) <= p.Ask.Request.Lease/2
		f.goal, f.goalAt = db.Progress.Heartbeat, db.Now
	}
	return f
}

// has says whether the follower has a heartbeat of the primary's epoch from revision or later, and so every commit
// that came before that revision.
func (f follower) has(db Reading, revision int64) bool {
	return f.progress.Epoch == db.Progress.Epoch && f.progress.Heartbeat >= revision
}

// renew is the primary's side of rule 1, and the first half of rule 3: it counts regions that keep up, and moves
// the fence to the end of the earliest promise. It returns a Store, or nil.
func (k Keeper) renew(db Reading) Action {
	ledger, counted := db.Ledger, db.Ledger.Counted()
	ledger.Unsure = false
	// If a database has gone back in time, any region may be a successor, or primary, by a table that it has forgotten.
	everyone := db.Restarted || k.unsure(db) != ""
	for _, name := range k.others(db) {
		f := k.followers[name]
		fresh := db.Now.Sub(f.askedAt) < k.Timing.Lease/4 && db.Now.Sub(f.goalAt) <= k.Timing.Lease/2
		if (everyone || f.prompt && fresh) && !slices.Contains(counted, name) {
			ledger.Candidates = append(slices.Clip(ledger.Candidates), name)
		}
	}
	if len(ledger.Counted()) == 0 {
		if db.Ledger.Fence.Forever && !db.Restarted {
			return nil
		}
		ledger.Fence = Fence{Forever: true}
		return Store{Ledger: ledger}
	}
	var (
		ends     []time.Time
		horizons []int64
	)
	for _, name := range ledger.Counted() {
		f := k.followers[name]
		if !f.has(db, 0) {
			f.progress.Horizon = 0 // It is about another primary's transactions.
		}
		ends, horizons = append(ends, f.until), append(horizons, f.progress.Horizon)
	}
	ledger.Fence = Fence{Until: slices.MinFunc(ends, time.Time.Compare)}
	news := len(ledger.Candidates) > len(db.Ledger.Candidates) || ledger.Fence.Until.After(db.Ledger.Fence.Until)
	if !news || !ledger.Fence.Admits(db.Now) {
		return nil
	}
	return Store{Ledger: ledger, Floor: slices.Min(horizons)}
}

// wanted is the second half of rule 3: the change of successors that the primary asks for, if any.
func (k Keeper) wanted(db Reading) routing.Change {
	table := db.Ledger.Table
	for _, name := range db.Ledger.Counted() {
		f := k.followers[name]
		region, _ := table.Region(name)
		switch {
		case region.State == routing.Down && !f.until.After(db.Now):
			return table.Change(routing.Drop, name, "it is down")
		case !f.askedAt.IsZero() && f.progress.Epoch == 0:
			return table.Change(routing.Drop, name, "its database needs a resync")
		case k.silent(db, name, k.Timing.Lease/2):
			// Half a lease is left for the controllers to answer, before the fence lapses.
			return table.Change(routing.Drop, name, "it does not answer")
		case !f.goalAt.IsZero() && db.Now.Sub(latest(k.since, f.goalAt)) > k.Timing.MaxLag:
			return table.Change(routing.Drop, name, fmt.Sprintf("it is more than %s behind", k.Timing.MaxLag))
		}
	}
	if unsure := k.unsure(db); unsure != "" {
		for _, name := range k.others(db) {
			if k.silent(db, name, k.Timing.Lease/2) {
				return table.Change(routing.Drop, unsure, fmt.Sprintf("its database has restarted, and %s does not answer", name))
			}
		}
	}
	for _, name := range db.Ledger.Candidates {
		if f := k.followers[name]; f.has(db, f.countedAt) {
			return table.Change(routing.Add, name, "it has every commit")
		}
	}
	return routing.Change{}
}

// silent says whether the region has answered nothing that was asked within patience.
func (k Keeper) silent(db Reading, name string, patience time.Duration) bool {
	f := k.followers[name]
	return db.Now.Sub(latest(k.since, latest(f.knownAt, f.askedAt))) > patience
}
