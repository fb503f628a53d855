package replication_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/follow"
)

const (
	typesTable = `CREATE TYPE mood AS ENUM ('sad', 'ok "really"'); CREATE TYPE pair AS (a int, b text); CREATE DOMAIN short AS varchar(5);
		CREATE SCHEMA "a b"; CREATE TABLE "a b"."all'""types" (
			id int GENERATED ALWAYS AS IDENTITY, "at, when" timestamptz, PRIMARY KEY (id, "at, when"), dropped int,
			n numeric, scaled numeric(6, 2), f8 float8, f4 float4, ts timestamp, d date, t timetz, span interval, b bytea, s text, c char(4), bits bit(3),
			j json, jb jsonb, ints int[], texts text[], m mood, moods mood[], p pair, r tstzrange, u uuid, ip inet, pt point, sh short, cash money,
			twice numeric GENERATED ALWAYS AS (n * 2) STORED);
		ALTER TABLE "a b"."all'""types" DROP dropped`
	typesName = `"a b"."all'""types"`
	typesRows = `INSERT INTO ` + typesName + ` ("at, when", n, scaled, f8, f4, ts, d, t, span, b, s, c, bits, j, jb, ints, texts, m, moods, p, r, u, ip, pt, sh, cash) VALUES
		('2024-03-04 05:06:07.123456+05:45', 1.500, 1.5, 0.1::float8 + 0.2, 1.0000001, '2024-02-01 00:00:00.000001', '2024-02-01', '01:02:03+04', '-1 day -2 hours',
		 '\x005c27ff', e'a,"b"\\(\n\t☃)', 'a', B'101', '{"b": 1,  "b": 1.0}', 'null', '[0:1][3:4]={{1,NULL},{3,4}}', ARRAY['NULL', NULL, '', '{'], 'ok "really"', '{sad}',
		 (NULL, ''), '[2024-01-02 UTC,infinity)', gen_random_uuid(), '::1/64', '(1e-300,0.1)', 'abc', 12.34),
		('infinity', 'NaN', NULL, 'NaN', '-Infinity', '-infinity', '0044-03-15 BC', NULL, '1 year -1 month +1 day -0.000001 seconds',
		 '', '', '', NULL, 'null', NULL, '{}', NULL, NULL, '{}', (NULL, NULL), 'empty', NULL, NULL, NULL, '', NULL),
		('1890-01-01 UTC', 1e-100, 'NaN', '-0', 1e-40, NULL, NULL, NULL, NULL, NULL, 'NULL', NULL, NULL, NULL, '{"a": [1.10, null]}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`
	oddSettings = `SET LOCAL TimeZone = 'Asia/Kolkata'; SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL IntervalStyle = 'sql_standard';
		SET LOCAL extra_float_digits = -10; SET LOCAL bytea_output = 'escape'; SET LOCAL quote_all_identifiers = on; `
)

// carriesAllTypes takes rows of every type each way that they can go: by the link, back out of a database, replayed, and by a resync.
func carriesAllTypes(t *testing.T, east, west *region) {
	for _, r := range []*region{east, west} {
		// The link's worker and the resync start with these.
		r.exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %1$I SET DateStyle = ''SQL, MDY''; ALTER DATABASE %1$I SET array_nulls = off;
			ALTER DATABASE %1$I SET extra_float_digits = -5', current_database()); END $$`)
	}
	west.pause(east)
	west.resume(east)
	replicate(typesTable, east, west)
	// The binary form shows what the text might hide.
	const exact = `SELECT id, "at, when", n, scaled, float8send(f8), float4send(f4), ts, d, t, interval_send(span), b, s, c, bits, j, jb, jb IS NULL, ints, texts,
		m, moods, p, p::text IS NULL, r, u, ip, point_send(pt), sh, cash, twice FROM ` + typesName
	same := func(primary, follower *region, count int) string {
		t.Helper()
		converge(primary, follower)
		follower.wantRows(exact, primary.rows(exact))
		follower.wantRows("SELECT count(*) FROM "+typesName, fmt.Sprintf("(%d)", count))
		return primary.rows(exact)
	}
	for _, r := range []*region{east, west} {
		for _, conn := range r.db.Users.AcquireAllIdle(t.Context()) {
			must(conn.Exec(t.Context(), "SET DateStyle = ISO; SET extra_float_digits = 1; SET array_nulls = on"))
			conn.Release()
		}
	}
	east.exec(oddSettings + typesRows)
	east.exec(oddSettings + "UPDATE " + typesName + " SET s = s || '!', n = n + 1")
	before := same(east, west, 3)
	if west.count("SELECT count(copied) FROM roskva.epoch") != 0 {
		t.Fatal("it took a resync")
	}

	west.pause(east)
	east.exec(oddSettings + typesRows + "; UPDATE " + typesName + ` SET id = DEFAULT WHERE id = 1; DELETE FROM ` + typesName + " WHERE id = 2")
	after := east.rows(exact)
	if same(west.takeOver(east), east, 3) != before || east.count("SELECT count(copied) FROM roskva.epoch") != 0 {
		t.Fatal("the rows were not taken back exactly")
	}
	wantOutcomes(t, west.settle(true), 1, 0, 0)
	if same(west, east, 5) != after {
		t.Fatal("the rows were not replayed exactly")
	}

	east.exec("SET LOCAL session_replication_role = replica; DELETE FROM " + typesName)
	west.dropSlots()
	if same(west, east, 5) != after {
		t.Fatal("the rows were not copied exactly")
	}
}

