package rules_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
)

// Regions may differ in their leases while a change of config is rolled out. The primary's fence goes by the one it asked for.
func TestAPromiseLastsAsAskedAndIsNeverShortened(t *testing.T) {
	table := tableOf(1, "east", "west")
	db := following(table)
	long := 3 * timing.Lease
	for _, lease := range []time.Duration{long, time.Second} {
		ledger, reply, err := rules.Promise(db, routing.PromiseRequest{Table: table, Lease: lease}, timing)
		if err != nil || !reply.Granted || !ledger.PromisedUntil.Equal(noon.Add(long)) {
			t.Fatalf("asked for %s: promised for %s, granted %t, %v", lease, ledger.PromisedUntil.Sub(noon), reply.Granted, err)
		}
		db.Ledger = ledger
	}
}

func TestLearnRefusesATableThatContradictsTheLedger(t *testing.T) {
	db := following(tableOf(1, "east", "west"))
	foreign, rival := tableOf(2, "west"), tableOf(1, "west")
	foreign.Deployment = "other"
	rival.Version++
	for want, table := range map[string]routing.Table{"belongs to deployment": foreign, "knows east as the primary": rival} {
		ledger, changed, err := rules.Learn(db, table, timing)
		if err == nil || !strings.Contains(err.Error(), want) || changed || !reflect.DeepEqual(ledger, db.Ledger) {
			t.Errorf("want %q; got %+v, changed %t, %v", want, ledger, changed, err)
		}
	}
}

func TestLearnClosesAFenceThatTheNewTableDoesNotBearOut(t *testing.T) {
	db := leading(tableOf(1, "east", "west"))
	db.Ledger.Fence = rules.Fence{Until: noon.Add(timing.Lease)}
	for _, c := range []struct {
		name       string
		candidates []string
		table      routing.Table
		open       bool
	}{
		{"a successor is dropped", nil, tableOf(1, "east"), true},
		{"a candidate is added", []string{"north"}, tableOf(1, "east", "west", "north"), true},
		{"an uncounted region is added", nil, tableOf(1, "east", "west", "north"), false},
		{"a later epoch with no new successor", nil, tableOf(2, "west"), false},
	} {
		db.Ledger.Candidates = c.candidates
		c.table.Version++
		ledger, changed, err := rules.Learn(db, c.table, timing)
		if open := ledger.Fence.Admits(noon); err != nil || !changed || open != c.open {
			t.Errorf("%s: open %t, changed %t, %v", c.name, open, changed, err)
		}
	}
}

func TestAPrimaryWhoseEpochIsClosedIsUnfit(t *testing.T) {
	db := leading(tableOf(2, "east", "west"))
	if why := rules.Unfit(db, "east"); why != "" {
		t.Fatalf("with its epoch open: %s", why)
	}
	db.Ours = false
	if why := rules.Unfit(db, "east"); !strings.Contains(why, "epoch 2 is closed") {
		t.Fatalf("with its epoch closed: %q", why)
	}
}
