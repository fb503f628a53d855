package rules_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
)

func TestARetiredRegionLeavesTheTableAndComesBackAsANewcomer(t *testing.T) {
	table := tableOf(1, "east", "west", "north")
	without, err := rules.Decide(table, table.Change(routing.Retire, "west", ""), noon)
	if err != nil || !without.Supersedes(table) || !slices.Equal(without.Names(), []string{"east", "north"}) || !slices.Equal(without.Successors, []string{"north"}) {
		t.Fatalf("got %+v, %v", without, err)
	}
	if !slices.Equal(table.Names(), []string{"east", "west", "north"}) || !table.IsSuccessor("west") {
		t.Fatalf("the earlier table was changed in place: %+v", table)
	}
	if _, err := rules.Decide(without, table.Change(routing.Enrol, "west", ""), noon); !errors.Is(err, rules.ErrOutdated) {
		t.Fatalf("an enrolment asked of the earlier table: %v", err)
	}
	again, err := rules.Decide(without, without.Change(routing.Enrol, "west", ""), noon)
	if row, _ := again.Region("west"); err != nil || row.State != routing.Recovering || again.IsSuccessor("west") || again.Epoch != table.Epoch {
		t.Fatalf("got %+v, %v", again, err)
	}
}

func TestChangesThatMembershipRulesOut(t *testing.T) {
	table := tableOf(1, "east", "west")
	for _, c := range []struct {
		kind         routing.Kind
		region, want string
	}{
		{routing.Retire, "east", "east is the primary; move"},
		{routing.Retire, "south", "no region"},
		{routing.Enrol, "east", "in the routing table already"},
		{routing.Enrol, "north", "in the routing table already"},
		{routing.Add, "south", "no region"},
	} {
		if _, err := rules.Decide(table, table.Change(c.kind, c.region, ""), noon); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: %v", c.kind, c.region, err)
		}
	}
}

func TestARegionOutsideTheTableHasNoSayInATakeover(t *testing.T) {
	view := rules.View{
		"west":  {Healthy: true, Progress: routing.Progress{Epoch: 2}},
		"south": {Healthy: true, Progress: routing.Progress{Epoch: 7}},
	}
	if !(rules.Panel{Size: 1, Views: []rules.View{view.Of(tableOf(2, "east", "west"))}}).CanTakeOver("west", 0) {
		t.Fatal("the epoch of south keeps west from taking over")
	}
}
