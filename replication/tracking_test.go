package replication_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/tables"
)

const orders = `CREATE TABLE customers (id int PRIMARY KEY); INSERT INTO customers VALUES (7), (8);
	CREATE TABLE orders (id serial PRIMARY KEY, customer_id int REFERENCES customers ON DELETE CASCADE, status text);
	SELECT roskva.track('orders', also => '{"customers/{customer_id}/orders"}');`

func TestTracking(t *testing.T) {
	onApps(t, map[string]func(*testing.T, *app){
		"every kind of write": kindsOfWrite, "keys and names": keysAndNames, "partitions": partitions, "columns change": columnsChange,
		"refusals": refusals, "all": allTables, "roles": roles, "backfill": backfill, "publish": publishBySQL, "locks": locks,
		"changed while waiting": changedWhileWaiting, "inheritance": inheritance, "untrack after unseen writes": untrackAfterUnseenWrites,
	})
}

func kindsOfWrite(t *testing.T, a *app) {
	a.signals(orders)
	a.signals("INSERT INTO orders (customer_id) VALUES (7), (NULL)", "orders/1", "orders/2", "customers/7/orders")
	if last := 0; a.conn.QueryRow(t.Context(), "SELECT lastval()").Scan(&last) != nil || last != 2 {
		t.Errorf("lastval() is %d, not the order's id", last)
	}
	a.signals("UPDATE orders SET customer_id = 8 WHERE id = 1", "orders/1", "customers/7/orders", "customers/8/orders")
	a.signals("UPDATE orders SET id = 20 WHERE id = 2", "orders/2", "orders/20")
	a.signals("INSERT INTO orders VALUES (20), (21) ON CONFLICT (id) DO UPDATE SET status = 'again'", "orders/20", "orders/21")
	a.signals("INSERT INTO orders VALUES (20) ON CONFLICT DO NOTHING")
	a.signals("MERGE INTO orders USING (VALUES (21)) m (id) ON m.id = orders.id WHEN MATCHED THEN DELETE", "orders/21")
	a.signals("BEGIN; DELETE FROM orders; ROLLBACK")
	a.signals("BEGIN; SAVEPOINT s; DELETE FROM orders; ROLLBACK TO s; INSERT INTO orders VALUES (22); COMMIT", "orders/22")
	must(a.conn.CopyFrom(t.Context(), pgx.Identifier{"orders"}, []string{"id"}, pgx.CopyFromRows([][]any{{30}, {31}})))
	a.signals("", "orders/30", "orders/31")
	a.signals("DELETE FROM customers WHERE id = 8", "orders/1", "customers/8/orders")
	a.signals("ALTER TABLE orders RENAME TO purchases; ALTER TABLE purchases ADD note text; DELETE FROM purchases WHERE id = 30", "orders/30")
	a.sweeps("TRUNCATE customers CASCADE", "_sweep/orders/%", "_sweep/customers/%/orders")
	a.signals("SELECT roskva.untrack('purchases'), roskva.untrack('customers'); INSERT INTO purchases VALUES (40)")
	if left := a.count("SELECT (SELECT count(*) FROM roskva.touches) + (SELECT count(*) FROM roskva.touchers)"); left != 0 {
		t.Errorf("%d touches and trigger functions are left", left)
	}
}

