package replication_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/store"
	"github.com/roskva/roskva/replication/stranded"
)

// strand has west take over without what east writes here, and east hand that over.
func strand(east, west *region, transactions ...string) {
	west.follow(east)
	west.pause(east)
	for _, sql := range transactions {
		east.exec(sql)
	}
	east.follow(west.takeOver(east))
}

// settleAside begins to settle with replay_sql. The function that it returns waits for the end.
func (r *region) settleAside() func() (map[string]int, error) {
	var (
		settling sync.WaitGroup
		outcomes map[string]int
		err      error
	)
	settling.Go(func() {
		outcomes, err = stranded.Settle(r.t.Context(), r.db, stranded.Policy{Age: time.Hour, SQL: true})
	})
	r.t.Cleanup(settling.Wait)
	return func() (map[string]int, error) {
		settling.Wait()
		return outcomes, err
	}
}

func (r *region) awaitWaiter(event string) {
	await.That(r.t, "a session waits for "+event, func() bool {
		return r.count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = '"+event+"'") > 0
	})
}

// during makes a function for a CHECK, which runs a statement when row 2 is replayed.
func during(statement string) string {
	return `CREATE FUNCTION hook(id int) RETURNS bool LANGUAGE plpgsql SET lock_timeout = 0 AS $$ BEGIN
		IF id = 2 AND current_setting('roskva.applying', true) = 'nothing' THEN ` + statement + `; END IF; RETURN true; END $$;`
}