func TestAllTypesArriveExactly(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	carriesAllTypes(t, regions[0], regions[1])
}

// onPairs runs each test with two linked regions of its own, on one server.
func onPairs(t *testing.T, tests map[string]func(t *testing.T, east, west *region)) {
	t.Parallel()
	server := linkable(t, "max_replication_slots=40", "max_wal_senders=40", "max_logical_replication_workers=40", "max_worker_processes=45")
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			regions := linkedAt(t, pgtest.Database(t, server), pgtest.Database(t, server))
			tests[name](t, regions[0], regions[1])
		})
	}
}

// byLink is converge, for what must not take a resync.
func byLink(primary, follower *region) {
	primary.t.Helper()
	slot := follower.rows("SELECT subslotname FROM roskva.subscriptions")
	converge(primary, follower)
	follower.wantRows("SELECT subslotname FROM roskva.subscriptions", slot)
}

func TestReplicatedTables(t *testing.T) {
	onPairs(t, map[string]func(*testing.T, *region, *region){
		"only the primary takes writes, and TRUNCATE is refused": func(t *testing.T, east, west *region) {
			replicate(shop, east, west)
			east.exec("INSERT INTO customers (email) VALUES ('a')")
			byLink(east, west)
			for _, sql := range []string{"INSERT INTO customers (id) VALUES (9)", "UPDATE customers SET credit = 1", "DELETE FROM customers"} {
				if _, err := west.db.Users.Exec(t.Context(), sql); database.SQLState(err) != "25006" {
					t.Errorf("%s in the follower: %v", sql, err)
				}
			}
			for _, r := range []*region{east, west} {
				_, err := r.db.Users.Exec(t.Context(), "TRUNCATE customers CASCADE")
				wantError(t, database.Explain(err), "Use DELETE FROM")
			}
			east.exec("SELECT roskva.untrack('orders'), roskva.untrack('customers')")
			byLink(east, west)
			west.exec("TRUNCATE customers CASCADE")
		},
		"cascades, triggers, key updates and savepoints": func(_ *testing.T, east, west *region) {
			replicate(shop+`; CREATE TABLE audit (id bigserial PRIMARY KEY, what text);
				CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
					INSERT INTO audit (what) VALUES (NEW.email); UPDATE customers SET credit = credit + 5 WHERE id = NEW.id; RETURN NULL; END $$;
				CREATE TRIGGER a_first AFTER INSERT ON customers FOR EACH ROW EXECUTE FUNCTION audit()`, east, west)
			east.exec("INSERT INTO customers (email) VALUES ('a'), ('b'), ('c'); INSERT INTO orders (customer) VALUES (1), (2)")
			east.exec(`BEGIN; DELETE FROM customers WHERE id = 1; SAVEPOINT s; DELETE FROM customers; ROLLBACK TO s; UPDATE customers SET id = 30 WHERE id = 3;
				UPDATE customers SET email = 'x' WHERE id = 2; UPDATE customers SET email = 'b' WHERE id = 30; UPDATE customers SET email = 'c' WHERE id = 2; COMMIT`)
			byLink(east, west)
			west.wantRows("SELECT *, (SELECT count(*) FROM audit), (SELECT count(*) FROM orders) FROM customers", "(2,c,5,3,1) (30,b,5,3,1)")
		},
		"a trigger that moves a unique value": func(_ *testing.T, east, west *region) {
			replicate(`CREATE TABLE cards (id int PRIMARY KEY, main bool, place int UNIQUE); CREATE UNIQUE INDEX ON cards (main) WHERE main;
				CREATE FUNCTION promote() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE cards SET main = true WHERE id = 2; RETURN NULL; END $$;
				CREATE TRIGGER promote AFTER DELETE ON cards FOR EACH ROW EXECUTE FUNCTION promote()`, east, west)
			east.exec("INSERT INTO cards VALUES (1, true, 1), (2, false, 2), (3, false, 3)")
			east.exec("DELETE FROM cards WHERE id = 1; UPDATE cards SET place = -place; UPDATE cards SET place = 5 + place")
			byLink(east, west)
			west.wantRows("TABLE cards", "(2,t,3) (3,f,2)")
		},
		"times are the same from any session": func(_ *testing.T, east, west *region) {
			replicate("CREATE TABLE visits (at timestamptz PRIMARY KEY, day date)", east, west)
			for i, settings := range []string{"SET LOCAL TimeZone = 'UTC'; ", "SET LOCAL TimeZone = 'Asia/Tokyo'; ", "SET LOCAL DateStyle = German; ", oddSettings} {
				east.exec(settings + fmt.Sprintf("INSERT INTO visits VALUES ('2024-01-02 03:04:0%d UTC', '2024-05-06')", i))
			}
			byLink(east, west)
			east.wantRows(`SELECT count(*) FROM roskva.log WHERE convert_from(value, 'UTF8') LIKE '("2024-01-02 03:04:0_+00",2024-05-06)'`, "(4)")
		},
		"stranded rows outlive a change of the key": func(_ *testing.T, east, west *region) {
			replicate("CREATE TABLE renamed (id int PRIMARY KEY); CREATE TABLE rekeyed (a int, b int, PRIMARY KEY (a, b))", east, west)
			west.pause(east)
			east.exec("INSERT INTO renamed SELECT generate_series(1, 10); INSERT INTO rekeyed SELECT 1, generate_series(1, 10)")
			east.exec("SET LOCAL session_replication_role = replica; DELETE FROM rekeyed; ALTER TABLE renamed RENAME id TO n")
			east.exec("ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (a)")
			east.wantRows("SELECT id, count(*) FROM roskva.net(ARRAY(SELECT DISTINCT (epoch, origin_xid)::roskva.transaction FROM roskva.log)) GROUP BY id",
				"(public.rekeyed,10) (public.renamed,10)")
		},
		"a large column that an update leaves alone": func(_ *testing.T, east, west *region) {
			replicate("CREATE TABLE files (id int PRIMARY KEY, n int, body text)", east, west)
			east.exec("INSERT INTO files SELECT 1, 0, string_agg(md5(n::text), '') FROM generate_series(1, 30000) n")
			east.exec("UPDATE files SET n = 1")
			byLink(east, west)
			west.wantRows("SELECT n, length(body) FROM files", "(1,960000)")
		},
		"partitions, and columns in another order": func(_ *testing.T, east, west *region) {
			const parts = "; CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (10); CREATE TABLE high (note text, id int NOT NULL); " +
				"ALTER TABLE events ATTACH PARTITION high FOR VALUES FROM (10) TO (99)"
			east.exec("CREATE TABLE events (id int PRIMARY KEY, note text) PARTITION BY RANGE (id)" + parts)
			west.exec("CREATE TABLE events (note text, id int PRIMARY KEY) PARTITION BY RANGE (id)" + parts)
			east.exec("SELECT roskva.track('events', replicate => true); INSERT INTO events VALUES (1, 'a'), (2, 'b'), (11, 'c')")
			east.exec("UPDATE events SET id = 12 WHERE id = 2; UPDATE high SET note = 'd' WHERE id = 11")
			west.follow(east)
			west.wantRows("SELECT tableoid::regclass, id, note FROM events", "(high,11,d) (high,12,b) (low,1,a)")
		},
		"a default partition is split while the table is untracked": func(_ *testing.T, east, west *region) {
			replicate("CREATE TABLE events (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF events DEFAULT", east, west)
			east.exec("INSERT INTO events VALUES (1), (11); SELECT roskva.untrack('events')")
			converge(east, west)
			migrate(`CREATE TABLE low (LIKE events); WITH moved AS (DELETE FROM rest WHERE id < 10 RETURNING *) INSERT INTO low TABLE moved;
				ALTER TABLE events ATTACH PARTITION low FOR VALUES FROM (0) TO (10)`, west, east)
			east.exec("INSERT INTO events VALUES (2); SELECT roskva.track('events', replicate => true)")
			converge(east, west)
			west.wantRows("SELECT tableoid::regclass, id FROM events", "(low,1) (low,2) (rest,11)")
		},
		"rows that change unseen are not handed over without them": func(t *testing.T, east, west *region) {
			seal := func() error {
				return east.fence.Seal(t.Context(), east.read().Revision, east.read().Run, []byte("{}"), time.Minute)
			}
			replicate("CREATE TABLE events (id int PRIMARY KEY) PARTITION BY RANGE (id)", east, west)
			east.exec("CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (10)")
			check(seal())
			east.exec("CREATE TABLE high (LIKE events); INSERT INTO high VALUES (11); ALTER TABLE events ATTACH PARTITION high FOR VALUES FROM (10) TO (99)")
			wantError(t, seal(), "rows of public.events have just changed")
			east.exec("SELECT roskva.check_shapes()")
			check(seal())
		},
		"rows that change unseen just before the table is tracked again": func(_ *testing.T, east, west *region) {
			replicate("CREATE TABLE events (id int PRIMARY KEY, note text) PARTITION BY RANGE (id)", east, west)
			migrate("CREATE TABLE high PARTITION OF events FOR VALUES FROM (10) TO (99)", west)
			east.exec("CREATE TABLE high (LIKE events); INSERT INTO high VALUES (11, 'a')")
			migrate("ALTER TABLE events ATTACH PARTITION high FOR VALUES FROM (10) TO (99); SELECT roskva.track('events', also => '{all}')", east)
			converge(east, west)
			migrate(`ALTER TABLE events DISABLE TRIGGER roskva; UPDATE events SET note = 'b'; ALTER TABLE events ENABLE TRIGGER roskva;
				SELECT roskva.track('events')`, east)
			converge(east, west)
			east.publishRows()
			east.wantRows("SELECT pattern FROM roskva.sweeps", "(all) (events/%)")
		},
		"rows that change unseen in a follower, just before the table is tracked again": func(_ *testing.T, east, west *region) {
			replicate(`CREATE TABLE events (id int PRIMARY KEY) PARTITION BY RANGE (id);
				CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (10)`, east, west)
			east.exec("INSERT INTO events VALUES (1)")
			converge(east, west)
			west.exec("TRUNCATE low")
			east.exec("SELECT roskva.track('events', also => '{all}')")
			west.awaitCount("SELECT count(*) FROM roskva.tracked WHERE 'all' = ANY (templates)", 1)
			west.exec("SELECT roskva.check_shapes()")
			converge(east, west)
		},
		"rows that change unseen are swept when the table is tracked to replicate": func(_ *testing.T, east, west *region) {
			replicate("CREATE TABLE notes (id int PRIMARY KEY, body text)", east, west)
			east.exec("INSERT INTO notes VALUES (1, 'a'); ALTER TABLE notes DISABLE TRIGGER roskva")
			east.wantSignal("notes/1", "UPDATE notes SET body = 'b'; SELECT roskva.track('notes')")
			migrate(`CREATE TABLE events (id int PRIMARY KEY) PARTITION BY RANGE (id);
				CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (10)`, east, west)
			east.exec("SELECT roskva.track('events'); INSERT INTO events VALUES (1)")
			east.wantSignal("events/1", "TRUNCATE low; SELECT roskva.track('events', replicate => true)")
			converge(east, west)
		},
		"a table that is dropped, and comes back from a dump": func(_ *testing.T, east, west *region) {
			const notes = "CREATE TABLE notes (id int PRIMARY KEY, body text);"
			replicate(notes, east, west)
			function := strings.Trim(east.rows("SELECT function FROM roskva.tracked"), "()")
			east.exec("INSERT INTO notes VALUES (1, 'a'); DROP TABLE notes")
			east.wantSignal("notes/1", notes+`INSERT INTO notes VALUES (1, 'b');
				CREATE TRIGGER roskva AFTER INSERT OR UPDATE OR DELETE ON notes FOR EACH ROW EXECUTE FUNCTION `+function+"()")
			converge(east, west)
		},
		"a column that only the primary has": func(t *testing.T, east, west *region) {
			replicate(shop, east, west)
			app := connect(t, east.dsn)
			must(app.Exec(t.Context(), "INSERT INTO customers (email) VALUES ('before')"))
			east.exec("ALTER TABLE customers ADD born date")
			must(app.Exec(t.Context(), "INSERT INTO customers (email, born) VALUES ('after', '2000-01-02')"))
			west.awaitWait(east, follow.Schema, "its table public.customers lacks the column born")
			must(app.Exec(t.Context(), "UPDATE customers SET credit = 1"))
			west.exec("ALTER TABLE customers ADD born date")
			byLink(east, west)

			// The other order never makes the link wait.
			west.exec("ALTER TABLE customers ADD tier int DEFAULT 3, ALTER credit TYPE bigint")
			must(app.Exec(t.Context(), "UPDATE customers SET credit = 2"))
			west.follow(east)
			east.exec("ALTER TABLE customers ADD tier int DEFAULT 3, ALTER credit TYPE bigint")
			must(app.Exec(t.Context(), "UPDATE customers SET credit = 5000000000, tier = 4"))
			byLink(east, west)
		},
		"a link that fails for good is taken past that by a resync": func(_ *testing.T, east, west *region) {
			replicate(shop, east, west)
			west.pause(east)
			east.exec("UPDATE customers SET credit = 0; INSERT INTO customers (email) VALUES ('a'); ALTER TABLE customers DROP credit")
			west.exec("ALTER TABLE customers DROP credit")
			converge(east, west)
			west.wantRows("TABLE customers", "(1,a)")
		},
		"each state of a follower is one that the primary had": func(t *testing.T, east, west *region) {
			replicate("CREATE TABLE accounts (id int PRIMARY KEY, balance int)", east, west)
			east.exec("INSERT INTO accounts SELECT n, 0 FROM generate_series(0, 9) n")
			west.follow(east)
			var writers sync.WaitGroup
			for seed := range uint64(4) {
				writers.Go(func() {
					random, conn := rand.New(rand.NewPCG(seed, 0)), connect(t, east.dsn)
					for range 100 {
						first, amount := random.IntN(9), random.IntN(100)
						check(pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
							must(tx.Exec(t.Context(), "UPDATE accounts SET balance = balance - $2 WHERE id = $1", first, amount))
							_, err := tx.Exec(t.Context(), "UPDATE accounts SET balance = balance + $2 WHERE id = $1", first+1+random.IntN(9-first), amount)
							return err
						}))
						if sum := west.count("SELECT sum(balance) FROM accounts"); sum != 0 {
							t.Errorf("the balances add up to %d", sum)
						}
						east.pulse()
					}
				})
			}
			writers.Wait()
			byLink(east, west)
		},
		"a new primary signals the rows that the old one did not get to": func(t *testing.T, east, west *region) {
			replicate(shop, east, west)
			east.exec("INSERT INTO customers (email) VALUES ('a')")
			east.publishRows()
			east.exec("INSERT INTO customers (email) VALUES ('b')")
			west.follow(east)
			west.publishRows()
			if got := west.rows("SELECT id FROM roskva.objects"); strings.Contains(got, "customers/2") || !strings.Contains(got, "customers/1") {
				t.Fatalf("the follower has signalled %s", got)
			}
			west.takeOver(east).publishRows()
			west.wantRows("SELECT id FROM roskva.objects", "(customers/1) (customers/2)")
		},
	})
}
