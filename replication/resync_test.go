package replication_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/fence"
	"github.com/roskva/roskva/replication/follow"
	"github.com/roskva/roskva/replication/resync"
)

// copyFrom runs a resync, and returns how far it got. It is broken off when stop says so.
func (r *region) copyFrom(primary *region, stop func(resync.Progress) bool) (reached resync.Progress, err error) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	remote := must(database.Dial(ctx, primary.dsn))
	defer remote.Close(ctx)
	check(r.links.Make(ctx, primary.peer(), remote))
	err = resync.Run(ctx, r.db, remote, primary.read().Epoch, func(p resync.Progress) {
		if reached = p; stop != nil && stop(p) {
			cancel()
		}
	})
	return reached, err
}

const items = "CREATE TABLE items (shelf text, n int, code int UNIQUE, PRIMARY KEY (shelf, n))"

func TestResync(t *testing.T) {
	onPairs(t, map[string]func(*testing.T, *region, *region){
		"it is resumed, and copies only what differs": func(t *testing.T, east, west *region) {
			west.exec(items)
			east.exec(items + `; INSERT INTO items SELECT e'a,"\\}' || n % 3, n, n FROM generate_series(1, 3 * 8192) n; ANALYZE items;
				SELECT roskva.track('items', replicate => true)`)
			if _, err := west.copyFrom(east, func(p resync.Progress) bool { return p.Rows > 0 }); !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
			if west.read().Epoch != 0 || !errors.Is(west.fence.BeginEpoch(t.Context(), west.read().Revision, west.read().Run, 2, false), fence.ErrChanged) {
				t.Fatal("a region with half a copy can take over")
			}
			if got := must(west.copyFrom(east, nil)); got != (resync.Progress{Table: "public.items", Rows: 3 * 8192, Total: 3 * 8192, Copied: 2 * 8192}) {
				t.Fatalf("the second try: %+v", got)
			}

			// Rows that are changed, missing, or surplus at either end, and two that have swapped a unique value.
			west.exec(`SET LOCAL session_replication_role = replica; DELETE FROM items WHERE n = 5000; INSERT INTO items VALUES ('', 0), ('z', 0);
				UPDATE items SET code = -code WHERE n IN (3, 23999); UPDATE items SET code = 24002 + code WHERE code < 0`)
			if got := must(west.copyFrom(east, nil)); got.Copied > 5*128 {
				t.Fatalf("five differences: %+v", got)
			}
			byLink(east, west)
		},
		"writes go on meanwhile": func(_ *testing.T, east, west *region) {
			replicate(items, east, west)
			east.exec("INSERT INTO items SELECT 'old', n, n FROM generate_series(1, 3000) n")
			west.follow(east)
			var (
				writers  sync.WaitGroup
				stopping atomic.Bool
			)
			for w := range 3 {
				writers.Go(func() {
					for n := 0; !stopping.Load(); n++ {
						east.exec(fmt.Sprintf("INSERT INTO items VALUES ('%d', %d); DELETE FROM items WHERE code = %d", w, n, 3*n+w))
						east.put(fmt.Sprint(w), fmt.Sprint(n))
						east.pulse()
					}
				})
			}
			for range 2 {
				east.dropSlots()
				west.follow(east)
			}
			stopping.Store(true)
			writers.Wait()
			byLink(east, west)
		},
		"stranded transactions are handed over although the slot is gone": func(t *testing.T, east, west *region) {
			west.pause(east)
			east.put("stranded", "x")
			west.takeOver(east).put("new", "y")
			west.dropSlots()
			signals := east.reader()
			east.follow(west)
			if !signals.next().Lost {
				t.Fatal("the feed does not read the versions again")
			}
			wantOutcomes(t, west.settle(false), 1, 0, 0)
			converge(west, east)
			east.wantRows(liveValues, "(new=y) (stranded=x)")
		},
		"a slot that skips transactions is found out": func(t *testing.T, east, west *region) {
			west.follow(east)
			west.pause(east)
			east.put("skipped", "x")
			slot := "(SELECT name FROM roskva.slots)"
			check(await.Nil(t.Context(), func() error {
				_, err := east.db.Users.Exec(t.Context(), "SELECT pg_replication_slot_advance("+slot+", pg_current_wal_lsn())")
				return err
			}))
			west.resume(east)
			east.pulse()
			await.That(t, "west knows that it has a hole", func() bool { return west.read().Epoch == 0 })
			converge(east, west)
		},
		"a missing table, or a type that cannot hold the rows, is named": func(t *testing.T, east, west *region) {
			east.exec("CREATE TABLE prices (id int PRIMARY KEY, price numeric); INSERT INTO prices VALUES (1, 1.25); SELECT roskva.track('prices', replicate => true)")
			west.awaitWait(east, follow.Schema, "it lacks the table public.prices")
			if west.read().Epoch != 1 || !west.state.Blocked {
				t.Fatalf("west has given up its history, or is not blocked: %+v", west.state)
			}
			west.exec("CREATE TABLE prices (id int PRIMARY KEY, price numeric(5, 1))")
			west.awaitWait(east, follow.Schema, "public.prices: its rows do not read back")
			west.exec("ALTER TABLE prices ALTER price TYPE numeric")
			converge(east, west)
		},
		"a migration in the primary does not wait for it": func(t *testing.T, east, west *region) {
			replicate(items, east, west)
			migrated, begun := make(chan error, 1), false
			_, err := west.copyFrom(east, func(resync.Progress) bool {
				if !begun {
					begun = true
					go func() {
						_, err := east.db.Users.Exec(t.Context(), "ALTER TABLE items ALTER code TYPE bigint")
						migrated <- err
					}()
					east.awaitCount("SELECT count(*) FROM pg_locks WHERE NOT granted", 1)
				}
				return false
			})
			wantError(t, err, "gave way")
			check(<-migrated)
		},
		"it holds no table while a migration has another": func(t *testing.T, east, west *region) {
			replicate("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)", east, west)
			// The migration begins once the slot is made, which would otherwise wait for it.
			migration, remote := east.begin(pgx.ReadCommitted), connect(t, east.dsn)
			check(west.links.Make(t.Context(), east.peer(), remote))
			must(migration.Exec(t.Context(), "ALTER TABLE b ADD note text"))
			var copying errgroup.Group
			tried := fmt.Sprintf("SELECT count(*) FROM pg_stat_activity WHERE pid = %d AND query = 'rollback'", remote.PgConn().PID())
			copying.Go(func() error { return resync.Run(t.Context(), west.db, remote, 1, func(resync.Progress) {}) })
			east.awaitCount(tried, 1)
			must(migration.Exec(t.Context(), "ALTER TABLE a ADD note text"))
			check(errors.Join(migration.Rollback(t.Context()), copying.Wait()))
		},
		"many surplus rows go in chunks that last": func(t *testing.T, east, west *region) {
			replicate("CREATE TABLE a (id int PRIMARY KEY)", east, west)
			east.exec("INSERT INTO a VALUES (1), (30000)")
			west.follow(east)
			west.tamper(`INSERT INTO a SELECT generate_series(2, 25000);
				CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'broken off'; END $$;
				CREATE TRIGGER refuse BEFORE DELETE ON a FOR EACH ROW WHEN (OLD.id = 10001) EXECUTE FUNCTION refuse();
				ALTER TABLE a ENABLE REPLICA TRIGGER refuse`)
			_, err := west.copyFrom(east, nil)
			wantError(t, err, "broken off")
			west.wantRows("SELECT min(id) FROM a", "(10001)")
			west.exec("DROP TRIGGER refuse ON a")
			converge(east, west)
		},
		"a partition that is emptied behind it is copied again": func(t *testing.T, east, west *region) {
			replicate(`CREATE TABLE a (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF a DEFAULT;
				CREATE TABLE b (id int PRIMARY KEY)`, east, west)
			east.exec("INSERT INTO a VALUES (1)")
			_, err := west.copyFrom(east, func(p resync.Progress) bool {
				if p.Table == "public.b" {
					migrate("TRUNCATE part", west)
				}
				return false
			})
			wantError(t, err, "a table was changed under it")
			west.wantNoTakeOver()
			converge(east, west)
		},
		"what would stop it is named before the region gives up its place": func(t *testing.T, east, west *region) {
			replicate(items, east, west)
			east.exec("INSERT INTO items VALUES ('a', 1), ('B', 2)")
			west.follow(east)
			east.dropSlots()
			west.exec(`ALTER TABLE items SET UNLOGGED, ALTER shelf TYPE text COLLATE "en-x-icu"`)
			west.awaitWait(east, follow.Schema, "is unlogged")
			west.exec("ALTER TABLE items SET LOGGED")
			west.awaitWait(east, follow.Schema, "public.items has the collation en-x-icu, and the primary's has C")
			if west.read().Epoch != 1 {
				t.Fatal("west has given up its history")
			}
			west.exec(`ALTER TABLE items ALTER shelf TYPE text COLLATE "POSIX"`)
			converge(east, west)
		},
	})
}

