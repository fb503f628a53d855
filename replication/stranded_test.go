package replication_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/store"
	"github.com/roskva/roskva/replication/stranded"
)

const (
	liveValues = "SELECT id || '=' || coalesce(convert_from(value, 'UTF8'), '') FROM roskva.objects WHERE NOT deleted"
	reasons    = "SELECT string_agg(regexp_replace(reason, '\\d+-[\\d-]+', 'T'), '; ' ORDER BY xid) FROM roskva.outcomes WHERE outcome = 'parked'"
)

func wantOutcomes(t *testing.T, got map[string]int, replayed, superseded, parked int) {
	t.Helper()
	want := map[string]int{"replayed": replayed, "superseded": superseded, "parked": parked}
	maps.DeleteFunc(want, func(_ string, n int) bool { return n == 0 })
	if !maps.Equal(got, want) {
		t.Fatalf("the outcomes are %v, want %v", got, want)
	}
}

func (r *region) keyed(key string, changes ...store.Change) []int64 {
	return must(r.store.Write(r.t.Context(), store.Request{Changes: changes, Key: key, Fingerprint: []byte(key)}))
}

func remove(id string) store.Change { return store.Change{Kind: store.Delete, ID: id} }

func TestStrandedRequestsAreReplayedParkedOrSupersededWhole(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	for _, id := range []string{"chain", "contested", "gone", "tested", "same", "deleted-in-west"} {
		east.put(id, "0")
	}
	west.follow(east)
	west.pause(east)

	for _, value := range []string{"1", "2", "3"} {
		must(east.write(expecting(put("chain", value), east.get("chain").Version)))
	}
	must(east.write(remove("gone"), put("fresh", "east")))
	east.put("same", "east")
	must(east.write(put("contested", "east"), put("beside", "east")))
	east.put("beside", "builds on it")
	must(east.write(expecting(store.Change{Kind: store.Check, ID: "tested"}, east.get("tested").Version), put("conditional", "east")))
	must(east.write(store.Change{Kind: store.Publish, ID: "deleted-in-west"}))
	east.keyed("repeated", put("once", "x"))
	east.keyed("repeated later", put("late", "x"))
	seen := east.get("contested").Version

	west.takeOver(east)
	west.put("contested", "west")
	west.put("tested", "west")
	west.put("same", "0") // It is the value that counts, not the version.
	must(west.write(remove("deleted-in-west")))
	west.keyed("repeated", put("once", "x"))
	west.put("once", "changed since")
	signals, before := west.reader(), west.get("contested").Version

	east.follow(west)
	east.wantRows(liveValues, west.rows(liveValues))
	if east.state.Unsettled != 11 {
		t.Fatalf("east stands at %+v", east.state)
	}
	wantOutcomes(t, west.settle(false), 7, 1, 3)
	west.wantRows(liveValues, `("once=changed since") (chain=3) (contested=west) (fresh=east) (late=x) (same=east) (tested=west)`)
	west.wantRows(reasons, `("contested has changed since; it builds on T, which is parked; tested has changed since")`)
	signals.expect("beside", "chain", "conditional", "contested", "deleted-in-west", "fresh", "gone", "late", "once", "same")
	if now := west.get("contested").Version; now == seen || now == before {
		t.Fatalf("a client that saw version %d is not told of a new one", now)
	}
	if replayed, again := west.get("late").Version, west.keyed("repeated later", put("late", "x")); again[0] != replayed {
		t.Fatalf("a repeat after the replay gave version %d, want %d", again[0], replayed)
	}

	converge(west, east)
	if east.state.Unsettled != 0 {
		t.Fatalf("east stands at %+v", east.state)
	}
	wantOutcomes(t, west.settle(false), 0, 0, 0)
}

// This is a limit, which docs/replication.md states.
func TestARefusedRepeatDoesNotStopTheReplayOfItsFirstTry(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	east.put("a", "0")
	west.follow(east)
	west.pause(east)
	change := expecting(put("a", "2"), east.put("a", "1"))
	east.keyed("key", change)

	west.takeOver(east)
	if _, err := west.store.Write(t.Context(), store.Request{Changes: []store.Change{change}, Key: "key", Fingerprint: []byte("key")}); err == nil {
		t.Fatal("the repeat was written, though its condition is a stranded version")
	}
	east.follow(west)
	wantOutcomes(t, west.settle(false), 2, 0, 0)
	west.wantRows(liveValues, "(a=2)")
}

