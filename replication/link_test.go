package replication_test

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/replication/link"
	"github.com/roskva/roskva/replication/store"
)

func TestLinksCarryEveryChangeAndFollowThePrimaryThereAndBack(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	for epoch := int64(1); epoch <= 4; epoch++ {
		primary, follower := regions[(epoch+1)%2], regions[epoch%2]
		signals := follower.reader()
		large := strings.Repeat(fmt.Sprint(epoch), 1<<20)
		keyed := store.Request{Changes: []store.Change{put("large", large), put("empty", ""), put("gone", "x")}, Key: fmt.Sprint(epoch), Fingerprint: []byte{1}}
		first := must(primary.store.Write(t.Context(), keyed))
		primary.pulse()
		last := must(primary.write(store.Change{Kind: store.Delete, ID: "gone"}, store.Change{Kind: store.Publish, ID: "large"}))
		follower.awaitVersion("large", last[1])
		signals.expect("empty", "gone", "large")
		for _, id := range []string{"large", "empty", "gone"} {
			if !reflect.DeepEqual(follower.get(id), primary.get(id)) {
				t.Fatalf("epoch %d: %s differs between the regions", epoch, id)
			}
		}
		if _, err := follower.write(put("a", "")); !errors.Is(err, store.ErrFenced) {
			t.Fatalf("a write to the follower: %v", err)
		}

		// Heartbeats that the follower never got are not stranded.
		follower.pause(primary)
		primary.pulse()
		primary.pulse()
		follower.lead(epoch + 1)
		follower.resume(primary)
		if again := must(follower.store.Write(t.Context(), keyed)); !reflect.DeepEqual(again, first) {
			t.Fatalf("a repeat in the new primary gave %v, want %v", again, first)
		}
		primary.awaitRefusal()
		if primary.read().Epoch != epoch {
			t.Fatal("the old primary entered the new epoch with its fence open")
		}
		primary.close()
	}
	if n := regions[0].count("SELECT count(*) FROM pg_replication_slots") + regions[0].count("SELECT count(*) FROM pg_subscription"); n != 4 {
		t.Fatalf("two regions have %d slots and subscriptions", n)
	}
}

func TestALinkAppliesManyChangesOfOneTransactionAsItDoesFew(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	var changes []store.Change
	for i := range 30 {
		id := fmt.Sprint(i)
		east.put(id, "old")
		changes = append(changes, []store.Change{put(id, "new"), remove(id), {Kind: store.Publish, ID: id}}[i%3])
	}
	east.keyed("key", append(changes, put("fresh", "x"))...)
	twice := east.begin(pgx.ReadCommitted)
	for range 2 {
		check(publishIn(t, twice, "0", "1", "2", "3", "4", "5", "6", "7"))
	}
	check(twice.Commit(t.Context()))
	byLink(east, west)
	west.wantRows("TABLE roskva.late", "")
}

func TestTheCutIsExact(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	// The stranded transaction began before one that arrives, and was open at the last heartbeat.
	early, late := east.begin(pgx.ReadCommitted), east.begin(pgx.ReadCommitted)
	check(publishIn(t, early, "stranded/1", "stranded/2"))
	check(publishIn(t, late, "open at the heartbeat"))
	east.put("before the heartbeat", "")
	east.pulse()
	check(late.Commit(t.Context()))
	west.awaitVersion("after the heartbeat", east.put("after the heartbeat", ""))
	west.pause(east)
	check(early.Commit(t.Context()))
	east.put("stranded/3", "")
	east.pulse()

	west.lead(2).put("new", "")
	east.close()
	if gap := east.gap(west); gap != (difference{Stranded: 2}) {
		t.Fatalf("got %+v, want two stranded transactions", gap)
	}
	east.awaitRefusal()
	if east.get("new").Live || east.read().Epoch != 1 {
		t.Fatal("east follows although it holds stranded writes")
	}

	end := east.count("SELECT pg_current_wal_lsn() - '0/0'")
	west.resume(east)
	await.That(t, "west has read east's tail", func() bool {
		return east.count("SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE database = current_database()") >= end
	})
	if n := west.count("SELECT count(*) FROM roskva.objects WHERE starts_with(id, 'stranded')"); n != 0 {
		t.Fatalf("%d stranded objects reached west after the cut", n)
	}
}

