package replication_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/doctor"
	"github.com/roskva/roskva/replication/fence"
	"github.com/roskva/roskva/replication/tables"
)

const shopTables = `CREATE TABLE customers (id int PRIMARY KEY); CREATE TABLE orders (id serial PRIMARY KEY, customer int REFERENCES customers);
	CREATE TABLE "Order lines" (id bigserial PRIMARY KEY, of int REFERENCES orders, parent bigint REFERENCES "Order lines");`

func replicating(names ...string) tables.Job {
	return tables.Job{Track: wire.Track{Tables: names, All: len(names) == 0, Replicate: true}}
}

func untracking(names ...string) tables.Job {
	return tables.Job{Track: wire.Track{Tables: names, All: len(names) == 0}, Untrack: true}
}

// run returns the job's outcomes, or its refusal, as text.
func (r *region) run(job tables.Job) string {
	done, err := tables.Run(r.t.Context(), r.db, job)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, table := range done {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(table.Table, " ", table.Outcome, " ", table.Replicated, " ", table.Templates, " ", table.Reason)))
	}
	return strings.Join(lines, "\n")
}

func (r *region) diagnosis(check string) (text string) {
	for _, finding := range must(doctor.Examine(r.t.Context(), r.dsn, time.Hour)) {
		if finding.Check == check {
			text += finding.Level + ": " + finding.Detail + "\n"
		}
	}
	return text
}

func TestReplicationIsPlanned(t *testing.T) {
	onApps(t, map[string]func(*testing.T, *app){
		"neighbours go together": func(t *testing.T, a *app) {
			a.exec(shopTables + "SELECT roskva.track('orders', 'o/{id}', '{\"c/{customer}\"}')")
			wantWithin(t, a.run(replicating("customers")), `tie customers to "Order lines", orders,`, `Run: roskva track --replicate customers '"Order lines"' orders (400`)
			a.wantRows("SELECT relation FROM roskva.tracked WHERE replicates", "")
			wantText(t, a.run(replicating("customers", `"Order lines"`, "orders")), `customers tracked true [customers/{id}]
"Order lines" tracked true [Order lines/{id}]
orders tracked true [o/{id} c/{customer}]`)
			wantText(t, a.run(tables.Job{Track: wire.Track{Tables: []string{"orders"}}}), "orders tracked true [orders/{id}]")
			wantWithin(t, a.run(untracking("orders", "customers")), `Run: roskva untrack orders customers '"Order lines"' (400`)
			a.wantRows("SELECT count(*) FROM roskva.tracked WHERE replicates", "(3)")
			wantWithin(t, a.run(untracking()), "orders untracked true")
			a.wantRows("TABLE roskva.tracked", "")
		},
		"all passes over a group with a table that is refused": func(t *testing.T, a *app) {
			a.exec(shopTables + `CREATE TABLE history (of int REFERENCES orders); CREATE TABLE own (id int PRIMARY KEY); SELECT roskva.track('own', 'o/{id}')`)
			wantWithin(t, a.run(replicating()), "customers skipped false [] foreign keys tie it to history,", "history cannot be replicated without a primary key")
			a.wantRows("SELECT relation, templates FROM roskva.tracked WHERE replicates", `(own,"{""o/{id}""}")`)
		},
		"kinds that are refused": func(t *testing.T, a *app) {
			a.exec(`CREATE TABLE good (id int PRIMARY KEY); CREATE UNLOGGED TABLE fast (id int PRIMARY KEY); CREATE VIEW seen AS TABLE good;
				CREATE TABLE late (id int PRIMARY KEY DEFERRABLE); CREATE TABLE base (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (base);
				CREATE TABLE hidden (id int PRIMARY KEY); ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
				CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN feeling AS mood; CREATE TABLE felt (id feeling PRIMARY KEY);
				CREATE TABLE derived (n int, id int GENERATED ALWAYS AS (n * 2) STORED PRIMARY KEY);
				CREATE TABLE ruled (id int PRIMARY KEY); CREATE RULE tell AS ON UPDATE TO ruled DO ALSO NOTIFY ruled;
				CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE UNLOGGED TABLE part PARTITION OF parted DEFAULT`)
			for table, cause := range map[string]string{
				"fast": "SET LOGGED", "seen": "not a lasting table", "late": "not deferrable", "base": "inheritance", "hidden": "BYPASSRLS", "missing": "no table",
				"felt": "a domain over an enum", "derived": "a generated column", "ruled": "a rule on UPDATE", "parted": "part SET LOGGED",
			} {
				job := replicating("good", table)
				job.SkipMissing = true
				wantWithin(t, a.run(job), cause, "(400")
			}
			a.wantRows("TABLE roskva.tracked", "")
		},
		"a closed fence stops all but uninstalling": func(t *testing.T, a *app) {
			a.exec(shopTables + "SELECT roskva.track_all(replicate => true); INSERT INTO customers VALUES (1); CREATE TABLE own (id int PRIMARY KEY)")
			a.gate(fence.Gate{})
			wantWithin(t, a.run(replicating("own")), "its fence is closed", "no_primary")
			wantWithin(t, a.run(untracking()), "its fence is closed")
			wantText(t, a.run(tables.Job{Track: wire.Track{Tables: []string{"own"}}}), "own tracked false [own/{id}]")
			check(tables.Uninstall(t.Context(), a.db, nil))
			a.exec("INSERT INTO customers VALUES (2); TRUNCATE customers CASCADE")
		},
		"doctor warns of a sequence that runs short": func(t *testing.T, a *app) {
			a.exec(shopTables + "SELECT roskva.track_all(replicate => true); CREATE TABLE own (id smallserial PRIMARY KEY)")
			wantText(t, a.diagnosis("sequences")+a.diagnosis("links"), "")
			a.exec("SELECT setval('orders_id_seq', 2147483647 - 5000000)")
			wantText(t, a.diagnosis("sequences"), "warning: the sequence orders_id_seq has 5000000 value(s) left, and each hard failover skips 1000000\n")
			a.exec("CREATE PUBLICATION roskva")
			wantWithin(t, a.diagnosis("links"), "error: wal_level is replica")
		},
	})
}

