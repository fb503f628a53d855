package state_test

import (
	"bytes"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/roskva/roskva/region/state"
)

func lease(id byte, generation uint64, closed bool, expires int64) state.Lease {
	return state.Lease{LeaseKey: state.LeaseKey{ID: [16]byte{id}, Life: 5}, Generation: generation, Closed: closed, Expires: expires}
}

func TestTheOrderOfALeasesCommandsDoesNotMatter(t *testing.T) {
	commands := []state.Lease{lease(1, 1, false, 10), lease(1, 1, true, 30), lease(1, 1, false, 20), lease(2, 1, true, 90), lease(2, 3, false, 10), lease(2, 3, false, 20)}
	rapid.Check(t, func(r *rapid.T) {
		m := founded(t)
		for _, command := range rapid.Permutation(commands).Draw(r, "order") {
			m.must(command)
		}
		closed, _ := m.Lease(commands[0].LeaseKey)
		if open := m.OpenLeases(5); !closed.Closed || m.Sessions(5) != 1 || len(open) != 1 || open[0] != lease(2, 3, false, 20) {
			r.Fatalf("%+v, and open %+v", closed, open)
		}
	})
}

func TestLeasesOutlastASnapshotAndExpire(t *testing.T) {
	m := founded(t)
	for _, l := range []state.Lease{lease(1, 1, false, 10), lease(2, 1, false, 20), lease(3, 1, true, 20), lease(1, 1, false, 30)} {
		m.must(l)
	}
	snap, _ := m.Snapshot()
	m.Reset()
	if m.Sessions(5) != 0 {
		t.Fatal("a reset has kept leases")
	}
	if err := m.Restore(bytes.NewReader(written(t, snap))); err != nil || m.Sessions(5) != 2 || m.Sessions(6) != 0 {
		t.Fatalf("%d sessions, %v", m.Sessions(5), err)
	}
	if m.LeasesDue(time.UnixMilli(20)) || !m.LeasesDue(time.UnixMilli(21)) {
		t.Error("the first lease is not due after 20")
	}
	m.must(state.Expire{Before: time.UnixMilli(21)})
	if _, kept := m.Lease(lease(3, 0, false, 0).LeaseKey); kept || m.Sessions(5) != 1 || m.LeasesDue(time.UnixMilli(21)) {
		t.Errorf("what is left is %+v", m.OpenLeases(5))
	}
}
