package keeper_test

import (
	"testing"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/region/keeper"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/fence"
)

func TestTheFenceOutlastsARestartOnlyWhileTheRegionIsAlone(t *testing.T) {
	ctx, server := t.Context(), pgtest.Start(t)
	db := must(database.Connect(ctx, server.DSN()))
	defer db.Close()
	check(db.Install(ctx, "east", 1))
	gate := fence.New(db)
	ledger := keeper.NewLedger(gate, rules.Timing{Lease: time.Second})
	table := rules.Found("test", []string{"east"}, time.Now())
	check(ledger.Learn(ctx, table))
	first := must(gate.Read(ctx))
	check(gate.BeginEpoch(ctx, first.Revision, first.Run, 1, false))
	check(gate.Store(ctx, first.Revision+1, first.Run, first.Record, fence.Gate{Epoch: 1, Deadline: fence.Deadline{Forever: true}, Solitary: true}))

	decide := func(kind routing.Kind) {
		table = must(rules.Decide(table, table.Change(kind, "west", ""), time.Now()))
		check(ledger.Learn(ctx, table))
	}
	restart := func() {
		check(server.Stop())
		check(server.Start(ctx))
		check(await.Nil(ctx, func() error { _, err := ledger.Read(ctx); return err }))
		db.Control.Reset()
	}
	want := func(when string, open, restarted, solitary bool) {
		t.Helper()
		var alone bool
		check(db.Control.QueryRow(ctx, "SELECT roskva.solitary()").Scan(&alone))
		if r := must(ledger.Read(ctx)); r.Ledger.Fence.Forever != open || r.Restarted != restarted || r.Switched || alone != solitary {
			t.Fatalf("%s: solitary %t, %+v", when, alone, r)
		}
	}
	restart()
	want("after a restart", true, true, true)
	check(ledger.Learn(ctx, table))
	want("once that is noticed", true, false, true)
	decide(routing.Enrol)
	want("with another region", true, false, false)
	decide(routing.Retire)
	want("alone again", true, false, true)
	decide(routing.Enrol)
	restart()
	check(ledger.Learn(ctx, table))
	want("after a restart with another region", false, true, false)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