func TestAStrandedRecordOfASessionIsNeverParked(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	west.follow(east)
	west.pause(east)
	must(east.write(expecting(put("_session/a", "ended"), store.Absent)))
	must(east.write(expecting(put("_session/b", "ended"), store.Absent)))

	west.takeOver(east)
	west.put("_session/b", "restored")
	east.follow(west)
	wantOutcomes(t, west.settle(false), 1, 1, 0)
	west.wantRows(liveValues, "(_session/a=ended) (_session/b=restored)")

	records := must(west.store.SessionRecords(t.Context(), "_session/a", 10))
	if len(records) != 1 || records[0].ID != "_session/b" || records[0].Version != west.get("_session/b").Version || string(records[0].Value) != "restored" {
		t.Errorf("the records after the first are %+v", records)
	}
}

func TestAnOldStrandedRequestIsParked(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	west.pause(east)
	east.put("a", "old")
	east.exec("UPDATE roskva.log SET at = at - interval '2 hours'")
	east.follow(west.takeOver(east))
	wantOutcomes(t, west.settle(false), 0, 0, 1)
	west.wantRows(liveValues, "")
}

func TestSurvivorsConvergeWhenOnlyOneGotTheTail(t *testing.T) {
	t.Parallel()
	for _, holder := range []string{"the new primary", "the other"} {
		t.Run(holder, func(t *testing.T) {
			regions := linked(t, 3)
			east, has, lacks := regions[0], regions[1], regions[2]
			replicate("CREATE TABLE notes (id int PRIMARY KEY, body text)", regions...)
			east.exec("INSERT INTO notes VALUES (1, 'a'), (2, 'b')")
			east.put("a", "0")
			lacks.follow(east)
			lacks.pause(east)
			east.keyed("key", put("a", "1"), put("b", "1"))
			east.exec("UPDATE notes SET body = 'tail' WHERE id = 1; DELETE FROM notes WHERE id = 2")
			has.follow(east)
			east.exec("INSERT INTO notes VALUES (3, 'after the last heartbeat')")
			has.awaitVersion("a", east.put("a", "2"))
			has.pause(east)

			primary, other := has, lacks
			if holder == "the other" {
				primary, other = lacks, has
			}
			primary.lead(2).put("new", "")
			other.follow(primary)
			if settled := primary.settle(true); holder == "the other" {
				wantOutcomes(t, settled, 4, 0, 0)
			}
			converge(primary, other)
			other.wantRows(liveValues+" AND value IS NOT NULL", "(a=2) (b=1) (new=)")
			other.wantRows("TABLE notes", `(1,tail) (3,"after the last heartbeat")`)
			if other.count("SELECT count(copied) FROM roskva.epoch") != 0 {
				t.Fatal("it took a resync")
			}
		})
	}
}

func TestTwoFailoversBeforeAnythingIsSettled(t *testing.T) {
	t.Parallel()
	regions := linked(t, 3)
	east, west, north := regions[0], regions[1], regions[2]
	west.pause(east)
	north.pause(east)
	east.put("of-east", "1")
	east.put("of-east", "2")
	east.put("both", "east")

	north.follow(west.takeOver(east))
	east.follow(west) // West takes them, and is lost before it settles them.
	north.pause(west)
	east.pause(west)
	west.put("of-west", "1")
	west.put("both", "west")

	north.takeOver(west)
	west.follow(north)
	east.follow(north)
	wantOutcomes(t, north.settle(false), 4, 0, 1)
	converge(north, east, west)
	north.wantRows(liveValues, "(both=east) (of-east=2) (of-west=1)")
}

func TestSettlingThatIsStrandedItselfIsDoneAfresh(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	west.pause(east)
	east.put("a", "1")
	east.follow(west.takeOver(east))
	east.pause(west)
	wantOutcomes(t, west.settle(false), 1, 0, 0)
	check(stranded.Prune(t.Context(), west.db))
	west.put("a", "2")

	west.follow(east.takeOver(west))
	wantOutcomes(t, east.settle(false), 2, 0, 0)
	converge(east, west)
	east.wantRows(liveValues, "(a=2)")

	// They are forgotten once every successor has the outcomes, and not before.
	for _, want := range []int{2, 0} {
		check(stranded.Prune(t.Context(), east.db))
		if n := east.count("SELECT count(DISTINCT txn) FROM roskva.stranded"); n != want {
			t.Fatalf("%d are kept, want %d", n, want)
		}
		east.floor(west)
	}
}

