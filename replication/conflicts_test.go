package replication_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/conflicts"
	"github.com/roskva/roskva/replication/store"
)

func (r *region) desk() conflicts.Desk {
	return conflicts.Desk{DB: r.db, Regions: map[int]string{1: "east", 2: "west"}}
}

// conflicts reads all pages.
func (r *region) conflicts(all bool, limit int) (list []wire.Conflict) {
	for after := new(""); after != nil; {
		page := must(r.desk().List(r.t.Context(), conflicts.Page{After: *after, All: all, Limit: limit}))
		list, after = append(list, page.Conflicts...), page.Next
	}
	return list
}

// shown returns a line for each change of a conflict.
func (r *region) shown(id string, limit int) (text string) {
	cell := func(c *wire.Cell) string {
		switch {
		case c == nil:
			return "null"
		case c.Cut && c.Text != nil:
			return fmt.Sprintf("%d of %d", len(*c.Text), c.Size)
		case c.Text != nil:
			return "'" + *c.Text + "'"
		}
		return fmt.Sprintf("x%x", c.Base64)
	}
	for after := new(0); after != nil; {
		part := must(r.desk().Show(r.t.Context(), conflicts.Part{ID: id, After: *after, Limit: limit}))
		for _, c := range part.Changes {
			text += fmt.Sprintf("%s %s%s%s %v %t%s", c.Action, c.ID, c.Table, c.Key, c.Differing, c.Changed, c.Unreadable)
			for _, content := range []*wire.Content{c.Found, c.Wrote, c.Current} {
				if text += " |"; content != nil && c.Table == "" {
					text += " " + cell(content.Value)
				} else if content != nil {
					for _, column := range c.Columns {
						text += " " + cell(content.Row[column])
					}
				}
			}
			text += "\n"
		}
		after = part.Next
	}
	return text
}

func (r *region) resolve(apply bool, ids ...string) string {
	done, err := r.desk().Resolve(r.t.Context(), conflicts.Order{IDs: ids, Apply: apply, Who: "ada"})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(done.Conflicts)
}

func wantWithin(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("got %s\nwant %q in it", got, part)
		}
	}
}