func TestSlotsHoldNoMoreThanTheyMust(t *testing.T) {
	t.Parallel()
	server := linkable(t)
	regions := linkedAt(t, pgtest.Database(t, server), pgtest.Database(t, server), pgtest.Database(t, server))
	east, west, north := regions[0], regions[1], regions[2]
	const megabyte = 1 << 20
	busy := pgtest.Database(t, server)
	fill := func() {
		pgtest.Exec(t, busy, "CREATE TABLE filler AS SELECT n, repeat('x', 500) FROM generate_series(1, 10000) n; DROP TABLE filler")
	}
	fill()
	await.That(t, "no slot holds the WAL of the busy database", func() bool {
		east.exec("CHECKPOINT") // It logs what lets a slot move on, as the server does by itself every 15 seconds.
		return east.count("SELECT max(pg_current_wal_lsn() - restart_lsn) FROM pg_replication_slots") < megabyte
	})

	west.pause(east)
	north.pause(east)
	east.put("a", "x")
	fill()
	if retained := must(east.links.Survey(t.Context())).Retained; retained[2] < megabyte || retained[3] < megabyte {
		t.Fatalf("the slots hold %v", retained)
	}
	must(east.links.Bound(t.Context(), []int{2, 3}, []int{2}, megabyte))
	east.wantRows("SELECT peer FROM roskva.slots", "(2)")
	byLink(east, west)
	converge(east, north)

	for _, r := range regions {
		must(r.links.Bound(t.Context(), nil, nil, megabyte))
	}
	east.wantRows("SELECT slot_name FROM pg_replication_slots UNION ALL SELECT subname FROM pg_subscription UNION ALL SELECT roname FROM pg_replication_origin", "")
}

