package libraries

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
)

func TestOneRoundTripUnderLoad(t *testing.T) {
	roundTrips(t, traffic{trips: 1, nodes: 1, sessions: 20, watchers: 100, ids: 8}, goLibrary())
}

// traffic says what each library does.
type traffic struct{ trips, nodes, sessions, watchers, ids int }

const (
	writers = 4 // of each library; every other one asks for durability=regions
	// These are the means of the pauses between a writer's writes, and between a session's steps.
	writePause = 100 * time.Millisecond
	stepPause  = 1500 * time.Millisecond
	// briefSteps is how long every other session lasts. The rest last to the end, and so meet each drain's deadline.
	briefSteps = 6
)

// load is the traffic, and what has come of it.
type load struct {
	*stage
	traffic
	drivers  []*driver
	workers  sync.WaitGroup
	stopping chan struct{}

	calls, writes, ended, moves atomic.Int64

	mu      sync.Mutex        // guards the rest
	acked   map[string]int64  // the version of each watched id
	regions map[string]string // of each session
	slowest time.Duration
}

// roundTrips moves the primary from east to west and back, softly, while the libraries are busy.
func roundTrips(t *testing.T, each traffic, libraries ...library) {
	cluster := rig.Cluster(t, devcluster.Options{Nodes: each.nodes})
	l := &load{stage: &stage{T: t, cluster: cluster}, traffic: each, stopping: make(chan struct{}), acked: map[string]int64{}, regions: map[string]string{}}
	stop := sync.OnceFunc(func() { close(l.stopping); l.workers.Wait() })
	defer stop()
	for i, lib := range libraries {
		l.lib = lib
		l.begin(fmt.Sprint("library", i))
	}
	l.awaitWatchers("east")

	began := time.Now()
	for leg := range 2 * each.trips {
		to := []string{"west", "east"}[leg%2]
		l.dnsctl("failover", "--to", to, "--yes", "--deadline", "2s", "--wait")
		l.awaitSessions(to)
		if l.awaitWatchers(to); t.Failed() {
			t.Fatalf("that was in failover %d, to %s, after %v", leg+1, to, time.Since(began))
		}
	}
	stop()
	l.awaitWatchers("east")
	l.wantNothingStranded()
	t.Logf("%d failovers in %v: %d calls, the slowest %v; %d writes of watched objects; %d sessions ended, and %d moves of sessions",
		2*each.trips, time.Since(began).Round(time.Second), l.calls.Load(), l.slowest.Round(time.Millisecond), l.writes.Load(), l.ended.Load(), l.moves.Load())
}

// begin starts a library's share. Each client is given one node of east, and learns all else.
func (l *load) begin(prefix string) {
	nodes := l.stage.nodes()
	d := l.start("", nodes[len(l.drivers)%len(nodes)].URL)
	l.drivers = append(l.drivers, d)
	ids := numbered(prefix+"/watched/", l.ids)
	watched := make([][]string, len(nodes))
	for i := range l.watchers {
		watched[i%len(nodes)] = append(watched[i%len(nodes)], ids[i%len(ids)])
	}
	for i, node := range nodes {
		d.do(command{Op: "crowd", URLs: []string{node.URL}, Token: l.cluster.Info().APIKey, IDs: watched[i]})
	}
	for i := range writers {
		own := ids[i*len(ids)/writers : (i+1)*len(ids)/writers]
		l.workers.Go(func() { l.write(d, own, []string{"local", "regions"}[i%2]) })
	}
	for i, name := range numbered(prefix+"/session/", l.sessions) {
		region := d.begin(name, "0").Region
		l.place(name, region)
		l.workers.Go(func() { l.work(d, name, region, i%2 == 0) })
	}
}

// pause reports whether to go on.
func (l *load) pause(mean time.Duration) bool {
	select {
	case <-l.stopping:
		return false
	case <-time.After(mean/2 + rand.N(mean)):
		return !l.Failed()
	}
}

