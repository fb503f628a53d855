package replication_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/replication/store"
)

func TestTouches(t *testing.T) {
	onApps(t, map[string]func(*testing.T, *app){
		"out of order": outOfOrder, "a large transaction": largeTransaction, "one hot list": hotList,
		"sweeps": sweptVersions, "sweeps are spaced": spacedSweeps, "a publication of all tables": allTablesPublished,
	})
}

func outOfOrder(t *testing.T, a *app) {
	a.signals(orders)
	first := a.begin(pgx.ReadCommitted)
	must(first.Exec(t.Context(), "INSERT INTO orders VALUES (1)"))
	a.signals("INSERT INTO orders VALUES (2)", "orders/2")
	a.signals("INSERT INTO orders VALUES (3)", "orders/3")
	check(first.Commit(t.Context()))
	a.signals("", "orders/1")
}

func largeTransaction(t *testing.T, a *app) {
	const rows = 20_000
	a.signals(orders)
	a.exec("INSERT INTO orders SELECT generate_series(1, $1::int)", rows)
	must(a.publisher.Step(t.Context()))
	a.exec("INSERT INTO orders VALUES (0)")
	if more := must(a.publisher.Step(t.Context())); !more || !a.heard["orders/0"] {
		t.Errorf("a later transaction waits for the large one: more %v, heard of it %v", more, a.heard["orders/0"])
	}
	a.restart()
	check(a.publisher.Drain(t.Context()))
	if stored := a.count("SELECT count(*) FROM roskva.objects"); stored != rows+1 || a.largest > rows/5 {
		t.Errorf("%d of %d rows have a version, and the largest write had %d", stored, rows+1, a.largest)
	}
}

// hotList has transactions write rows of their own, in two lists and in opposite orders, while those are published.
func hotList(t *testing.T, a *app) {
	const writers, rounds = 4, 40
	a.exec("CREATE TABLE items (id int, list int); SELECT roskva.track('items', 'items/{id}', '{\"lists/{list}\"}')")
	for _, level := range []pgx.TxIsoLevel{pgx.ReadCommitted, pgx.RepeatableRead, pgx.Serializable} {
		var all sync.WaitGroup
		for writer := range writers {
			conn := connect(t, a.dsn)
			all.Go(func() {
				for round := range rounds {
					if err := pgx.BeginTxFunc(t.Context(), conn, pgx.TxOptions{IsoLevel: level}, func(tx pgx.Tx) (err error) {
						for step := 0; step < 2 && err == nil; step++ {
							_, err = tx.Exec(t.Context(), "WITH i AS (INSERT INTO items VALUES ($1, $2)) SELECT roskva.publish('all'), roskva.version('all')",
								writer*rounds+round, (writer+step)%2)
						}
						return err
					}); err != nil {
						t.Errorf("at %s: %v", level, err)
					}
				}
			})
		}
		done := make(chan struct{})
		go func() { all.Wait(); close(done) }()
		for writing := true; writing; {
			select {
			case <-done:
				writing = false
			default:
			}
			check(a.publisher.Drain(t.Context()))
		}
		if len(a.heard) != writers*rounds+3 {
			t.Errorf("at %s, %d ids were published", level, len(a.heard))
		}
		clear(a.heard)
	}
}

func sweptVersions(t *testing.T, a *app) {
	a.exec(orders)
	// A version that is ahead of the clock, as one from a primary whose clock was.
	a.exec("INSERT INTO roskva.objects VALUES ('orders/ahead', roskva.millis(now() + '1 day') << 12, false, NULL)")
	ahead, valued, other := a.put("orders/ahead", "a"), a.put("orders/1", "kept"), a.put("ordersX", "b")
	reader := a.reader()
	a.sweeps("TRUNCATE orders", "_sweep/orders/%", "_sweep/customers/%/orders")
	if !reader.next().Lost {
		t.Error("the feed does not ask for every version to be read again")
	}
	now := must(a.feed.Versions(t.Context(), []string{"orders/ahead", "orders/1", "orders/never", "ordersX", "customers/7"}))
	swept := now["orders/never"]
	if swept <= ahead || now["orders/ahead"] != swept || now["orders/1"] != swept || now["ordersX"] != other || now["customers/7"] != 0 {
		t.Fatalf("after the sweep the versions are %v", now)
	}
	if kept, never := a.get("orders/1"), a.get("orders/never"); kept.Version != swept || string(kept.Value) != "kept" || never.Live {
		t.Errorf("got %+v and %+v", kept, never)
	}
	if listed := fmt.Sprint(must(a.store.List(t.Context(), "", "", 10))); listed != fmt.Sprintf("[{orders/1 %d} {orders/ahead %[1]d} {ordersX %d}]", swept, other) {
		t.Errorf("the list is %s", listed)
	}
	_, err := a.write(expecting(put("orders/1", "x"), valued))
	wantError(t, err, store.ErrCondition.Error())
	if next := must(a.write(expecting(put("orders/1", "x"), swept), expecting(put("orders/never", "x"), store.Absent))); min(next[0], next[1]) <= swept {
		t.Errorf("writes after the sweep %d got %v", swept, next)
	}
}

func spacedSweeps(t *testing.T, a *app) {
	a.exec("CREATE TABLE t (id int PRIMARY KEY); SELECT roskva.track('t')")
	a.signals("TRUNCATE t", "_sweep/t/%")
	for range 3 {
		a.exec("TRUNCATE t")
		check(a.publisher.Drain(t.Context()))
	}
	// On a slow machine the pause may have passed, and then nothing waits.
	if waiting := a.count("SELECT count(*) FROM roskva.touches"); waiting > 1 || waiting == 0 && len(a.heard) == 0 {
		t.Fatalf("%d touches wait, and %v is published", waiting, a.heard)
	}
	await.That(t, "the sweep that waited is published", func() bool {
		check(a.publisher.Drain(t.Context()))
		return a.heard["_sweep/t/%"] && a.count("SELECT count(*) FROM roskva.touches") == 0
	})
}

func allTablesPublished(t *testing.T, a *app) {
	must(connect(t, a.server.DSNAt(a.server.Addr(), a.db.Name)).Exec(t.Context(), "CREATE PUBLICATION everything FOR ALL TABLES"))
	a.signals(orders+"INSERT INTO orders VALUES (1)", "orders/1")
	a.pulse()
	for range 3 {
		check(a.feed.Prune(t.Context(), 0, 0))
	}
	if a.count("SELECT count(*) FROM roskva.log WHERE kind = 'heartbeat'") != 0 {
		t.Error("the log is not pruned")
	}
}
