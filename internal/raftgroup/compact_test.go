package raftgroup

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"sync"
	"testing"
	"time"
)

func firstIndex(t *testing.T, n *node) uint64 {
	index, err := n.server().store.FirstIndex()
	must(t, err)
	return index
}

func TestRestartRestoresSnapshotAndLog(t *testing.T) {
	for name, limits := range map[string]logLimits{
		"by entries": {entries: 10, bytes: 1 << 40, age: time.Hour, keepEntries: 2},
		"by bytes":   {entries: 1 << 40, bytes: 10 << 10, age: time.Hour, keepEntries: 2},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a")
			c.limits = limits
			a := c.nodes[0]
			c.start(a)
			for range 10 {
				c.write(a, 1<<10)
			}
			eventually(t, "the log is compacted", func() bool { return firstIndex(t, a) > 10 })
			line := c.write(a, 0)
			want := a.ledger.read()
			a.stop()
			c.start(a)
			c.agree(line, a)
			if restores, _ := a.ledger.counts(); restores != 1 || !slices.Equal(a.ledger.read(), want) {
				t.Fatalf("after %d restores it holds %q, want %q", restores, a.ledger.read(), want)
			}
		})
	}
}

func TestARestartWithoutMajorityHasTheLastSnapshot(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.limits.age = time.Millisecond
	a := c.nodes[0]
	c.start(c.nodes...)
	line := c.write(a, 0)
	eventually(t, "the command is in a snapshot", func() bool { return a.server().fsm.growth.read().entries == 0 })
	for _, n := range c.nodes {
		n.stop()
	}
	c.start(a)
	c.agree(line, a)
}

func TestAFollowerFarBehindCatchesUpUnderWrites(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.limits.entries, c.limits.keepEntries = 20, 2
	c.start(c.nodes...)
	behind := c.except(c.leader(c.nodes...))[0]
	rest, had := c.except(behind), behind.server().raft.LastIndex()
	behind.stop()
	eventually(t, "the others drop what it lacks", func() bool {
		c.write(rest[0], 0)
		return min(firstIndex(t, rest[0]), firstIndex(t, rest[1])) > had+10
	})

	// While it restores, the log passes its limit twice over, and Raft would compact it.
	restoring, release := make(chan struct{}), make(chan struct{})
	behind.beforeRestore = sync.OnceFunc(func() { close(restoring); <-release })
	c.start(behind)
	<-restoring
	leader := c.leader(rest...)
	term := leader.server().raft.CurrentTerm()
	for range 2 * c.limits.entries {
		c.write(rest[0], 0)
	}
	compacted := func(n *node) bool { return n.server().fsm.growth.read().entries < c.limits.entries }
	eventually(t, "the healthy follower compacts", func() bool { return slices.ContainsFunc(rest, compacted) })
	if compacted(leader) && leader.server().leadsIn(term) {
		t.Error("the leader dropped entries that the restoring follower needs next")
	}
	close(release)

	mark := c.write(rest[0], 0)
	eventually(t, "it catches up", func() bool {
		c.write(rest[0], 0)
		return slices.Contains(behind.ledger.read(), mark)
	})
	c.agree(mark, c.nodes...)
	// A snapshot that was being written when it returned, or a new leader, may cost a second one.
	if restores, _ := behind.ledger.counts(); restores > 2 {
		t.Errorf("it was sent %d snapshots", restores)
	}
}

func TestTheTrailingLogIsBoundedByBytes(t *testing.T) {
	for size, want := range map[int]uint64{100: maxKeepEntries, keepBytes / 8: 8, MaxCommand: 2} {
		var g growth
		for range 3 * maxKeepEntries / 2 {
			g.add(size)
		}
		if got := g.trailing(maxKeepEntries); got != want {
			t.Errorf("commands of %d bytes: %d are kept, want %d", size, got, want)
		}
	}
}

func TestANewerSnapshotIsRefused(t *testing.T) {
	var data bytes.Buffer
	must(t, binary.Write(&data, binary.BigEndian, snapshotHeader{Format: snapshotFormat + 1}))
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	f := &fsm{machine: new(ledger), stop: stop}
	wantError(t, f.Restore(io.NopCloser(&data)), "it has format 2")
	wantError(t, context.Cause(ctx), "run a newer release")
}