func TestSettlingRows(t *testing.T) {
	const accounts = "CREATE TABLE accounts (id int PRIMARY KEY CHECK (hook(id)), balance int UNIQUE)"
	onPairs(t, map[string]func(*testing.T, *region, *region){
		"it goes on past a template that lost its column, and past any error": func(t *testing.T, east, west *region) {
			replicate(during("RAISE cardinality_violation")+"CREATE TABLE notes (id int PRIMARY KEY CHECK (hook(id)), owner int, body text)", east, west)
			east.exec(`SELECT roskva.track('notes', also => '{"users/{owner}/notes"}'); INSERT INTO notes VALUES (1, 1, 'a')`)
			west.follow(east)
			for _, r := range []*region{west, east} {
				r.exec("ALTER TABLE notes RENAME owner TO author")
			}
			strand(east, west, "INSERT INTO notes VALUES (2)", "UPDATE notes SET body = 'b' WHERE id = 1")
			west.publishRows()
			before := west.get("users/1/notes").Version
			wantOutcomes(t, west.settle(true), 1, 0, 1)
			west.wantRows(reasons, "(cardinality_violation)")
			byLink(west, east)
			if west.publishRows(); west.get("users/1/notes").Version == before {
				t.Error("the pattern was not swept")
			}
		},
		"a column that was added since has the same value in every region": func(t *testing.T, east, west *region) {
			replicate("CREATE TABLE notes (id int PRIMARY KEY, body text)", east, west)
			east.exec("INSERT INTO notes VALUES (1, 'a'), (2, 'b')")
			strand(east, west, "UPDATE notes SET body = 'é' WHERE id = 1; DELETE FROM notes WHERE id = 2; INSERT INTO notes VALUES (3, NULL)")
			wantOutcomes(t, west.settle(false), 0, 0, 1)
			migrate("ALTER TABLE notes ADD token uuid", east, west)
			west.exec("UPDATE notes SET token = gen_random_uuid()")
			migrate("ALTER TABLE notes ALTER token SET DEFAULT gen_random_uuid()", east, west)
			byLink(west, east)
			token := west.rows("SELECT token FROM notes WHERE id = 1")
			west.wantRows("SELECT roskva.resolve(txn, true, 'ann') FROM roskva.outcomes", "(applied)")
			byLink(west, east)
			east.wantRows("SELECT id, body, token IS NULL FROM notes", "(1,é,f) (3,,f)")
			east.wantRows("SELECT token FROM notes WHERE id = 1", token)
		},
		"applying signals the ids of the row that it replaces, and those of new templates": func(t *testing.T, east, west *region) {
			replicate("CREATE TABLE notes (id int PRIMARY KEY, owner int, body text)", east, west)
			east.exec("SELECT roskva.track('notes', also => ARRAY['owners/{owner}']); INSERT INTO notes VALUES (1, 7, 'a')")
			strand(east, west, "UPDATE notes SET body = 'b'", "INSERT INTO notes VALUES (2, NULL, 'c \"d\"')")
			west.exec("UPDATE notes SET owner = 8; SELECT roskva.track('notes', also => ARRAY['owners/{owner}', 'bodies/{body}'])")
			wantOutcomes(t, west.settle(false), 0, 0, 2)
			west.wantSignal("owners/8", "SELECT roskva.resolve(txn, true, 'ann') FROM roskva.outcomes")
			west.wantRows("SELECT count(*) FROM roskva.objects WHERE id IN ('bodies/c \"d\"', 'owners/')", "(1)")
			byLink(west, east)
		},
		"a partition's deferrable constraint is not passed over": func(t *testing.T, east, west *region) {
			replicate(`CREATE TABLE seats (id int PRIMARY KEY, place int) PARTITION BY RANGE (id);
				CREATE TABLE low PARTITION OF seats (UNIQUE (place) DEFERRABLE) FOR VALUES FROM (0) TO (10)`, east, west)
			strand(east, west, "INSERT INTO seats VALUES (1, 5)")
			west.exec("INSERT INTO seats VALUES (2, 5)")
			wantOutcomes(t, west.settle(true), 0, 0, 1)
		},
		"a quiet backfill is swept when it is applied": func(t *testing.T, east, west *region) {
			replicate("CREATE TABLE notes (id int PRIMARY KEY, body text)", east, west)
			east.exec("INSERT INTO notes VALUES (1, 'a')")
			strand(east, west, "SET LOCAL roskva.quiet = on; UPDATE notes SET body = 'b'; SELECT roskva.publish_table('notes')")
			wantOutcomes(t, west.settle(false), 0, 0, 1)
			west.publishRows()
			before := west.get("notes/1").Version
			west.wantRows("SELECT roskva.resolve(txn, true, 'ann') FROM roskva.outcomes", "(applied)")
			if west.publishRows(); west.get("notes/1").Version == before {
				t.Error("the row has changed, and its version has not")
			}
		},
		"it locks no id of a row, and the next primary signals them": func(t *testing.T, east, west *region) {
			replicate("CREATE TABLE notes (id int PRIMARY KEY)", east, west)
			strand(east, west, "INSERT INTO notes SELECT generate_series(1, 1500)", "INSERT INTO notes VALUES (0)")
			settling := west.begin(pgx.ReadCommitted)
			must(settling.Exec(t.Context(), "SELECT roskva.settle(txn, '1 hour', n = 2) FROM roskva.to_settle('', 2) WITH ORDINALITY s (txn, n)"))
			west.exec(`SET LOCAL lock_timeout = '5s';
				SELECT roskva.write('{1,1,1}', '{publish,publish,publish}', '{notes/0,notes/1,_sweep/other/%}', '{}', '{}', '{NULL}', '{NULL}')`)
			before := west.get("notes/0").Version
			check(settling.Commit(t.Context()))
			east.awaitVersion("last", west.put("last", ""))
			east.pause(west)
			east.takeOver(west).publishRows()
			east.wantRows("SELECT outcome FROM roskva.outcomes", "(parked) (replayed)")
			if n := east.count("SELECT count(*) FROM roskva.objects WHERE id LIKE 'notes/%'"); n != 1501 || east.get("notes/0").Version == before {
				t.Fatalf("%d ids have a version, or that of the replayed row is the old one", n)
			}
		},
		"it queues for a row while it holds no other": func(t *testing.T, east, west *region) {
			replicate(during("NULL")+accounts, east, west)
			east.exec("INSERT INTO accounts VALUES (1, 1), (2, 2), (3, 3)")
			strand(east, west, "UPDATE accounts SET balance = -id")
			west.exec("ALTER FUNCTION roskva.settle SET lock_timeout = '1min'")
			app := west.begin(pgx.ReadCommitted)
			must(app.Exec(t.Context(), "SELECT FROM accounts WHERE id = 3 FOR UPDATE"))
			settled := west.settleAside()
			await.That(t, "it has queued", func() bool {
				return west.count("SELECT count(*) FROM pg_locks WHERE NOT granted AND waitstart < now() - interval '20 ms'") > 0
			})
			must(app.Exec(t.Context(), "SELECT FROM accounts FOR UPDATE NOWAIT"))
			check(app.Commit(t.Context()))
			wantOutcomes(t, must(settled()), 1, 0, 0)
		},
		"it gives way where it would deadlock the application": func(t *testing.T, east, west *region) {
			replicate(during("PERFORM pg_advisory_xact_lock(1)")+accounts, east, west)
			east.exec("INSERT INTO accounts VALUES (1, 1), (2, 2)")
			strand(east, west, "UPDATE accounts SET balance = -id")
			west.exec("ALTER FUNCTION roskva.settle SET lock_timeout = '1min'")
			gate, app := west.begin(pgx.ReadCommitted), west.begin(pgx.ReadCommitted)
			must(gate.Exec(t.Context(), "SELECT pg_advisory_xact_lock(1)"))
			must(app.Exec(t.Context(), "INSERT INTO accounts VALUES (3, -2)"))
			settled := west.settleAside()
			west.awaitWaiter("advisory")
			updated := make(chan error, 1)
			go func() {
				_, err := app.Exec(t.Context(), "UPDATE accounts SET balance = 5 WHERE id = 1")
				updated <- err
			}()
			west.awaitWaiter("transactionid")
			check(gate.Rollback(t.Context()))
			check(<-updated)
			if _, err := settled(); database.SQLState(err) != "55P03" {
				t.Fatalf("settling gave %v", err)
			}
			check(app.Rollback(t.Context()))
			wantOutcomes(t, west.settle(true), 1, 0, 0)
		},
		"it outlasts the database's statement_timeout": func(t *testing.T, east, west *region) {
			replicate(during("PERFORM pg_sleep(0.3)")+accounts, east, west)
			strand(east, west, "INSERT INTO accounts VALUES (2, 0)", "UPDATE accounts SET balance = 1")
			west.exec("SELECT roskva.settle(txn, '1 hour', false) FROM roskva.to_settle('', 1) txn")
			west.exec(`CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.3); RETURN NEW; END $$;
				CREATE TRIGGER slow BEFORE INSERT ON roskva.touches FOR EACH ROW WHEN (NEW.ids IS NOT NULL) EXECUTE FUNCTION slow();
				CREATE TRIGGER slow BEFORE INSERT ON roskva.outcomes FOR EACH ROW EXECUTE FUNCTION slow();
				DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET statement_timeout = 250', current_database()); END $$`)
			west.db.Users.Reset()
			west.db.Control.Reset()
			wantOutcomes(t, west.settle(true), 0, 0, 1)
			wantWithin(t, west.resolve(true, west.conflicts(false, 10)[0].ID), "applied")
			west.publishRows()
		},
	})
}