func keysAndNames(t *testing.T, a *app) {
	const uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	a.signals(`CREATE SCHEMA sales; CREATE TABLE sales.lines (n int, order_id uuid, PRIMARY KEY (order_id, n));
		CREATE TABLE "User" ("userId" text PRIMARY KEY); CREATE TABLE "it's {a} $$ 100%" ("a""; b" int PRIMARY KEY);
		CREATE TABLE days (at timestamptz PRIMARY KEY); CREATE TABLE notes (name text);
		SELECT roskva.track('SALES.Lines'), roskva.track('User', also => '{"{USERID}"}'), roskva.track('it''s {a} $$ 100%'),
		       roskva.track('days'), roskva.track('notes', 'all {{notes}}')`)
	a.signals(`INSERT INTO sales.lines VALUES (2, '`+strings.ToUpper(uuid)+`')`, "sales.lines/"+uuid+"/2")
	a.signals(`INSERT INTO "User" VALUES ('ü/%s'' x')`, "User/ü/%s' x", "ü/%s' x")
	a.signals(`INSERT INTO "it's {a} $$ 100%" VALUES (1)`, "it's {a} $$ 100%/1")
	a.sweeps(`TRUNCATE "it's {a} $$ 100%"`, `_sweep/it's {a} $$ 100\%/%`)
	a.signals(`SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German; INSERT INTO days VALUES ('2026-01-02 09:00')`, "days/2026-01-02 00:00:00+00")
	a.signals(`INSERT INTO notes VALUES ('a')`, "all {notes}")
	// Keys that make no valid id, and one that would pass for a sweep.
	a.signals(`INSERT INTO "User" VALUES (E'a\nb'), (repeat('x', 2000)), (''), ('_sweep/%')`, "User/", "User/_sweep/%")
}

func partitions(t *testing.T, a *app) {
	const sweep = "_sweep/events/%"
	a.signals(`CREATE TABLE events (id int, month int, PRIMARY KEY (id, month)) PARTITION BY LIST (month);
		CREATE TABLE jan PARTITION OF events FOR VALUES IN (1); INSERT INTO events VALUES (1, 1);
		SELECT roskva.track('events', 'events/{id}')`)
	a.signals("CREATE TABLE feb PARTITION OF events FOR VALUES IN (2)")
	a.signals("INSERT INTO feb VALUES (2, 2); INSERT INTO events VALUES (3, 2)", "events/2", "events/3")
	a.signals("UPDATE events SET month = 2 WHERE id = 1", "events/1")
	a.sweeps(`CREATE TABLE mar (month int NOT NULL, id int NOT NULL); INSERT INTO mar VALUES (3, 4);
		ALTER TABLE events ATTACH PARTITION mar FOR VALUES IN (3)`, sweep)
	a.signals("DELETE FROM mar", "events/4")
	a.sweeps("TRUNCATE feb", sweep)
	a.sweeps("ALTER TABLE events DETACH PARTITION mar", sweep)
	a.signals("INSERT INTO mar VALUES (3, 5)")
	_, err := a.conn.Exec(t.Context(), "SELECT roskva.track('jan')")
	wantError(t, err, "jan is a partition")
	a.sweeps("DROP TABLE events", sweep)
}

func columnsChange(t *testing.T, a *app) {
	a.signals(orders+"INSERT INTO orders VALUES (1, 7)", "orders/1", "customers/7/orders")
	a.signals("ALTER TABLE orders ALTER id TYPE bigint; UPDATE orders SET id = 5000000000", "orders/1", "orders/5000000000", "customers/7/orders")
	a.signals("UPDATE orders SET id = 1", "orders/1", "orders/5000000000", "customers/7/orders")

	for _, change := range [][2]string{
		{"RENAME customer_id TO client_id", "RENAME client_id TO customer_id"},
		{"DROP customer_id", "ADD customer_id int DEFAULT 7"},
	} {
		a.sweeps("ALTER TABLE orders "+change[0]+"; UPDATE orders SET status = 'x'; INSERT INTO orders VALUES (2); DELETE FROM orders WHERE id = 2",
			"orders/1", "orders/2", "_sweep/customers/%/orders")
		if !strings.Contains(a.problems(), `has no column "customer_id"`) {
			t.Errorf("after %s, the problems are %q", change[0], a.problems())
		}
		a.signals("ALTER TABLE orders "+change[1]+"; UPDATE orders SET status = 'y'", "orders/1", "customers/7/orders")
		if a.problems() != "" {
			t.Errorf("once it is mended, the problems are %q", a.problems())
		}
	}

	a.sweeps("ALTER TABLE orders DISABLE TRIGGER USER", "_sweep/orders/%", "_sweep/customers/%/orders")
	if !strings.Contains(a.problems(), "ENABLE TRIGGER roskva") {
		t.Errorf("with the trigger disabled, the problems are %q", a.problems())
	}
	a.sweeps("DELETE FROM orders; SELECT roskva.track('orders')", "_sweep/orders/%")
	a.signals("SELECT roskva.track('orders'); INSERT INTO orders VALUES (3)", "orders/3")
}