func TestOtherRegionsFollowThePrimarysPlan(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	followed := func(job tables.Job) tables.Job {
		job.Decided = must(tables.Plan(t.Context(), east.db, job))
		return job
	}
	east.exec("CREATE TABLE notes (id int PRIMARY KEY, body text)")
	job := followed(replicating("notes"))
	for _, misfit := range [][2]string{
		{"SELECT", "it lacks the table public.notes"},
		{"CREATE TABLE notes (id int)", "lacks the column body"},
		{"ALTER TABLE notes ADD body text", "has another primary key"},
		{"ALTER TABLE notes ADD PRIMARY KEY (id), ADD more int NOT NULL", "needs a value for the column more"},
	} {
		west.exec(misfit[0])
		wantWithin(t, west.run(job), misfit[1], "(400")
	}
	west.exec("ALTER TABLE notes DROP more")
	wantWithin(t, west.run(replicating("notes")), "it is not the primary", "no_primary")

	west.pause(east)
	wantText(t, east.run(replicating("notes")), "notes tracked true [notes/{id}]")
	wantWithin(t, west.run(job), "notes pending true")
	west.resume(east)
	west.follow(east)
	wantText(t, west.run(job), "notes tracked true [notes/{id}]")
	wantWithin(t, west.run(untracking("notes")), "it is not the primary")
	wantWithin(t, west.diagnosis("links"), "ok: ")

	check(tables.Uninstall(t.Context(), west.db, nil))
	west.exec("INSERT INTO notes VALUES (1)")
	east.wantRows("SELECT relation FROM roskva.tracked WHERE replicates", "(notes)")
}
