package soak

import (
	"io"
	"slices"
	"strings"
	"testing"
)

// samples has every quantity rise and fall about a level, but for one that leaks.
func samples(leaking string) (all []Series) {
	for _, l := range limits() {
		s := Series{Quantity: l.quantity, Of: "east-1", Leads: make([]string, 360)}
		for i := range 360 {
			value := min(i, 60) + i%12
			if l.quantity == leaking {
				value += i / 4
			}
			s.Values = append(s.Values, float64(value)*l.slack/8)
		}
		all = append(all, s)
	}
	return all
}

func TestEachQuantityCanFailASoak(t *testing.T) {
	if err := Judge(samples(""), io.Discard); err != nil {
		t.Errorf("with no leak: %v", err)
	}
	for i, l := range limits() {
		if err := Judge(samples(l.quantity), io.Discard); err == nil || !strings.Contains(err.Error(), "level off ("+l.quantity) {
			t.Errorf("a leak of %s: %v", l.quantity, err)
		}
		unmeasured := samples("")
		unmeasured[i].Values = nil
		if err := Judge(unmeasured, io.Discard); err == nil || !strings.Contains(err.Error(), "too few samples ("+l.quantity) {
			t.Errorf("no samples of %s: %v", l.quantity, err)
		}
	}
}

func TestANewLeaderIsHeldToTheLevelOfTheFormerOne(t *testing.T) {
	// node is at one level until near the end, and then at another.
	node := func(name string, before, after float64, ledBefore, leadsAfter string) Series {
		return Series{
			Quantity: goroutines, Of: name,
			Values: append(slices.Repeat([]float64{before}, 300), slices.Repeat([]float64{after}, 60)...),
			Leads:  append(slices.Repeat([]string{ledBefore}, 300), slices.Repeat([]string{leadsAfter}, 60)...),
		}
	}
	for name, c := range map[string]struct {
		second Series
		fails  bool
	}{
		"it uses what the former one did": {node("west-2", 90, 170, "", "west"), false},
		"it uses more":                    {node("west-2", 90, 210, "", "west"), true},
		"it does not lead":                {node("west-2", 90, 170, "", ""), true},
		"it leads another group":          {node("west-2", 90, 170, "", "west/2"), true},
	} {
		err := Judge(append(samples(""), node("west-1", 170, 90, "west", ""), c.second), io.Discard)
		if (err != nil) != c.fails || err != nil && !strings.Contains(err.Error(), "west-2 does not level off") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
