package replication_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/store"
)

func TestStore(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, test := range map[string]func(*testing.T, *region){
		"the life of an object":           objectLife,
		"versions":                        versionLayout,
		"a refused write leaves nothing":  refusedWrites,
		"conditions hold between nodes":   contendedConditions,
		"a key makes a write happen once": idempotency,
		"waiting writes share a commit":   sharedCommits,
		"so do writes to one object":      sharedObject,
		"opposite orders do not deadlock": oppositeOrders,
		"each finds what the last left":   writesInTurn,
		"lists":                           lists,
	} {
		t.Run(name, func(t *testing.T) { test(t, openRegion(t, pgtest.Database(t, server), 5).lead(1)) })
	}
}

func objectLife(t *testing.T, r *region) {
	const id = `a'; DROP TABLE roskva.log; --/"\ü{,}`
	publish, remove := store.Change{Kind: store.Publish, ID: id}, store.Change{Kind: store.Delete, ID: id}
	var last int64
	for i, step := range []struct {
		change store.Change
		want   store.Object
	}{
		{publish, store.Object{Live: true}},
		{put(id, "one\x00\xff"), store.Object{Live: true, Value: []byte("one\x00\xff")}},
		{publish, store.Object{Live: true, Value: []byte("one\x00\xff")}},
		{store.Change{Kind: store.Put, ID: id}, store.Object{Live: true, Value: []byte{}}},
		{remove, store.Object{}},
		{publish, store.Object{Live: true}},
	} {
		step.want.Version = must(r.write(step.change))[0]
		if got := r.get(id); !reflect.DeepEqual(got, step.want) || got.Version <= last {
			t.Fatalf("step %d: got %#v after version %d, want %#v", i, got, last, step.want)
		}
		last = step.want.Version
	}
}

func versionLayout(t *testing.T, r *region) {
	before := time.Now()
	version := r.put("a", "")
	at := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(version>>12) * time.Millisecond)
	if version&15 != 5 || version > wire.MaxVersion || at.Before(before.Truncate(time.Millisecond)) || at.After(time.Now()) {
		t.Fatalf("version %d has region %d and time %s", version, version&15, at)
	}
	// Another region's clock was ahead, and its counter is full.
	ahead := (version>>12+1e9)<<12 | 0xfff
	must(r.db.Users.Exec(t.Context(), "UPDATE roskva.objects SET version = $1", ahead))
	if next := r.put("a", ""); next != ahead+1+5 {
		t.Fatalf("after %d came %d", ahead, next)
	}
}

func refusedWrites(t *testing.T, r *region) {
	version := r.put("here", "1")
	deleted := must(r.write(store.Change{Kind: store.Delete, ID: "gone"}))[0]
	entries := r.count("SELECT count(*) FROM roskva.log")
	for _, change := range []store.Change{
		expecting(put("here", "2"), version+16), expecting(put("here", "2"), store.Absent),
		expecting(put("gone", "2"), deleted), expecting(put("gone", "2"), store.Present),
		expecting(put("never", "2"), version), expecting(put("never", "2"), store.Present),
	} {
		if _, err := r.write(put("other", "2"), change); !errors.Is(err, store.ErrCondition) {
			t.Errorf("%s expecting %d: %v", change.ID, *change.Expect, err)
		}
	}
	if r.count("SELECT count(*) FROM roskva.objects") != 2 || r.count("SELECT count(*) FROM roskva.log") != entries || r.get("here").Version != version {
		t.Fatal("a refused write left something behind")
	}
	must(r.write(expecting(put("here", "2"), version), expecting(put("gone", "2"), store.Absent), expecting(put("never", "2"), store.Absent)))
	must(r.write(expecting(put("here", "3"), store.Present)))
}

// onTwoNodes runs eight workers, half of them through a second store on the same database.
func onTwoNodes(t *testing.T, r *region, work func(node *region, worker int)) {
	nodes := []*region{r, openRegion(t, r.dsn, r.number)}
	var workers sync.WaitGroup
	for i := range 8 {
		workers.Go(func() { work(nodes[i%2], i) })
	}
	workers.Wait()
}

func contendedConditions(t *testing.T, r *region) {
	var created atomic.Int64
	onTwoNodes(t, r, func(node *region, _ int) {
		for i := range 20 {
			if _, err := node.write(expecting(put(fmt.Sprint("new/", i), ""), store.Absent)); err == nil {
				created.Add(1)
			}
		}
		for added := 0; added < 10; {
			counter := node.get("counter")
			n, _ := strconv.Atoi(string(counter.Value))
			if _, err := node.write(expecting(put("counter", fmt.Sprint(n+1)), counter.Version)); err == nil {
				added++
			} else if !errors.Is(err, store.ErrCondition) {
				t.Error(err)
				return
			}
		}
	})
	if got := string(r.get("counter").Value); got != "80" || created.Load() != 20 {
		t.Fatalf("80 increments made %s, and 20 objects were created %d times", got, created.Load())
	}
}

