package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/roskva/roskva/failover/routing"
)

// InDoubt says whether the region is primary, and must compare its database with the others' before anything else.
// Its keeper then needs an exact reading.
func InDoubt(db Reading, self string) bool {
	table := db.Ledger.Table
	if table.Primary != self || !db.Ours || db.Progress.Epoch != table.Epoch {
		return Unfit(db, self) != ""
	}
	if db.Ledger.Forked == table.Epoch {
		return true
	}
	// A database that was alone when it switched has gone on in its epoch. One that is alone only since then has not.
	return db.Restarted && (len(table.Regions) > 1 || db.Switched && !db.Ledger.Fence.Forever && table.Version > 0)
}

// review decides how a primary that is InDoubt goes on. A database cannot tell a restart from a restore, so only the
// other regions can show what it has lost.
func (k Keeper) review(db Reading) (routing.Change, Action) {
	table := db.Ledger.Table
	forked := db.Ledger.Forked == table.Epoch
	var (
		why     string // the epoch cannot go on
		awaited bool   // a successor may yet turn out to be ahead
		unheard bool
	)
	switch {
	case !db.Ours || db.Progress.Epoch != table.Epoch:
		why = "no successor has more of the history"
	case forked:
		why = "its database has gone back in time"
	case db.Switched:
		why = "its database has switched"
	}
	for _, name := range k.others(db) {
		f, successor, patience := k.followers[name], table.IsSuccessor(name), k.Timing.Lease/2
		if successor {
			patience = k.Timing.MaxLag
		}
		switch {
		case k.silent(db, name, patience):
			why = cmp.Or(why, fmt.Sprintf("its database has restarted, and %s does not answer", name))
		case f.askedAt.IsZero():
			unheard, awaited = true, awaited || successor
		case successor && (ahead(f.progress, db.Progress) || forked && f.progress.Epoch == table.Epoch):
			// What it has lost may have been acknowledged as durable. That must stay in the history, and not be settled.
			if db.Ours {
				return routing.Change{}, CloseEpoch{db.Progress.Epoch}
			}
			return routing.Change{}, nil
		case !within(f.progress, db.Progress):
			why = cmp.Or(why, fmt.Sprintf("its database has restarted, and may lack what %s has", name))
		}
	}
	switch {
	case why != "" && !awaited:
		return k.ownChange(db, routing.Resume, why), nil
	case why != "" || unheard:
		return routing.Change{}, nil
	}
	return routing.Change{}, k.renew(db)
}

// ahead says whether a region has changes that the primary has not. Links keep the order of commits, and a restored
// database has lost the last ones, so counts are enough to tell.
func ahead(region, primary routing.Progress) bool {
	return cmp.Or(cmp.Compare(region.Epoch, primary.Epoch), cmp.Compare(region.Mark+region.Tail, primary.Mark+primary.Tail)) > 0
}

// within says whether the primary is sure to have all that a region has of its epoch. A lost heartbeat is enough to
// say no: the primary would use transaction ids again that the region takes for ended.
func within(region, primary routing.Progress) bool {
	if region.Epoch == 0 {
		return region.Reach == 0 // With holes, its counts show nothing.
	}
	return region.Epoch < primary.Epoch || !ahead(region, primary) && region.Reach <= primary.Reach
}

// outrun says whether a region has a heartbeat from this ledger's future, which shows that the epoch has Forked.
func (k Keeper) outrun(db Reading) bool {
	return slices.ContainsFunc(k.others(db), func(name string) bool { return k.followers[name].has(db, db.Revision+1) })
}

// unsure returns a counted region whose promise is not enough to open the fence, or "". While the fence was not open,
// that region may have taken over, passed the role on, and forgotten both.
func (k Keeper) unsure(db Reading) string {
	for _, name := range db.Ledger.Counted() {
		if k.followers[name].unsure && !db.Ledger.Fence.Admits(db.Now) {
			return name
		}
	}
	return ""
}
