package rules_test

import (
	"testing"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
)

// restarted returns the database of the table's primary after a restart, with ten changes of its epoch.
func restarted(table routing.Table) rules.Reading {
	db := leading(table)
	db.Restarted, db.Progress = true, routing.Progress{Epoch: table.Epoch, Mark: 7, Tail: 3, Reach: 100}
	return db
}

func outcome(actions []rules.Action) string {
	request, _ := find[rules.Request](actions)
	switch _, closes := find[rules.CloseEpoch](actions); {
	case closes:
		return "close"
	case opensFence(actions):
		return "open"
	}
	return string(request.Change.Kind)
}

func TestWhatARestartedPrimaryMakesOfTheAnswers(t *testing.T) {
	table := tableOf(2, "east", "west")
	db := restarted(table)
	same, more := db.Progress, routing.Progress{Epoch: 2, Mark: 7, Tail: 4, Reach: 100}
	for _, c := range []struct {
		name        string
		west, north routing.Progress
		want        string
	}{
		{"both have the same", same, same, "open"},
		{"both lag", routing.Progress{Epoch: 2, Mark: 2, Reach: 50}, routing.Progress{Epoch: 1, Mark: 900, Reach: 900}, "open"},
		{"one is being copied", same, routing.Progress{}, "open"},
		{"one has holes", same, routing.Progress{Mark: 2, Reach: 50}, "resume"},
		{"one has a later heartbeat", routing.Progress{Epoch: 2, Mark: 10, Reach: 101}, same, "resume"},
		{"the region that is no successor has more", same, more, "resume"},
		{"the successor has more", more, same, "close"},
		{"both have more", more, more, "close"},
	} {
		north := promised("north", table, c.north)
		if got := outcome(lastActions(db, north)); got != "" {
			t.Errorf("%s: before the successor has answered, it does %q", c.name, got)
		}
		if got := outcome(lastActions(db, north, promised("west", table, c.west))); got != c.want {
			t.Errorf("%s: it does %q, want %q", c.name, got, c.want)
		}
	}
}

func TestOnlyPromisesAskedAfterTheRestartCount(t *testing.T) {
	table := tableOf(1, "east", "west")
	db := restarted(table)
	west, north := promised("west", table, db.Progress), promised("north", table, db.Progress)
	keeper, _ := rules.Keeper{Region: "east", Timing: timing}.Step(leading(table), west)
	db.Run, db.Ledger.Run, north.Ask.Run = firstRun+1, firstRun+1, firstRun+1
	for _, event := range []rules.Event{north, west} {
		var actions []rules.Action
		if keeper, actions = keeper.Step(db, event); opensFence(actions) {
			t.Fatalf("it opened the fence on %+v", event)
		}
	}
}

// North may be a successor by a table that both east and north have forgotten.
func TestAPrimaryThatReopensCountsEveryRegion(t *testing.T) {
	table := tableOf(1, "east", "west")
	db := restarted(table)
	store, _ := find[rules.Store](lastActions(db, promised("west", table, db.Progress), promised("north", table, routing.Progress{})))
	if counted := store.Ledger.Counted(); len(counted) != 2 {
		t.Fatalf("it counts %v", counted)
	}
}

func TestAFenceThatOutlastedARestartClosesOnNewsOfOtherRegions(t *testing.T) {
	alone, grown := tableOf(1, "east"), tableOf(1, "east")
	alone.Regions = alone.Regions[:1]
	grown.Version++
	db := leading(alone)
	db.Ledger.Fence.Forever = true
	for _, db.Restarted = range []bool{false, true} {
		if ledger, changed, err := rules.Learn(db, grown, timing); err != nil || !changed || ledger.Fence.Forever == db.Restarted {
			t.Errorf("restarted %t: fence %+v, changed %t, %v", db.Restarted, ledger.Fence, changed, err)
		}
	}
}

func TestASwitchedPrimaryWhoseLastPeerIsRemovedTakesANewEpoch(t *testing.T) {
	table := tableOf(1, "east")
	table.Regions = table.Regions[:1]
	db := restarted(table)
	db.Switched = true
	if got := outcome(lastActions(db, rules.Tick{})); got != "resume" {
		t.Errorf("it does %q", got)
	}
	db.Ledger.Fence.Forever = true
	if got := outcome(lastActions(db, rules.Tick{})); got != "open" {
		t.Errorf("having been alone when it switched, it does %q", got)
	}
}

func TestOnlyThePrimaryClaimsAnEpochAndOnlyOnce(t *testing.T) {
	table := tableOf(2, "east", "west")
	table.Claim = 0
	claim := func(region string, run int64) (err error) {
		change := table.Change(routing.Claim, region, "")
		change.Run = run
		table, err = rules.Decide(table, change, noon)
		return err
	}
	if other, first, second := claim("west", 5), claim("east", 6), claim("east", 7); other == nil || first != nil || second == nil || table.Claim != 6 {
		t.Fatalf("west: %v; east: %v; east again: %v; the claim is %d", other, first, second, table.Claim)
	}
}

// The ledger's revision, which names heartbeats, can stand still while writes go on.
func TestTheHeirIsTheSuccessorWithTheMostChanges(t *testing.T) {
	with := func(mark int64) rules.Opinion {
		return rules.Opinion{Healthy: true, For: timing.DownAfter, Progress: routing.Progress{Epoch: 1, Heartbeat: 9, Mark: mark}}
	}
	view := rules.View{"east": {For: timing.DownAfter}, "west": with(3), "north": with(4)}
	if change, _ := rules.Judge(tableOf(1, "east", "west", "north"), rules.Panel{Size: 1, Views: []rules.View{view}}, timing); change.Region != "north" {
		t.Fatalf("the change is %+v", change)
	}
}

func TestAHeartbeatFromTheLedgersFutureEndsTheEpoch(t *testing.T) {
	table := tableOf(1, "east")
	db := leading(table)
	db.Revision, db.Ledger.Fence.Forever = 20, true
	west := promised("west", table, routing.Progress{Epoch: 1, Heartbeat: 21})
	store, stored := find[rules.Store](lastActions(db, west))
	if db.Ledger = store.Ledger; !stored || db.Ledger.Fence.Admits(noon) {
		t.Fatalf("it stores %+v", store)
	}
	if got := outcome(lastActions(db, west)); got != "resume" {
		t.Fatalf("then it does %q", got)
	}
}