func (l *load) call(d *driver, cmd command) (event, bool) {
	began := time.Now()
	result := d.result(d.send(cmd))
	took := time.Since(began)
	if l.calls.Add(1); result.Error != nil {
		l.Errorf("%s %s %s failed after %v: %+v", cmd.Op, cmd.Session, cmd.ID, took, *result.Error)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slowest = max(l.slowest, took)
	return result, result.Error == nil
}

// write makes each write conditional on the one before, so one that is lost or is made twice fails the next.
func (l *load) write(d *driver, ids []string, durability string) {
	last := map[string]*int64{}
	for i := 0; l.pause(writePause); i++ {
		id := ids[i%len(ids)]
		written, ok := l.call(d, command{Op: "put", ID: id, Value: fmt.Sprint(i), IfMatch: last[id], Durability: durability})
		if !ok {
			return
		}
		if written.Durability != durability {
			l.Errorf("a write of %s got the durability %q, not %q", id, written.Durability, durability)
		}
		last[id] = written.Version
		l.writes.Add(1)
		l.mu.Lock()
		l.acked[id] = *written.Version
		l.mu.Unlock()
	}
}

// work counts up in a session, and writes an object through it now and then. A brief one is followed by another.
func (l *load) work(d *driver, name, region string, brief bool) {
	for step, ok := 0, true; ok; step++ {
		goOn := l.pause(stepPause)
		var got event
		if got, ok = l.call(d, command{Op: "read", Session: name}); !ok {
			return
		}
		if got.Value != fmt.Sprint(step) {
			l.Errorf("the session %s has the state %q after %d was saved", name, got.Value, step)
		}
		next := command{Op: "save", Session: name, Value: fmt.Sprint(step + 1)}
		if step%briefSteps == 0 {
			l.call(d, command{Op: "put", Session: name, ID: name, Value: next.Value})
		}
		if !goOn || (brief && step%briefSteps == briefSteps-1) {
			l.call(d, command{Op: "end", Session: name})
			l.ended.Add(1)
			next.Op = "begin"
		}
		if !goOn {
			return
		}
		if got, ok = l.call(d, next); next.Op == "save" && got.Ticket.Region != region {
			l.moves.Add(1)
		}
		region = got.Ticket.Region
		l.place(name, region)
	}
}

func (l *load) place(session, region string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.regions[session] = region
}

func (l *load) awaitSessions(region string) {
	l.Helper()
	await.That(l, "every session goes on in "+region, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.Failed() || !slices.ContainsFunc(slices.Collect(maps.Values(l.regions)), func(at string) bool { return at != region })
	})
}

// awaitWatchers waits until every watcher is live in a region, and has heard of all that was acknowledged before.
func (l *load) awaitWatchers(region string) {
	l.Helper()
	l.mu.Lock()
	acked := maps.Clone(l.acked)
	l.mu.Unlock()
	for _, d := range l.drivers {
		l.must(await.Nil(l.Context(), func() error {
			members := d.do(command{Op: "census"}).Members
			for _, m := range members {
				if m.State != "live" || m.Region != region || m.Version == nil || *m.Version < acked[m.ID] {
					time.Sleep(200 * time.Millisecond) // A census is no small part of the load.
					return fmt.Errorf("a watcher of %s is %s in %q, and is to be live in %s at version %d or later", m.ID, m.State, m.Region, region, acked[m.ID])
				}
			}
			if len(members) != l.watchers {
				return fmt.Errorf("there are %d watchers", len(members))
			}
			return nil
		}))
	}
}

func (l *load) wantNothingStranded() {
	for _, region := range l.cluster.Info().Regions {
		conn, err := pgx.Connect(l.Context(), region.Database.DSN)
		l.must(err)
		defer conn.Close(context.Background())
		var outcomes, stranded int
		l.must(conn.QueryRow(l.Context(), "SELECT (SELECT count(*) FROM roskva.outcomes), (SELECT count(*) FROM roskva.stranded)").Scan(&outcomes, &stranded))
		if outcomes+stranded > 0 {
			l.Errorf("%s has %d outcomes and %d stranded changes", region.Name, outcomes, stranded)
		}
	}
}
