package rules

import (
	"maps"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

// Event is what makes a Keeper take a step: a Tick, a Promised, or nil when the database may have changed.
type Event interface{ event() }

// Tick comes about ten times a lease.
type Tick struct{}

// Promised is a granted reply to Ask.
type Promised struct {
	Ask      Ask
	Progress routing.Progress
}

func (Tick) event()     {}
func (Promised) event() {}

// Action is what a step asks for. Store, BeginEpoch and CloseEpoch act on the database, come last, and are followed
// by a step with a nil event. Ask and Request are messages, which may be lost, delayed or doubled.
type Action interface{ action() }

// Store replaces the ledger, if it is still the one that was read.
type Store struct {
	Ledger Ledger
	// Floor is the lowest Horizon among the counted regions, or 0.
	Floor int64
}

// BeginEpoch records the cut, if the ledger is still the one that was read.
type BeginEpoch struct{ Epoch int64 }

// CloseEpoch waits for the epoch's admitted writes to end, and closes it for good.
type CloseEpoch struct{ Epoch int64 }

// Ask asks a region for a promise.
type Ask struct {
	Region  string
	Request routing.PromiseRequest
	// At is the primary's database clock, read before asking.
	At time.Time
}

// Request asks the controllers for a change.
type Request struct{ Change routing.Change }

func (Store) action()      {}
func (BeginEpoch) action() {}
func (CloseEpoch) action() {}
func (Ask) action()        {}
func (Request) action()    {}

// Keeper is a region's side of the rules. All that safety rests on is in the ledger, so a keeper may be lost at any
// moment, and two may run at once.
type Keeper struct {
	Region string
	Timing Timing

	epoch     int64     // that the rest is about
	since     time.Time // from when it has been asking without a break
	stepped   time.Time
	requested uint64 // the version of the table that it last asked to change
	followers map[string]follower
}

// Step returns the keeper after an event, and what is to be done. db is read after the event happened.
func (k Keeper) Step(db Reading, event Event) (Keeper, []Action) {
	table := db.Ledger.Table
	if db.Ours && db.Progress.Epoch < table.Epoch {
		return k, []Action{CloseEpoch{db.Progress.Epoch}} // rule 5; learning the table has zeroed the fence
	}
	if table.Primary != k.Region || Unfit(db, k.Region) != "" {
		return k, nil
	}
	if ledger, changed, _ := Learn(db, table, k.Timing); changed {
		return k, []Action{Store{Ledger: ledger}} // the database has switched
	}

	k = k.observe(db, event)
	var actions []Action
	_, tick := event.(Tick)
	if tick {
		for _, region := range table.Regions {
			if region.Name != k.Region {
				actions = append(actions, Ask{region.Name, routing.PromiseRequest{Table: table, Lease: k.Timing.Lease}, db.Now})
			}
		}
	}
	if !db.Ours {
		// Rule 4. Knowing the epoch, the region makes no more promises to earlier ones.
		if db.Progress.Epoch < table.Epoch && !db.Now.Before(db.Ledger.PromisedUntil.Add(k.Timing.Margin)) {
			actions = append(actions, BeginEpoch{table.Epoch})
		}
		return k, actions
	}
	if change, ok := k.wanted(db); ok && (tick || k.requested != table.Version) {
		k.requested = table.Version
		actions = append(actions, Request{change})
	}
	if store, ok := k.renew(db); ok {
		actions = append(actions, store)
	}
	return k, actions
}

// observe returns the keeper with what the reading and the event tell of the other regions.
func (k Keeper) observe(db Reading, event Event) Keeper {
	table := db.Ledger.Table
	if k.epoch != table.Epoch {
		k = Keeper{Region: k.Region, Timing: k.Timing, epoch: table.Epoch}
	}
	// Silence and lag are not held against a region while the primary itself was not there to ask.
	if db.Now.Sub(k.stepped) > k.Timing.Lease/2 {
		k.since = db.Now
	}
	k.stepped = db.Now
	followers := make(map[string]follower, len(table.Regions))
	maps.Copy(followers, k.followers)
	if p, ok := event.(Promised); ok && p.Ask.Request.Table.Epoch == table.Epoch {
		followers[p.Ask.Region] = followers[p.Ask.Region].promised(p, db)
	}
	for _, name := range db.Ledger.Candidates {
		if f := followers[name]; f.countedIn != table.Version {
			f.countedIn, f.countedAt = table.Version, db.Revision
			followers[name] = f
		}
	}
	k.followers = followers
	return k
}