func TestTheLogKeepsOnlyWhatMayBeStrandedOrUnsignalled(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	replicate(items, east, west)
	const rows = "SELECT count(*) FROM roskva.log WHERE kind = 'row'"
	pruned := func(r *region) int {
		for range 3 {
			check(r.feed.Prune(t.Context(), 0, 0))
		}
		return r.count(rows)
	}
	east.exec("INSERT INTO items VALUES ('a', 1)")
	east.floor(west)
	if west.follow(east); pruned(east) != 1 || pruned(west) != 1 {
		t.Fatal("a row was pruned before it was signalled")
	}
	await.That(t, "the row is pruned everywhere", func() bool {
		east.publishRows()
		east.floor(west)
		return pruned(east) == 0 && pruned(west) == 0
	})

	west.pause(east)
	east.exec("INSERT INTO items VALUES ('a', 2)")
	east.awaitSignalled()
	if pruned(east) != 1 {
		t.Fatal("a row was pruned that the successor lacks")
	}
	// With no successor left, the log is bounded by its retention alone.
	east.gate(fence.Gate{Epoch: 1, Deadline: fence.Deadline{Forever: true}})
	if east.pulse(); pruned(east) != 0 {
		t.Fatal("a row is kept for a region that is no successor")
	}
	byLink(east, west)
}

// awaitSignalled waits until the primary has on record that the ids of all logged rows are published.
func (r *region) awaitSignalled() {
	await.That(r.t, "the rows are signalled", func() bool {
		r.publishRows()
		return r.count("SELECT count(*) FROM roskva.log, roskva.epoch WHERE kind = 'row' AND origin_xid >= signalled") == 0
	})
}

func TestALinkWithNoWorkerNamesTheSetting(t *testing.T) {
	t.Parallel()
	server := linkable(t, "max_logical_replication_workers=1")
	east, west := openRegion(t, pgtest.Database(t, server), 1), openRegion(t, pgtest.Database(t, server), 2)
	check(errors.Join(east.links.Publish(t.Context()), west.links.Publish(t.Context()), east.tend(west)))
	east.awaitCount("SELECT count(pid) FROM pg_stat_subscription", 1)
	west.awaitWait(east.lead(1), follow.Setup, "run out of max_logical_replication_workers: raise that, and restart")
}
