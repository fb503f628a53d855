package rules_test

import (
	"strings"
	"testing"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
)

func TestWhatStandsInTheWayOfAHandover(t *testing.T) {
	const east, west, north = 0, 1, 2
	for want, spoil := range map[string]func([]routing.RegionStatus){
		"":                                   func([]routing.RegionStatus) {},
		"east does not admit writes":         func(r []routing.RegionStatus) { r[east].Writable = false },
		"replicated table: process 7":        func(r []routing.RegionStatus) { r[east].LongWrite = "process 7" },
		"west is recovering":                 func(r []routing.RegionStatus) { r[west].State = routing.Recovering },
		"north lags by 2s":                   func(r []routing.RegionStatus) { r[north].LagMS = 2000 },
		"north shows no link from west":      func(r []routing.RegionStatus) { r[north].Links = nil },
		"east could not follow west: a slot": func(r []routing.RegionStatus) { r[east].Links[0].Waiting = "a slot" },
	} {
		status := routing.Status{}.With(tableOf(1, "east", "west", "north"))
		for i := range status.Regions {
			row := &status.Regions[i]
			row.State, row.Writable, row.Links = routing.Up, i == east, []routing.Link{{Peer: "west"}}
		}
		spoil(status.Regions)
		if got := rules.Obstacles(status, "west", timing); len(got) != min(1, len(want)) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