func TestConflictsAreListedShownAndResolved(t *testing.T) {
	t.Parallel()
	regions := linked(t, 2)
	east, west := regions[0], regions[1]
	replicate(`CREATE TABLE shops (id int PRIMARY KEY); CREATE TABLE lost (id int PRIMARY KEY, n int);
		CREATE TABLE orders (id int PRIMARY KEY, shop int REFERENCES shops, code text UNIQUE, scan bytea, day date)`, regions...)
	east.exec(`INSERT INTO shops VALUES (1), (2); INSERT INTO orders VALUES (1, 1, 'a', '\x00ff', '2027-01-05'), (2, 1, 'b', NULL, NULL)`)
	must(east.write(put("a", "0"), put("gone", "0"), put("tested", "\xff")))
	west.follow(east)
	west.pause(east)
	must(east.write(put("a", "east"), remove("gone"), put("huge", "x"+strings.Repeat("é", 1<<19)), put("none", ""), store.Change{Kind: store.Publish, ID: "p"},
		expecting(store.Change{Kind: store.Check, ID: "tested"}, east.get("tested").Version)))
	east.put("harmless", "")
	east.exec("UPDATE orders SET code = '' WHERE id = 1; DELETE FROM orders WHERE id = 2")
	east.exec("INSERT INTO orders VALUES (3, 2, 'c')")
	east.exec("INSERT INTO orders VALUES (4, 1, 'taken')")
	east.exec("INSERT INTO lost VALUES (1, 1)")
	west.takeOver(east).put("a", "west")
	west.exec("UPDATE orders SET day = NULL WHERE id = 1; DELETE FROM shops WHERE id = 2; INSERT INTO orders VALUES (5, 1, 'taken')")
	east.follow(west)
	wantOutcomes(t, west.settle(false), 1, 0, 5)
	east.follow(west)

	var ids, lines []string
	for _, c := range east.conflicts(true, 2) {
		ids, lines = append(ids, c.ID), append(lines, fmt.Sprint(c.Outcome, " ", c.Region, " ", c.Writes, " ", c.Summary))
	}
	wantText(t, strings.Join(lines, "\n"), `parked east 5 put a, delete gone, put huge and 2 more
parked east 2 delete public.orders (2), update public.orders (1)
parked east 1 insert public.orders (3)
parked east 1 insert public.orders (4)
parked east 1 insert public.lost (1)
replayed  0 `)

	if page := (conflicts.Page{Limit: 1}); !must(east.desk().List(t.Context(), page)).Stale || must(west.desk().List(t.Context(), page)).Stale {
		t.Fatal("it is not just the follower's answer that is stale")
	}
	// It reads past a writer's lock, and where the fence is closed.
	writer := west.begin(pgx.ReadCommitted)
	must(writer.Exec(t.Context(), "UPDATE orders SET code = 'open' WHERE id = 1"))
	for limit, r := range map[int]*region{1: east, 100: west} {
		wantText(t, r.shown(ids[0], limit), `put a [] true | '0' | 'east' | 'west'
delete gone [] false | '0' | | '0'
put huge [] false | | 1048575 of 1048577 |
put none [] false | | '' |
publish p [] false | | null |
check tested [] false | xff | | xff
`)
		wantText(t, r.shown(ids[1], limit), `delete public.orders(2) [] false | '2' '1' 'b' null null | | '2' '1' 'b' null null
update public.orders(1) [code day] true | '1' '1' 'a' x00ff '2027-01-05' | '1' '1' '' x00ff '2027-01-05' | '1' '1' 'a' x00ff null
`)
	}
	wantWithin(t, west.resolve(true, ids[1]), "stays parked: another transaction holds", "503")
	check(writer.Rollback(t.Context()))
	west.exec("ALTER TABLE lost DROP n")
	wantText(t, west.shown(ids[4], 1), "insert public.lost(1) [] falseits table public.lost lacks the column n | | '1' '1' |\n")
	wantText(t, west.shown(ids[5], 1), "")

	const entries = "SELECT count(*) FROM roskva.log WHERE roskva.is_data(kind)"
	before := west.rows(entries)
	wantWithin(t, west.resolve(true, ids[0], "1-2"), `there is no conflict "1-2"`, "404")
	wantWithin(t, west.resolve(false, "\x00"), "there is no conflict", "404")
	wantWithin(t, west.resolve(false, ids[0], ids[5]), "is not parked: it was replayed", "409")
	wantWithin(t, west.resolve(true, ids[2], ids[0]), "stays parked", "foreign key orders_shop_fkey", "409")
	wantWithin(t, west.resolve(true, ids[3]), "stays parked", "orders_code_key", "409")
	wantWithin(t, west.resolve(true, ids[4]), "stays parked", "lacks the column n", "409")
	wantWithin(t, east.resolve(true, ids[0]), "no_primary")
	west.wantRows(entries, before)

	wantWithin(t, west.resolve(true, ids[0], ids[0], ids[1], ids[2], ids[3]), fmt.Sprintf("[{%s applied by ada} {%s applied by ada} {%s failed", ids[0], ids[1], ids[2]))
	wantWithin(t, west.resolve(true, ids[0]), "it was applied (by ada)")
	west.wantRows("SELECT id, code, day FROM orders", `(1,"",2027-01-05) (5,taken,)`)
	wantText(t, string(west.get("a").Value), "east")
	wantWithin(t, west.resolve(false, ids[2:5]...), ids[4]+" discarded by ada}]")
	if parked, all := west.conflicts(false, 1), west.conflicts(true, 1); len(parked) != 0 || len(all) != 6 {
		t.Fatalf("%v are parked, of %v", parked, all)
	}
	east.exec("ALTER TABLE lost DROP n")
	wantText(t, east.verified(west, time.Minute), "")
}

func TestManyAndLargeConflictsComeInPages(t *testing.T) {
	t.Parallel()
	r := openRegion(t, pgtest.Database(t, pgtest.Start(t)), 1)
	const count = 20_000
	r.tamper(fmt.Sprintf(`INSERT INTO roskva.outcomes SELECT '1-' || n, CASE n %% 2 WHEN 0 THEN 'parked' ELSE 'replayed' END, '', now(), 2, '1' FROM generate_series(1, %d) n;
		INSERT INTO roskva.parked (txn, step, epoch, xid, place, origin, at, kind, id, version, value)
		SELECT '1-' || n, step, 1, '1', '0/0'::pg_lsn + n, 9, now(), 'put', n || '/' || step, 1, CASE n WHEN 2 THEN convert_to(repeat('x', 1 << 20), 'UTF8') END
		FROM generate_series(2, %[1]d, 2) n, generate_series(1, CASE n WHEN 2 THEN 20 ELSE 1 END) step`, count))
	var ids []string
	for i, c := range r.conflicts(true, conflicts.MaxPage) {
		if ids = append(ids, c.ID); i < count/2 && (c.ID != fmt.Sprint("1-", 2*i+2) || c.Region != "number 9") {
			t.Fatalf("conflict %d is %+v", i, c)
		}
	}
	if slices.Sort(ids); len(ids) != count || len(slices.Compact(ids)) != count {
		t.Fatalf("the pages have %d conflicts", len(ids))
	}
	if part := must(r.desk().Show(t.Context(), conflicts.Part{ID: "1-2", Limit: conflicts.MaxPage})); len(part.Changes) != 8 || part.Next == nil {
		t.Fatalf("a part has %d changes of a MiB each", len(part.Changes))
	}
	for _, after := range []string{"x", "parked_1", "parked_99999999999999999999_1_1", "settled_99999999999999999999_1", "\x00"} {
		_, err := r.desk().List(t.Context(), conflicts.Page{After: after, All: true, Limit: 1})
		wantError(t, err, "is not the next of an earlier page (400")
	}
}
