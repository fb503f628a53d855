package raftgroup

import (
	"context"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestOpenRefusesBadConfigs(t *testing.T) {
	for want, members := range map[string][]Member{
		`"a" is not among the members`:      {{"b", "b:1", false}},
		`no member of the Raft group votes`: {{"a", "", true}},
		`"b" is listed twice`:               {{"a", "", false}, {"b", "b:1", false}, {"b", "b:2", false}},
		`"b" has no peer address`:           {{"a", "", false}, {"b", "", false}},
	} {
		dir := filepath.Join(t.TempDir(), "state")
		_, err := Open(Config{Name: "a", Dir: dir, Members: members}, new(ledger))
		wantError(t, err, want)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s, yet the folder was made", want)
		}
	}
}

func TestOpenGuardsTheFolder(t *testing.T) {
	dir := t.TempDir()
	open := func(name string) (*Group, error) { return Open(Config{Name: name, Dir: dir}, new(ledger)) }
	first, err := open("a")
	must(t, err)
	_, err = open("a")
	wantError(t, err, "another process has locked "+filepath.Join(dir, "lock"))
	must(t, first.Close())
	must(t, first.Close())
	wantError(t, first.Run(t.Context()), "run or closed before")
	_, _, err = first.Propose(t.Context(), nil)
	wantError(t, err, "not running")

	_, err = open("b")
	wantError(t, err, `belongs to the member "a", not "b"`)
	for label, want := range map[string]string{`{"format":2,"name":{}}`: "has format 2", `{"form`: "is damaged"} {
		must(t, os.WriteFile(filepath.Join(dir, fileLabel), []byte(label), 0o600))
		_, err = open("a")
		wantError(t, err, want)
	}
}

func TestProposeReturnsOnceAppliedHere(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start(c.nodes...)
	c.leader(c.nodes...)
	var last uint64
	var line string
	for i := range 12 {
		n := c.nodes[i%3]
		var index uint64
		var result []byte
		eventually(t, "a command commits", func() bool {
			var err error
			c.proposed++
			line = strconv.Itoa(c.proposed)
			index, result, err = n.group.Propose(t.Context(), []byte(line))
			return err == nil
		})
		if place := slices.Index(n.ledger.read(), line) + 1; string(result) != strconv.Itoa(place) || index <= last {
			t.Fatalf("%s holds the command at place %d; got the result %q, and index %d after %d", n.name, place, result, index, last)
		}
		last = index
	}
	c.agree(line, c.nodes...)
}

func TestFollowersLearnOfCommitsWithoutRaftsTimer(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start(c.nodes...)
	leader := c.leader(c.nodes...)
	c.agree(c.write(leader, 0), c.nodes...)
	// Raft's timer would need a whole CommitTimeout, so one quicker round shows that it played no part.
	eventually(t, "a commit reaches the followers before the timer", func() bool {
		began := time.Now()
		c.agree(c.write(leader, 0), c.nodes...)
		return time.Since(began) < commitTimeout
	})
}

func TestProposeWaitsForALeader(t *testing.T) {
	c := newCluster(t, "a", "b")
	a, b := c.nodes[0], c.nodes[1]
	c.start(b)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, _, err := b.group.Propose(ctx, []byte("too early"))
	wantError(t, err, "no Raft leader took the command")

	done := make(chan error, 1)
	go func() {
		_, _, err := b.group.Propose(t.Context(), []byte("patient"))
		done <- err
	}()
	c.start(a)
	must(t, <-done)
	if got := b.ledger.read(); !slices.Equal(got, []string{"patient"}) {
		t.Fatalf("b holds %q", got)
	}
}

func TestForwardIsRepeatableOnlyIfSurelyNotAppended(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start(c.nodes...)
	leader := c.leader(c.nodes...)
	follower := c.except(leader)[0]
	if _, err := follower.server().applyHere(t.Context(), proposal{Leader: follower.server().store.id}); !refused(err) {
		t.Errorf("a follower answered %v, want a refusal", err)
	}
	if _, err := leader.server().applyHere(t.Context(), proposal{Leader: "a/former"}); !refused(err) {
		t.Errorf("a proposal for another incarnation got %v, want a refusal", err)
	}
	leader.cut.Store(true)
	_, _, err := follower.group.Propose(t.Context(), []byte("swallowed"))
	wantError(t, err, "is unknown")
}