func TestSettlingWhereValuesSayNothing(t *testing.T) {
	publish := func(id string) store.Change { return store.Change{Kind: store.Publish, ID: id} }
	dependOn := func(r *region, id string) {
		must(r.write(expecting(store.Change{Kind: store.Check, ID: id}, r.get(id).Version), put("of/"+id, "x")))
	}
	onPairs(t, map[string]func(*testing.T, *region, *region){
		"a deleted object stays deleted": func(t *testing.T, east, west *region) {
			east.put("a", "0")
			west.follow(east)
			west.pause(east)
			east.keyed("key", remove("a"))
			east.put("a", "1")
			west.takeOver(east).keyed("key", remove("a"))
			west.put("a", "1")
			must(west.write(remove("a")))
			east.follow(west)
			wantOutcomes(t, west.settle(false), 0, 1, 1)
			west.wantRows(liveValues, "")
		},
		"a chain with a publish is replayed": func(t *testing.T, east, west *region) {
			east.put("a", "0")
			west.follow(east)
			west.pause(east)
			must(east.write(remove("a")))
			must(east.write(store.Change{Kind: store.Publish, ID: "a"}))
			want := east.rows(liveValues)
			east.follow(west.takeOver(east))
			wantOutcomes(t, west.settle(false), 2, 0, 0)
			west.wantRows(liveValues, want)
		},
		"a condition on an object without a value is tested": func(t *testing.T, east, west *region) {
			must(east.write(publish("changed"), publish("in both"), publish("in east"), publish("swept"), publish("beside")))
			west.follow(east)
			west.pause(east)
			must(east.write(put("contested", "east"), publish("in parked")))
			must(east.write(publish("in both"), publish("in east")))
			for _, id := range []string{"changed", "in both", "in east", "in parked", "swept", "beside"} {
				dependOn(east, id)
			}
			must(west.takeOver(east).write(publish("changed"), publish("in both"), publish("_sweep/swe%"), put("contested", "west")))
			east.follow(west)
			wantOutcomes(t, west.settle(false), 3, 0, 5)
			west.wantRows(liveValues+" AND id LIKE 'of/%'", `("of/in east=x") (of/beside=x)`)
		},
		"a condition on a parked row is not met": func(t *testing.T, east, west *region) {
			replicate("CREATE TABLE notes (id int PRIMARY KEY)", east, west)
			west.pause(east)
			east.exec("INSERT INTO notes VALUES (1)")
			must(east.write(publish("notes/1")))
			dependOn(east, "notes/1")
			east.follow(west.takeOver(east))
			wantOutcomes(t, west.settle(false), 1, 0, 2)
		},
	})
}

