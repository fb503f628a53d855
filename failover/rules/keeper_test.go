package rules_test

import (
	"testing"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
)

// promised is a region's promise to the table's primary, asked for at noon.
func promised(region string, table routing.Table, progress routing.Progress) rules.Promised {
	ask := rules.Ask{Region: region, Request: routing.PromiseRequest{Table: table, Lease: timing.Lease}, At: noon, Run: firstRun}
	return rules.Promised{Ask: ask, Progress: progress}
}

// lastActions gives the events to a new keeper of east, and returns what it does about the last.
func lastActions(db rules.Reading, events ...rules.Event) (actions []rules.Action) {
	keeper := rules.Keeper{Region: "east", Timing: timing}
	for _, event := range events {
		keeper, actions = keeper.Step(db, event)
	}
	return actions
}

func find[A rules.Action](actions []rules.Action) (found A, ok bool) {
	for _, action := range actions {
		if found, ok = action.(A); ok {
			break
		}
	}
	return found, ok
}

func opensFence(actions []rules.Action) bool {
	store, _ := find[rules.Store](actions)
	return store.Ledger.Fence.Admits(noon)
}

func TestOnlyAPromiseToTheCurrentEpochOpensTheFence(t *testing.T) {
	earlier, current := tableOf(1, "east", "west"), tableOf(3, "east", "west")
	old := promised("west", earlier, routing.Progress{Epoch: 1})
	if !opensFence(lastActions(leading(current), promised("west", current, routing.Progress{Epoch: 3}))) {
		t.Error("a promise to this epoch left the fence closed")
	}
	if opensFence(lastActions(leading(current), old)) {
		t.Error("a late promise to an earlier epoch opened the fence")
	}
	keeper, _ := rules.Keeper{Region: "east", Timing: timing}.Step(leading(earlier), old)
	if _, actions := keeper.Step(leading(current), rules.Tick{}); opensFence(actions) {
		t.Error("a promise remembered from an earlier epoch opened the fence")
	}
}

// Each primary numbers heartbeats by its own ledger, so those of another epoch say nothing of this one.
func TestACandidateIsAddedOnlyOnAHeartbeatOfThisEpoch(t *testing.T) {
	table := tableOf(2, "east")
	db := leading(table)
	db.Revision, db.Ledger.Candidates = 50, []string{"west"}
	for progress, want := range map[routing.Progress]bool{
		{Epoch: 2, Heartbeat: 50}:  true,
		{Epoch: 2, Heartbeat: 49}:  false,
		{Epoch: 1, Heartbeat: 900}: false,
	} {
		request, _ := find[rules.Request](lastActions(db, promised("west", table, progress)))
		if added := request.Change.Kind == routing.Add; added != want {
			t.Errorf("at %+v, the request is %+v", progress, request.Change)
		}
	}
}

func TestTheFloorIsWhatEveryCountedRegionHasOfThisPrimary(t *testing.T) {
	table := tableOf(2, "east", "west", "north")
	west := promised("west", table, routing.Progress{Epoch: 2, Horizon: 700})
	for north, want := range map[routing.Progress]int64{
		{Epoch: 2, Horizon: 900}: 700,
		{Epoch: 2, Horizon: 500}: 500,
		{Epoch: 1, Horizon: 900}: 0,
	} {
		store, ok := find[rules.Store](lastActions(leading(table), west, promised("north", table, north)))
		if !ok || store.Floor != want {
			t.Errorf("with north at %+v: stored %t, floor %d, want %d", north, ok, store.Floor, want)
		}
	}
}

// The keeper may read the restarted database before a probe or a request for a promise has come to it.
func TestAPromotedKeeperWaitsALeaseAfterItsDatabaseRestarts(t *testing.T) {
	db := following(tableOf(2, "east", "west"))
	db.Progress.Epoch = 1
	if _, begins := find[rules.BeginEpoch](lastActions(db, rules.Tick{})); !begins {
		t.Fatal("with no promise to wait for, the epoch did not begin")
	}
	db.Run++
	actions := lastActions(db, rules.Tick{})
	store, _ := find[rules.Store](actions)
	if _, begins := find[rules.BeginEpoch](actions); begins || !store.Ledger.PromisedUntil.Equal(noon.Add(timing.Lease)) {
		t.Fatalf("after a restart, it does %+v", actions)
	}
}