func TestTheCutIsFoundWithoutReadingTheWholeLog(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	ids := make([]string, 5000)
	for i := range ids {
		ids[i] = fmt.Sprint("old/", i)
	}
	bulk := east.begin(pgx.ReadCommitted)
	check(publishIn(t, bulk, ids...))
	check(bulk.Commit(t.Context()))
	east.pulse()
	west.awaitVersion("listed", east.put("listed", ""))
	west.pause(east)
	east.put("stranded", "")
	entriesRead := func(r *region, sql string, args ...any) (n int) {
		const read = "SELECT seq_tup_read + idx_tup_fetch + (SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) " +
			"FROM pg_index WHERE indrelid = relid) FROM pg_stat_xact_user_tables WHERE relid = 'roskva.log'::regclass"
		var before int
		tx := r.begin(pgx.ReadCommitted)
		check(tx.QueryRow(t.Context(), read).Scan(&before))
		must(tx.Exec(t.Context(), sql, args...))
		check(tx.QueryRow(t.Context(), read).Scan(&n))
		check(tx.Commit(t.Context()))
		return n - before
	}
	if n := entriesRead(west, "SELECT roskva.holdings()"); n == 0 || n > 100 {
		t.Errorf("the cut took %d entries", n)
	}
	cut := west.lead(2).cut()
	if n := entriesRead(east, "SELECT roskva.compare($1)", cut); n == 0 || n > 100 {
		t.Errorf("comparing took %d entries", n)
	}
}

func TestAThirdRegionEntersAnEpochOnlyAtItsCut(t *testing.T) {
	t.Parallel()
	for name, heartbeat := range map[string]bool{"the tail is listed": false, "the tail is behind a heartbeat": true} {
		t.Run(name, func(t *testing.T) {
			regions := linked(t, 3)
			east, west, north := regions[0], regions[1], regions[2]
			north.awaitVersion("a", east.put("a", ""))
			north.pause(east)
			tail := east.put("tail", "")
			if heartbeat {
				east.pulse()
				await.That(t, "west has the heartbeat", func() bool { return west.read().Heartbeat > 0 })
			}
			west.awaitVersion("tail", tail)
			next := west.lead(2).put("new", "")
			north.awaitRefusal()
			if gap := north.gap(west); gap != (difference{Lacking: 1}) || north.get("new").Live {
				t.Fatalf("north lacks the tail, and has %+v", gap)
			}
			north.resume(east)
			north.awaitVersion("new", next)
			north.awaitVersion("tail", tail)
		})
	}
}

func TestPromotionEndsALinkThatHangsInATransaction(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	west.awaitVersion("a", east.put("a", ""))
	obstacle := west.begin(pgx.ReadCommitted)
	must(obstacle.Exec(t.Context(), "SELECT FROM roskva.objects FOR UPDATE"))
	must(east.write(put("0", ""), put("a", "")))
	await.That(t, "the link hangs", func() bool { return west.count("SELECT count(*) FROM pg_locks WHERE NOT granted") > 0 })
	check(await.Nil(t.Context(), func() error {
		return west.fence.BeginEpoch(t.Context(), west.read().Revision, west.read().Run, 2, false)
	}))
	east.close()
	if gap := east.gap(west); gap.Stranded != 1 || west.get("0").Live {
		t.Fatalf("half of a transaction counts: %+v", gap)
	}
}

func TestLinkSetUpNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	server := linkable(t, "max_replication_slots=1")
	east, west := openRegion(t, pgtest.Database(t, server), 1), openRegion(t, pgtest.Database(t, server), 2)
	wantError(t, east.links.Check(t.Context(), 2), "max_replication_slots is 1")
	wantError(t, west.tend(east), "has no publication yet")
	wantError(t, west.links.Subscribe(t.Context(), east.peer(), "slot"), "has no publication yet")

	wrong := must(url.Parse(east.dsn))
	wrong.User = url.UserPassword(wrong.User.Username(), "not-the-secret")
	err := west.links.Subscribe(t.Context(), link.Peer{Number: 1, DSN: wrong.String()}, "slot")
	wantError(t, err, "password authentication failed")
	if text := fmt.Sprintf("%#v", errors.Unwrap(err)) + string(must(os.ReadFile(server.Log()))); strings.Contains(text, "not-the-secret") {
		t.Errorf("the password is in the error or the server's log:\n%s", text)
	}
	if west.count("SELECT count(*) FROM pg_subscription") != 0 {
		t.Error("a failed subscription was left behind")
	}

	check(errors.Join(east.links.Publish(t.Context()), west.links.Publish(t.Context()), east.tend(west)))
	wantError(t, west.tend(east), "raise max_replication_slots there, and restart")

	must(west.db.Users.Exec(t.Context(), "ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'repeatable read'"))
	wantError(t, openRegion(t, west.dsn, 2).links.Check(t.Context(), 1), "ALTER ROLE")
}