func refusals(t *testing.T, a *app) {
	a.exec("CREATE TABLE good (id int PRIMARY KEY); CREATE TABLE keyless (n int); CREATE VIEW seen AS SELECT * FROM good")
	for cause, track := range map[string]wire.Track{
		"no table 'missing'":         {Tables: []string{"good", "missing"}},
		"no table 'a.b.c.d; x'":      {Tables: []string{"a.b.c.d; x"}},
		"no table ''":                {Tables: []string{""}},
		"--id 'keyless/{COLUMN}'":    {Tables: []string{"good", "keyless"}},
		"track the tables that it":   {Tables: []string{"seen"}},
		"not a lasting table":        {Tables: []string{"roskva.touches"}},
		`no column "idd"`:            {Tables: []string{"good"}, ID: new("good/{idd}")},
		"Use one of: id":             {Tables: []string{"good"}, Also: []string{"x/{id); DROP TABLE good; --}"}},
		"'good/{id' is no template":  {Tables: []string{"good"}, ID: new("good/{id")},
		"'good/{}' is no template":   {Tables: []string{"good"}, ID: new("good/{}")},
		"'' is no template":          {Tables: []string{"good"}, ID: new("")},
		"'_own/{id}' is no template": {Tables: []string{"good"}, Also: []string{"_own/{id}"}},
	} {
		_, err := tables.Run(t.Context(), a.db, tables.Job{Track: track})
		wantError(t, err, cause)
	}
	if made := a.count("SELECT (SELECT count(*) FROM roskva.tracked) + (SELECT count(*) FROM roskva.touchers)"); made != 0 {
		t.Errorf("refused jobs made %d triggers and functions", made)
	}
}

func allTables(t *testing.T, a *app) {
	a.exec(orders + `CREATE TABLE keyless (n int); CREATE SCHEMA s; CREATE TABLE s.p (id int PRIMARY KEY) PARTITION BY HASH (id);
		CREATE TABLE s.p0 PARTITION OF s.p FOR VALUES WITH (MODULUS 1, REMAINDER 0)`)
	var outcomes []string
	for _, table := range must(tables.Run(t.Context(), a.db, tables.Job{Track: wire.Track{All: true}})) {
		outcomes = append(outcomes, table.Table+" "+table.Outcome)
	}
	if got := strings.Join(outcomes, ", "); got != "customers tracked, keyless skipped, s.p tracked" {
		t.Errorf("got %s", got)
	}
	a.signals("INSERT INTO s.p VALUES (1); INSERT INTO orders VALUES (1, 7)", "s.p/1", "orders/1", "customers/7/orders")
	must(tables.Run(t.Context(), a.db, tables.Job{Track: wire.Track{All: true}, Untrack: true}))
	a.signals("INSERT INTO s.p VALUES (2); DELETE FROM customers")
	a.signals("SELECT roskva.track_all(); INSERT INTO customers VALUES (1)", "customers/1")
}