const shop = `CREATE TABLE customers (id serial PRIMARY KEY, email text UNIQUE, credit int NOT NULL DEFAULT 0);
	CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer int REFERENCES customers ON DELETE CASCADE, note text)`

func TestStrandedSQL(t *testing.T) {
	t.Parallel()
	for _, replay := range []bool{false, true} {
		t.Run(fmt.Sprint("replay_sql=", replay), func(t *testing.T) {
			regions := linked(t, 2)
			east, west := regions[0], regions[1]
			replicate(shop, regions...)
			east.exec("INSERT INTO customers (email) SELECT n FROM generate_series(1, 5) n; INSERT INTO orders (customer) VALUES (1), (4)")
			check(east.feed.NoteSequences(t.Context()))
			west.follow(east)
			west.pause(east)
			for _, sql := range []string{
				"DELETE FROM customers WHERE id = 1",
				"INSERT INTO customers (email) VALUES ('new'); INSERT INTO orders (customer, note) VALUES (6, 'first')",
				"UPDATE customers SET credit = credit + 1 WHERE email = 'new'",
				"UPDATE customers SET credit = 10 WHERE id IN (2, 5)",
				"INSERT INTO orders (customer) VALUES (3)",
				"INSERT INTO customers (email) VALUES ('taken')",
				"DELETE FROM customers WHERE id = 4",
			} {
				east.exec(sql)
			}

			west.takeOver(east).exec(`UPDATE customers SET credit = 20 WHERE id = 2; DELETE FROM customers WHERE id = 3;
				INSERT INTO customers (email) VALUES ('taken'); INSERT INTO orders (customer) VALUES (4)`)
			before := west.rows("TABLE customers") + west.rows("TABLE orders")
			converge(west, east)
			west.publishRows()
			signalled := west.get("customers/5").Version
			if !replay {
				wantOutcomes(t, west.settle(false), 0, 0, 7)
				if after := west.rows("TABLE customers") + west.rows("TABLE orders"); after != before {
					t.Fatalf("parking changed %s to %s", before, after)
				}
				// An operator applies them, in order.
				for _, txn := range strings.Fields(strings.NewReplacer("(", "", ")", "").Replace(west.rows("SELECT DISTINCT txn FROM roskva.parked")))[:3] {
					west.wantRows(fmt.Sprintf("SELECT roskva.resolve('%s', true, 'ann')", txn), "(applied)")
				}
			} else {
				wantOutcomes(t, west.settle(true), 3, 0, 4)
				for _, reason := range []string{"the row {2} of public.customers has changed", "orders_customer_fkey of public.orders; duplicate key", "customers_email_key"} {
					if got := west.rows(reasons); !strings.Contains(got, reason) {
						t.Errorf("the reasons lack %q: %s", reason, got)
					}
				}
			}
			converge(west, east)
			east.wantRows("TABLE customers", "(1000006,taken,0) (2,2,20) (4,4,0) (5,5,0) (6,new,1)")
			east.wantRows("TABLE orders", "(1000003,4,) (2,4,) (3,6,first)")
			if west.publishRows(); west.get("customers/5").Version == signalled {
				t.Error("the id of a parked row was not published")
			}
			_, err := east.db.Users.Exec(t.Context(), "DELETE FROM orders")
			if database.SQLState(err) != "25006" {
				t.Errorf("a write in the old primary: %v", err)
			}
		})
	}
}

func TestTombstonesAreCollectedInEveryRegionAndNothingComesBack(t *testing.T) {
	t.Parallel()
	regions := linked(t, 3)
	east, west, away := regions[0], regions[1], regions[2]
	east.put("gone", "x")
	east.put("kept", "x")
	away.follow(east)
	away.pause(east)
	signals := west.reader()
	deleted := must(east.write(remove("gone")))[0]
	check(east.feed.CollectTombstones(t.Context(), time.Hour))
	check(west.feed.CollectTombstones(t.Context(), -time.Hour))
	west.awaitVersion("gone", deleted)
	signals.expect("gone")

	check(east.feed.CollectTombstones(t.Context(), -time.Hour))
	west.awaitVersion("gone", 0)
	// The region that was away has neither the delete nor a tombstone to go by.
	must(east.links.Bound(t.Context(), []int{2, 3}, []int{2}, 0))
	converge(east, west, away)
	away.wantRows("SELECT id FROM roskva.objects", "(kept)")
	if again := east.put("gone", "anew"); again <= deleted {
		t.Fatalf("version %d follows %d", again, deleted)
	}
}
