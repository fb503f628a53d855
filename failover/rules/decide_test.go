package rules_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
)

func TestDecideRefusesAChangeAskedOfAnotherTable(t *testing.T) {
	table := tableOf(1, "east", "west")
	for name, alter := range map[string]func(*routing.Change){
		"an earlier version": func(c *routing.Change) { c.Version-- },
		"a later version":    func(c *routing.Change) { c.Version++ },
		"another deployment": func(c *routing.Change) { c.Deployment = "other" },
	} {
		change := table.Change(routing.Add, "north", "")
		alter(&change)
		if got, err := rules.Decide(table, change, noon); !errors.Is(err, rules.ErrOutdated) || !reflect.DeepEqual(got, table) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAnAddShowsThatTheHistoryHasBegun(t *testing.T) {
	table := rules.Found("test", []string{"east", "west"}, noon)
	if got, err := rules.Decide(table, table.Change(routing.Add, "west", ""), noon); err != nil || !got.Begun {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestABlockedRegionCannotTakeOverEvenInTheLatestEpoch(t *testing.T) {
	fine := rules.Opinion{Healthy: true, Progress: routing.Progress{Epoch: 2}}
	blocked := fine
	blocked.Blocked = true
	panel := rules.Panel{Size: 1, Views: []rules.View{{"west": fine, "north": blocked}}}
	if west, north := panel.CanTakeOver("west", 0), panel.CanTakeOver("north", 0); !west || north {
		t.Fatalf("west can take over: %t; north, which is blocked: %t", west, north)
	}
}