func roles(t *testing.T, a *app) {
	name, dsn := pgtest.Role(t, a.server, a.dsn)
	a.exec(orders + "GRANT ALL ON orders TO " + name + "; GRANT CREATE ON SCHEMA public TO " + name)
	other := connect(t, dsn)
	run := func(sql string) error {
		_, err := other.Exec(t.Context(), sql)
		return err
	}
	// Its own function of the same name must not be run with Roskva's rights.
	check(run(`CREATE FUNCTION public.format(text, int) RETURNS text LANGUAGE sql RETURN 'taken over';
		SET search_path = public, pg_catalog; INSERT INTO orders VALUES (1)`))
	a.signals("", "orders/1")
	for _, sql := range []string{"SELECT roskva.publish('a')", "SELECT roskva.version('a')", "SELECT * FROM roskva.touches"} {
		wantError(t, run(sql), "permission denied")
	}

	// USAGE lets it publish, and track its own tables, but shows it no data and gives it no other's table.
	a.exec("GRANT USAGE ON SCHEMA roskva TO " + name)
	check(run(`CREATE TABLE own (id int PRIMARY KEY, to_json int); SELECT roskva.track('own', also => '{"j/{to_json}"}');
		INSERT INTO own VALUES (1); SELECT roskva.publish('a'), roskva.version('a')`))
	a.signals("", "own/1", "a")
	check(run("ALTER TABLE own DROP to_json; DELETE FROM own"))
	a.sweeps("", "own/1", "_sweep/j/%")
	for _, sql := range []string{"SELECT * FROM roskva.objects", "SELECT roskva.get('a')", "SELECT api_key FROM roskva.region", "SELECT roskva.admit()"} {
		wantError(t, run(sql), "permission denied")
	}
	wantError(t, run("SELECT roskva.track('customers')"), "may not put a trigger on customers")
	wantError(t, run("SELECT roskva.untrack('orders')"), "must be owner")
	check(run("SELECT roskva.untrack('own'); GRANT TRIGGER ON own TO PUBLIC"))

	// Roskva's role can take off a trigger that it put on by a grant.
	a.exec("SELECT roskva.track('own')")
	check(run("INSERT INTO own VALUES (2)"))
	a.signals("SELECT roskva.untrack('own')", "own/2")
	check(run("INSERT INTO own VALUES (3)"))
	a.signals("")
}

func backfill(t *testing.T, a *app) {
	a.signals(orders + "BEGIN; SET LOCAL roskva.quiet = on; INSERT INTO orders (customer_id) SELECT 7 FROM generate_series(1, 100); COMMIT")
	a.signals("DELETE FROM orders WHERE id = 1", "orders/1", "customers/7/orders")
	a.sweeps("SELECT roskva.publish_table('orders')", "_sweep/orders/%", "_sweep/customers/%/orders")
	_, err := a.conn.Exec(t.Context(), "SELECT roskva.publish_table('customers')")
	wantError(t, err, "is not tracked")
}

func publishBySQL(t *testing.T, a *app) {
	a.signals("BEGIN; SELECT roskva.publish('a'); ROLLBACK")
	a.signals("BEGIN; SELECT roskva.publish('a'), roskva.publish('a'), roskva.publish('ü b'); COMMIT", "a", "ü b")
	if a.count("SELECT count(*) WHERE roskva.version('a') = $1 AND roskva.version('a') > 0 AND roskva.version('never') = 0", a.get("a").Version) != 1 {
		t.Error("roskva.version is not the object's")
	}
	for _, id := range []any{nil, "", "_sweep/%", "a\nb", "a\u0085", strings.Repeat("x", 1025)} {
		_, err := a.conn.Exec(t.Context(), "SELECT roskva.publish($1)", id)
		wantError(t, err, "is no id")
	}
}

func locks(t *testing.T, a *app) {
	a.exec("CREATE TABLE busy (id int PRIMARY KEY)")
	open := a.begin(pgx.ReadCommitted)
	must(open.Exec(t.Context(), "INSERT INTO busy VALUES (1)"))
	job := tables.Job{Track: wire.Track{Tables: []string{"busy"}, WaitMS: new(int64(0))}}
	if done := must(tables.Run(t.Context(), a.db, job)); done[0].Outcome != wire.OutcomeFailed || !strings.Contains(done[0].Reason, "have kept the lock") {
		t.Fatalf("got %+v", done)
	}

	// While it keeps trying, the application's writes get through.
	job.WaitMS = new(int64(60_000))
	done := make(chan []wire.Table)
	go func() { done <- must(tables.Run(t.Context(), a.db, job)) }()
	a.awaitCount("SELECT count(*) FROM pg_locks WHERE relation = 'busy'::regclass AND NOT granted", 1)
	a.exec("INSERT INTO busy VALUES (2)")
	check(open.Commit(t.Context()))
	if outcome := (<-done)[0].Outcome; outcome != wire.OutcomeTracked {
		t.Fatalf("the outcome is %s", outcome)
	}
	a.signals("INSERT INTO busy VALUES (3)", "busy/3")
}
