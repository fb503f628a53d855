package check

import (
	"strings"
	"testing"
	"time"
)

// deep is good, with all that a fault campaign adds.
func deep() History {
	h := good()
	h.Depth = Depth{
		Admissions: []Admission{{"east", 1, at(10), at(20)}, {"east", 1, at(90), at(600)}, {"west", 2, at(400), at(410)}},
		Audits:     []Audit{{at(50), "east-db", "the sum", 7, 7}},
		Statements: []Statement{{Region: "east"}, {Region: "east", Code: "25006", Err: "fenced"}},
		Ticks:      []Write{{Version: a, End: at(20)}, {Version: b, End: at(80)}},
		FreshReads: []FreshRead{{"west-1", at(1000), a}, {"west-1", at(2000), b}},
		StaleAfter: time.Second,
		Earlier:    []Write{{ID: "a", Value: "1"}},
	}
	return h
}

func TestCheckersInDepth(t *testing.T) {
	east := Rewind{Region: "east", Number: 1, Since: at(0), At: at(100)}
	for name, test := range map[string]struct {
		checker func(History) Verdict
		change  func(*History)
		names   string // of a violation; empty if the promise is kept
	}{
		"P2 ahead amid several faults": {NeverAheadOfTheData, func(h *History) {
			h.Fault.Hard, h.Fault.Mixed, h.Probes = true, true, append(h.Probes, Probe{At: at(900), Region: "west", ID: "b", Told: b})
		}, "west signalled b"},
		"P2 a third region takes a write back": {NeverAheadOfTheData, func(h *History) {
			remove(h, "b")
			h.Fault.Hard, h.Fault.Mixed, h.Probes = true, true, append(h.Probes, Probe{At: at(900), Region: "south", ID: "b", Told: b})
		}, ""},
		"P3 a slow answer":              {OnePrimary, func(*History) {}, ""},
		"P3 the old fence stays open":   {OnePrimary, func(h *History) { h.Admissions[1].Start = at(420) }, "epoch 1 after west"},
		"P3 two regions share an epoch": {OnePrimary, func(h *History) { h.Admissions[2].Epoch = 1 }, "both admitted"},
		"P4 an old write is gone":       {NoWriteVanishes, func(h *History) { h.Earlier[0].ID = "z" }, "z had outlived"},
		"P4 a standby lacks a local":    {NoWriteVanishes, func(h *History) { remove(h, "b"); h.Rewind = east }, ""},
		"P4 a standby lacks a durable":  {NoWriteVanishes, func(h *History) { remove(h, "a"); h.Rewind, h.Earlier = east, nil }, "a was acknowledged"},
		"P4 gone, and not by a rewind":  {NoWriteVanishes, func(h *History) { remove(h, "c"); h.Rewind = east }, "c was acknowledged"},
		"P5 whole transactions":         {RegionsConverge, func(*History) {}, ""},
		"P5 half a transaction":         {RegionsConverge, func(h *History) { h.Audits[0].Got = 3 }, "the sum is 3"},
		"P5 torn in a rewound primary":  {RegionsConverge, func(h *History) { h.Audits[0].Got, h.Rewind = 3, east }, "the sum is 3"},
		"P5 a follower has a hole":      {RegionsConverge, func(h *History) { h.Audits[0].Got, h.Rewind, h.Rewind.Follower = 3, east, true }, ""},
		"P5 a region stays out":         {RegionsConverge, func(h *History) { h.Final, h.Unsettled = nil, "east is recovering" }, "east is recovering"},
		"P7 behind within the bound":    {NeverSilentlyStale, func(*History) {}, ""},
		"P7 an old read, unmarked":      {NeverSilentlyStale, func(h *History) { h.FreshReads[1].Version = a }, "west-1 did not mark"},
		"P7 lacks what may be stranded": {NeverSilentlyStale, func(h *History) { h.FreshReads[1].Version, h.Fault.Hard = a, true }, ""},
		"P8 fenced in a failover":       {DoesNoHarm, func(*History) {}, ""},
		"P8 a deadlock":                 {DoesNoHarm, func(h *History) { h.Statements[1].Code = "40P01" }, "shares no row"},
		"P8 a serialization failure":    {DoesNoHarm, func(h *History) { h.Statements[1].Code = "40001" }, "shares no row"},
		"P8 a follower meets its link":  {DoesNoHarm, func(h *History) { h.Statements[1].Code, h.Statements[1].InFollower = "40001", true }, ""},
		"P8 fenced with no controller":  {DoesNoHarm, func(h *History) { h.OnlyControllersLost = true }, "fenced"},
		"P8 a put with no controller":   {DoesNoHarm, func(h *History) { h.OnlyControllersLost, h.Writes[1].Version = true, 0 }, "write of b"},
	} {
		t.Run(name, func(t *testing.T) {
			h, want := deep(), Broken
			if test.change(&h); test.names == "" {
				want = Kept
			}
			if v := test.checker(h); v.Outcome != want || !strings.Contains(strings.Join(v.Violations, "\n"), test.names) {
				t.Errorf("%+v, want %s with %q", v, want, test.names)
			}
		})
	}
}