func idempotency(t *testing.T, r *region) {
	var results [8][]int64
	onTwoNodes(t, r, func(node *region, worker int) {
		for i := range 20 {
			change := put(fmt.Sprint(i), "")
			if i%2 == 0 {
				change = expecting(change, store.Absent)
			}
			request := store.Request{Changes: []store.Change{change}, Key: fmt.Sprint("key", i), Fingerprint: []byte{1}}
			results[worker] = append(results[worker], must(node.store.Write(t.Context(), request))...)
		}
	})
	for _, versions := range results {
		if !slices.Equal(versions, results[0]) {
			t.Fatalf("repeats got %v and %v", versions, results[0])
		}
	}
	if n := r.count("SELECT count(*) FROM roskva.log WHERE kind = 'put'"); n != 20 {
		t.Fatalf("20 requests were written %d times", n)
	}
	other := store.Request{Changes: []store.Change{put("x", "")}, Key: "key1", Fingerprint: []byte{2}}
	if _, err := r.store.Write(t.Context(), other); !errors.Is(err, store.ErrKeyReused) || r.get("x").Live {
		t.Fatalf("another request under a used key: %v", err)
	}
	check(r.feed.Prune(t.Context(), time.Hour, 0))
	must(r.store.Write(t.Context(), other))
}

func sharedCommits(t *testing.T, r *region) {
	// While the table is locked, writes pile up behind the first commits.
	lock := r.begin(pgx.ReadCommitted)
	must(lock.Exec(t.Context(), "LOCK roskva.objects"))
	var started, done sync.WaitGroup
	for i := range 200 {
		started.Add(1)
		done.Go(func() {
			started.Done()
			change := put(fmt.Sprint(i), "")
			if i%2 == 1 {
				change = expecting(change, store.Present)
			}
			versions, err := r.write(change)
			if refused := errors.Is(err, store.ErrCondition); refused != (i%2 == 1) || !refused && versions[0] != r.get(change.ID).Version {
				t.Errorf("write %d: %v, %v", i, versions, err)
			}
		})
	}
	started.Wait()
	await.That(t, "a commit waits", func() bool { return r.count("SELECT count(*) FROM pg_locks WHERE NOT granted") > 0 })
	check(lock.Commit(t.Context()))
	done.Wait()
	if commits := r.count("SELECT count(DISTINCT xid) FROM roskva.log WHERE kind = 'put'"); commits > 10 {
		t.Fatalf("100 writes took %d commits", commits)
	}
}

func sharedObject(t *testing.T, r *region) {
	lock := r.begin(pgx.ReadCommitted)
	must(lock.Exec(t.Context(), "LOCK roskva.objects"))
	var (
		started, done sync.WaitGroup
		versions      [200]int64
		created       atomic.Int32
	)
	for i := range versions {
		started.Add(1)
		done.Go(func() {
			// Two writes have each key, and the last few have a condition that only one can meet.
			request := store.Request{Changes: []store.Change{put("hot", fmt.Sprint(i/2))}, Key: fmt.Sprint(i / 2), Fingerprint: []byte{1}}
			if i >= len(versions)-6 {
				request.Changes = append(request.Changes, expecting(put("once", ""), store.Absent))
			}
			started.Done()
			if got, err := r.store.Write(t.Context(), request); err == nil {
				versions[i] = got[0]
				created.Add(int32(len(got) - 1))
			} else if !errors.Is(err, store.ErrCondition) {
				t.Error(err)
			}
		})
	}
	started.Wait()
	await.That(t, "a commit waits", func() bool { return r.count("SELECT count(*) FROM pg_locks WHERE NOT granted") > 0 })
	check(lock.Commit(t.Context()))
	done.Wait()
	for i := 0; i < len(versions); i += 2 {
		if versions[i] != versions[i+1] || versions[i] != 0 &&
			r.count("SELECT count(*) FROM roskva.log WHERE id = 'hot' AND version = $1 AND value = $2", versions[i], []byte(fmt.Sprint(i/2))) != 1 {
			t.Errorf("the writes with key %d got %v", i/2, versions[i:i+2])
		}
	}
	if last := slices.Max(versions[:]); r.get("hot").Version != last || created.Load() != 2 {
		t.Errorf("the object is %+v after version %d, and %d writes met the condition", r.get("hot"), last, created.Load())
	}
	r.wantRows("SELECT count(*), count(DISTINCT xid) < 30 FROM roskva.log WHERE id = 'hot'", "(98,t)")
}