func TestLargeCommands(t *testing.T) {
	c := newCluster(t, "a", "b")
	c.start(c.nodes...)
	follower := c.except(c.leader(c.nodes...))[0]
	size := 16 << 20
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		size = 1 << 20 // The detector stalls the process at each copy of the larger, for longer than a leader's lease.
	}
	c.agree(c.write(follower, size), c.nodes...)
	_, _, err := follower.group.Propose(t.Context(), make([]byte, MaxCommand+1))
	wantError(t, err, "the limit is")
}

func TestAppendsAreTrimmedToTheirBound(t *testing.T) {
	entry := func(size int) *raft.Log { return &raft.Log{Data: make([]byte, size)} }
	for want, entries := range map[int][]*raft.Log{
		1: {entry(2 * appendBytes), entry(1)},
		2: {entry(appendBytes - 1), entry(1), entry(1)},
	} {
		req := &raft.AppendEntriesRequest{PrevLogEntry: 10, Entries: entries, LeaderCommitIndex: 99}
		if trim(req); len(req.Entries) != want || req.LeaderCommitIndex != uint64(10+want) {
			t.Errorf("got %d entries and commit index %d, want %d and %d", len(req.Entries), req.LeaderCommitIndex, want, 10+want)
		}
	}
}

func TestLeaderLoss(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start(c.nodes...)
	old := c.leader(c.nodes...)
	before := c.write(old, 0)
	old.stop()
	rest := c.except(old)
	after := c.write(rest[0], 0)
	c.start(old)
	c.agree(before, c.nodes...)
	c.agree(after, c.nodes...)
}

func TestLeadFollowsTheRole(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start(c.nodes...)
	old := c.leader(c.nodes...)
	first := c.write(old, 0)

	ctx, cancel := context.WithCancel(t.Context())
	var leads sync.WaitGroup
	defer leads.Wait()
	defer cancel()
	working := make(map[*node]*atomic.Int32)
	for _, n := range c.nodes {
		count := new(atomic.Int32)
		working[n] = count
		leads.Go(func() {
			n.group.Lead(ctx, func(ctx context.Context) {
				if count.Add(1) != 1 || !slices.Contains(n.ledger.read(), first) {
					t.Errorf("%s began its work twice, or before it had applied every command", n.name)
				}
				<-ctx.Done()
				count.Add(-1)
			})
		})
	}
	eventually(t, "the leader works", func() bool { old = c.leader(c.nodes...); return working[old].Load() == 1 })

	old.cut.Store(true)
	eventually(t, "the cut leader's work ends", func() bool { return working[old].Load() == 0 && old.group.Leader() == "" })
	eventually(t, "the new leader works", func() bool { return working[c.leader(c.except(old)...)].Load() == 1 })
	line := c.write(c.except(old)[0], 0)
	old.cut.Store(false)
	c.agree(line, c.nodes...)
}

func TestAnAbsentFollowerCostsNoBackoffAndFewLogLines(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.start(c.nodes...)
	leader := c.leader(c.nodes...)
	absent := c.except(leader)[0]
	absent.stop()
	var line string
	for range 30 {
		line = c.write(leader, 0)
	}
	c.awaitLog(leader, "failed to heartbeat")
	// Raft logs each failed append, and lengthens its pause with it.
	text := leader.log.String()
	if leader.server().leadsIn(2) && strings.Contains(text, "failed to appendEntries") || strings.Count(text, "failed to heartbeat") != 1 {
		t.Errorf("the leader's log has a failed append, or repeats itself")
	}
	c.start(absent)
	c.agree(line, c.nodes...)
}

func TestACommandThatIsNotUnderstoodStopsRun(t *testing.T) {
	c := newCluster(t, "a")
	a := c.nodes[0]
	for restart := range 2 {
		c.start(a)
		if restart == 0 {
			_, _, err := a.group.Propose(t.Context(), []byte(fromTheFuture))
			wantError(t, err, fromTheFuture)
		}
		<-a.ended
		wantError(t, a.err, fromTheFuture)
		a.err = nil
		a.stop()
	}
}

func TestStoppingAnswersEveryProposal(t *testing.T) {
	c := newCluster(t, "a", "b")
	c.start(c.nodes...)
	leader := c.leader(c.nodes...)
	var writers sync.WaitGroup
	var committed atomic.Int32
	for range 32 {
		writers.Go(func() {
			for {
				if _, _, err := leader.group.Propose(context.Background(), []byte("x")); err == nil {
					committed.Add(1)
				} else if leader.port.Load() == nil {
					return
				}
			}
		})
	}
	eventually(t, "commands flow", func() bool { return committed.Load() > 100 })
	leader.stop()
	writers.Wait()
	if held := len(leader.ledger.read()); held < int(committed.Load()) {
		t.Errorf("%d commands were acknowledged, and %d applied", committed.Load(), held)
	}
}