func TestOddNamesSavepointsAndPreparedTransactions(t *testing.T) {
	t.Parallel()
	const table, key = `"a'; %s ""b"".$q$"`, `"k'%1$s"",$1"`
	server := linkable(t, "max_prepared_transactions=2")
	regions := linkedAt(t, pgtest.Database(t, server), pgtest.Database(t, server))
	east, west := regions[0], regions[1]
	replicate("CREATE TABLE "+table+" ("+key+" text PRIMARY KEY, t text REFERENCES "+table+` ON DELETE CASCADE, "f1\" text)`, regions...)
	app := connect(t, east.dsn)
	write := func(tag string) {
		must(app.Exec(t.Context(), strings.NewReplacer("TBL", table, "TAG", tag).Replace(`BEGIN;
			INSERT INTO TBL VALUES ('TAG''),("\{', NULL, ''), ('TAG child', 'TAG''),("\{', 'NULL'), ('TAG gone', 'TAG gone', NULL);
			SAVEPOINT s; DELETE FROM TBL; ROLLBACK TO s; DELETE FROM TBL WHERE t = 'TAG gone'; PREPARE TRANSACTION 'p'`)))
		east.pulse()
		must(app.Exec(t.Context(), "COMMIT PREPARED 'p'"))
	}
	write("linked")
	converge(east, west)
	west.pause(east)
	write("stranded")
	want := east.rows("TABLE " + table)
	converge(west.takeOver(east), east)
	wantOutcomes(t, west.settle(true), 1, 0, 0)
	must(west.links.Bound(t.Context(), nil, nil, 0))
	converge(west, east)
	east.wantRows("TABLE "+table, want)
}