// inTurn is seven requests for one commit. The second is refused, and the last but one has a key.
const inTurn = `SELECT * FROM roskva.write(
	'{1,   1,     2,   3,       3,   4,      5,       6,   7}',
	'{put, check, put, publish, put, delete, publish, put, publish}',
	'{a,   b,     c,   a,       b,   a,      a,       a,   b}',
	'{a1,  NULL,  c2,  NULL,    b3,  NULL,   NULL,    a6,  NULL}',
	'{-1,  0,     -1}', '{NULL, NULL, NULL, NULL, NULL, key, NULL}', '{NULL, NULL, NULL, NULL, NULL, x, NULL}', p_repeats => true)`

const values = "SELECT id, deleted, encode(value, 'escape') FROM roskva.objects"

func writesInTurn(t *testing.T, r *region) {
	r.put("a", "a0")
	r.wantRows("SELECT request, outcome, cardinality(versions) FROM ("+inTurn+") w",
		"(1,written,1) (2,refused,) (3,written,2) (4,written,1) (5,written,1) (6,written,1) (7,written,1)")
	r.wantRows(values, "(a,f,a6) (b,f,b3)")
	r.wantRows("SELECT request, id, lived, encode(before, 'escape') FROM roskva.log WHERE id IN ('a', 'b')",
		"(1,a,f,) (1,a,t,a0) (1,b,f,) (3,a,t,) (3,b,f,) (4,a,t,a1) (5,a,f,) (6,a,t,) (7,b,t,)")
	r.wantRows(`SELECT bool_and(follows AND ordered) FROM (
		SELECT was = coalesce(lag(version) OVER (PARTITION BY id ORDER BY lsn), 0) AND version > was AND version & 15 = origin AS follows,
		       request >= lag(request) OVER (ORDER BY lsn) AS ordered
		FROM roskva.log WHERE request IS NOT NULL) e`, "(t)")
}

func TestWritesInTurnBetweenRegions(t *testing.T) {
	onPairs(t, map[string]func(*testing.T, *region, *region){
		"a link applies them": func(t *testing.T, east, west *region) {
			east.put("a", "a0")
			east.exec(inTurn)
			west.follow(east)
			west.wantRows("TABLE roskva.objects", east.rows("TABLE roskva.objects"))
			west.wantRows("TABLE roskva.receipts", east.rows("TABLE roskva.receipts"))
		},
		"they are taken back, and replayed in order": func(t *testing.T, east, west *region) {
			east.put("a", "a0")
			strand(east, west, inTurn)
			east.wantRows(values, "(a,f,a0)")
			wantOutcomes(t, west.settle(false), 6, 0, 0)
			west.wantRows(values, "(a,f,a6) (b,f,b3)")
		},
		"each is settled by itself": func(t *testing.T, east, west *region) {
			east.put("a", "a0")
			strand(east, west, inTurn)
			must(west.store.Write(t.Context(), store.Request{Changes: []store.Change{put("c", "")}, Key: "key", Fingerprint: []byte("x")}))
			wantOutcomes(t, west.settle(false), 5, 1, 0)
			west.wantRows(values, `(a,f,) (b,f,b3) (c,f,"")`)
		},
	})
}

func oppositeOrders(t *testing.T, r *region) {
	onTwoNodes(t, r, func(node *region, worker int) {
		for round := range 10 {
			var changes []store.Change
			for i := range 50 {
				changes = append(changes, put(fmt.Sprint(round/2, "/", i), ""))
			}
			if worker%2 == 1 {
				slices.Reverse(changes)
			}
			if worker%4 < 2 {
				changes = append(changes, expecting(put(fmt.Sprint("own/", worker, "/", round), ""), store.Absent))
			}
			if _, err := node.write(changes...); err != nil {
				t.Error(err)
			}
		}
	})
}

func lists(t *testing.T, r *region) {
	for _, id := range []string{"a", "a/B", "a/a", "a/gone", "a/ü", "a/\U0010FFFF!", "a0", "a%", "b"} {
		r.put(id, "")
	}
	must(r.write(store.Change{Kind: store.Delete, ID: "a/gone"}))
	for _, c := range []struct {
		prefix, after string
		limit         int
		want          []string
	}{
		{"a/", "", 10, []string{"a/B", "a/a", "a/ü", "a/\U0010FFFF!"}},
		{"a/", "a/B", 2, []string{"a/a", "a/ü"}},
		{"a%", "", 10, []string{"a%"}},
		{"", "a0", 10, []string{"b"}},
		{"c", "", 10, nil},
	} {
		var got []string
		for _, object := range must(r.store.List(t.Context(), c.prefix, c.after, c.limit)) {
			got = append(got, object.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
