package replication_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/store"
	"github.com/roskva/roskva/replication/verify"
)

// verified compares the region with the primary, and returns what differs as text.
func (r *region) verified(primary *region, wait time.Duration) string {
	r.t.Helper()
	found := verify.Compare(r.t.Context(), primary.dsn, r.dsn, wait)
	text := found.Problem
	for _, d := range found.Differences {
		text += d.Table + ": " + strings.Join(d.Layout, "; ")
		for i, keys := range []wire.Keys{d.Missing, d.Extra, d.Different} {
			if keys.Count > 0 {
				text += fmt.Sprintf("[%d %s %s]", keys.Count, []string{"missing", "extra", "different"}[i], strings.Join(keys.First, " "))
			}
		}
		text += "\n"
	}
	if found.Same != (text == "") {
		r.t.Fatalf("the verdict does not fit the findings: %+v", found)
	}
	return text
}

// tamper changes the region's data behind Roskva's back.
func (r *region) tamper(sql string) { r.exec("SET LOCAL session_replication_role = replica; " + sql) }

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func TestVerifyNamesEachKindOfDifference(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	replicate(`CREATE TABLE big (id int PRIMARY KEY, n float8, at timestamptz); CREATE TABLE empty (id int PRIMARY KEY);
		CREATE TABLE "Odd one" (shop text, day date, note text, twice int GENERATED ALWAYS AS (2) STORED, PRIMARY KEY (day, shop)) PARTITION BY HASH (shop);
		CREATE TABLE odd0 PARTITION OF "Odd one" FOR VALUES WITH (MODULUS 1, REMAINDER 0)`, regions...)
	// 1,792 rows fill the first three pages exactly.
	east.exec(`INSERT INTO big SELECT n, n / 3.0, now() FROM generate_series(1, 1792) n; INSERT INTO "Odd one" VALUES ('a, "b"', '2027-01-05', NULL)`)
	east.put("a", "1")
	east.keyed("key", put("b", "1"))
	west.follow(east)
	west.exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %1$I SET TimeZone = ''Asia/Tokyo''; ALTER DATABASE %1$I SET DateStyle = German', current_database()); END $$;
		DELETE FROM roskva.receipts`)
	if found := verify.Compare(t.Context(), east.dsn, west.dsn, 0); !found.Same || found.Rows != 1795 {
		t.Fatalf("got %+v", found)
	}

	west.tamper(`DELETE FROM big WHERE id IN (1, 256, 257, 1792); INSERT INTO big (id) SELECT 0 UNION ALL SELECT generate_series(2000, 2999);
		UPDATE big SET n = n + 1e-13 WHERE id = 700; UPDATE big SET at = NULL WHERE id = 1024; INSERT INTO empty VALUES (1); UPDATE "Odd one" SET note = '';
		UPDATE roskva.objects SET version = version + 1 WHERE id = 'a'; DELETE FROM roskva.objects WHERE id = 'b';
		INSERT INTO roskva.outcomes VALUES ('1-2', 'replayed', '', now(), 1, '1')`)
	wantText(t, west.verified(east, 0), `roskva.objects: [1 missing b][1 different a]
roskva.outcomes: [1 extra (1-2)]
public."Odd one": [1 different (2027-01-05, a, "b")]
public.big: [4 missing (1) (256) (257) (1792)][1001 extra (0) (2000) (2001) (2002) (2003) (2004) (2005) (2006) (2007) (2008)][2 different (700) (1024)]
public.empty: [1 extra (1)]
`)
}

func TestVerifyNamesDifferencesOfLayout(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	replicate(`CREATE TABLE a (id int PRIMARY KEY, gone int, wider int, same int); CREATE TABLE b (id int PRIMARY KEY, n int);
		CREATE TABLE c (id int PRIMARY KEY); CREATE TABLE d (id int PRIMARY KEY); CREATE TABLE reordered (id int PRIMARY KEY, x int, y int)`, regions...)
	east.exec("INSERT INTO a VALUES (1, 1, 1, 1), (2, 2, 2, 2); INSERT INTO reordered VALUES (1, 2, 3)")
	west.follow(east)
	west.tamper(`ALTER TABLE a DROP gone, ALTER wider TYPE bigint, ADD more int; UPDATE a SET same = 0 WHERE id = 2;
		ALTER TABLE b DROP CONSTRAINT b_pkey, ADD PRIMARY KEY (n); SELECT roskva.drop_triggers('c', '5s');
		ALTER TABLE reordered DROP x, ADD x int; UPDATE reordered SET x = 2`)
	east.exec("SELECT roskva.drop_triggers('d', '5s')")
	wantText(t, west.verified(east, 0), `public.a: it lacks the column "gone"; its column "wider" is bigint, and in the primary integer; `+
		`it has the column "more", which the primary lacks[1 different (2)]
public.b: its primary key is ["n"], and in the primary ["id"]
public.c: it is replicated in the primary, but not here
public.d: it is replicated here, but not in the primary
`)
}

func TestVerifyPassesNoRegionThatItCannotCompare(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	west.follow(east)
	west.pause(east)
	east.pulse()
	wantText(t, west.verified(east, 0), "")
	east.put("a", "1")
	wantText(t, west.verified(east, 300*time.Millisecond), "it is behind the primary by 1 transaction(s)")

	waited := make(chan string)
	go func() { waited <- west.verified(east, time.Minute) }()
	west.resume(east)
	wantText(t, <-waited, "")

	wantText(t, east.verified(east, 0), "its DSN leads to the primary's database; check `regions` in the config")
	wantText(t, east.verified(west, 0), "the primary has closed its epoch, or has yet to begin it")
	if found := verify.Compare(t.Context(), east.dsn, "host="+t.TempDir(), 0); found.Same || !strings.Contains(found.Problem, "cannot reach") {
		t.Fatalf("got %+v", found)
	}
	west.exec("UPDATE roskva.epoch SET resync = gen_random_uuid()")
	wantText(t, west.verified(east, 0), "it is being copied from the primary, or waits for that")
	west.exec("UPDATE roskva.epoch SET resync = NULL")
	east.pause(west)
	wantText(t, east.verified(west.takeOver(east), 0), "it is in epoch 1, and the primary in 2")
}

func TestVerifyUnderWriters(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	replicate("CREATE TABLE hot (name text, day date, n int, PRIMARY KEY (name, day))", regions...)
	east.exec("INSERT INTO hot VALUES ('still', '2027-01-05', 0)")
	west.follow(east)
	west.tamper("UPDATE hot SET n = 1")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var writers errgroup.Group
	for _, write := range []func(name string) error{
		func(name string) error {
			_, err := east.write([]store.Change{put(name, fmt.Sprint(rand.Int())), {Kind: store.Delete, ID: name}, {Kind: store.Publish, ID: name}}[rand.N(3)])
			return err
		},
		func(name string) error {
			_, err := east.db.Users.Exec(t.Context(), []string{
				"INSERT INTO hot VALUES ($1, '2027-01-05', 0) ON CONFLICT (name, day) DO UPDATE SET n = hot.n + 1",
				"UPDATE hot SET day = day + 1 + (random() * 1e6)::int, n = -1 WHERE name = $1 AND n >= 0 AND NOT EXISTS (SELECT FROM hot WHERE name = $1 AND n < 0)",
				"DELETE FROM hot WHERE name = $1",
			}[rand.N(3)], name)
			return err
		},
		func(string) error { return east.feed.Pulse(t.Context()) },
	} {
		writers.Go(func() (err error) {
			for ; err == nil && ctx.Err() == nil; time.Sleep(time.Millisecond) {
				err = write(fmt.Sprintf(`a "key", {%d}`, rand.N(20)))
			}
			return err
		})
	}
	for rounds, inFlight := 0, 0; rounds < 8 || inFlight == 0; rounds++ {
		found := verify.Compare(t.Context(), east.dsn, west.dsn, time.Minute)
		if got := fmt.Sprint(found.Problem, found.Differences); got != "[{public.hot [] {0 []} {0 []} {1 [(still, 2027-01-05)]}}]" || rounds > 200 {
			t.Fatalf("round %d found %s", rounds, got)
		}
		inFlight += found.InFlight
	}
	stop()
	check(writers.Wait())
}

func TestVerifyGivesWayToAMigration(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	replicate("CREATE TABLE a (id int PRIMARY KEY)", regions...)
	// The comparison stalls at its first range, with both snapshots taken.
	stall := west.begin(pgx.ReadCommitted)
	must(stall.Exec(t.Context(), "SELECT pg_advisory_xact_lock(1)"))
	west.exec(`ALTER FUNCTION roskva.give_way RENAME TO really_give_way; CREATE FUNCTION roskva.give_way() RETURNS void LANGUAGE sql
		AS 'SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(1); SELECT roskva.really_give_way()'`)
	found := make(chan string)
	go func() { found <- west.verified(east, 0) }()
	west.awaitCount("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND classid = 0 AND NOT granted", 1)
	var migration errgroup.Group
	migration.Go(func() error {
		_, err := east.db.Users.Exec(t.Context(), "ALTER TABLE a ADD n int")
		return err
	})
	east.awaitCount("SELECT count(*) FROM pg_locks WHERE relation = 'a'::regclass AND NOT granted", 1)
	check(stall.Rollback(t.Context()))
	wantText(t, <-found, "read the primary's database: it gave way to a statement that alters a replicated table")
	check(migration.Wait())
}
