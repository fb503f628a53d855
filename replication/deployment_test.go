package replication_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/postgres"
	"github.com/roskva/roskva/replication/fence"
	"github.com/roskva/roskva/replication/follow"
	"github.com/roskva/roskva/replication/link"
	"github.com/roskva/roskva/replication/stranded"
	"github.com/roskva/roskva/replication/touches"
)

func linkable(t *testing.T, settings ...string) *postgres.Server {
	return pgtest.Start(t, append([]string{"wal_level=logical", "wal_retrieve_retry_interval=100ms", "max_logical_replication_workers=6"}, settings...)...)
}

// linked returns regions that all subscribe to each other, with the first leading epoch 1. Their databases share
// a server, which changes nothing for a link.
func linked(t *testing.T, count int) []*region {
	server := linkable(t)
	dsns := make([]string, count)
	for i := range dsns {
		dsns[i] = pgtest.Database(t, server)
	}
	return linkedAt(t, dsns...)
}

func linkedAt(t *testing.T, dsns ...string) []*region {
	regions := make([]*region, len(dsns))
	for i, dsn := range dsns {
		regions[i] = openRegion(t, dsn, i+1)
		check(regions[i].links.Check(t.Context(), len(dsns)-1))
		check(regions[i].links.Publish(t.Context()))
		regions[i].reader() // It begins the database's run.
	}
	for _, from := range regions {
		for _, to := range regions {
			if from != to {
				check(to.tend(from))
			}
		}
	}
	regions[0].lead(1)
	for _, r := range regions[1:] {
		await.That(t, "the link has brought the cut", func() bool { return r.read().Epoch == 1 })
	}
	return regions
}

func (r *region) peer() link.Peer {
	return link.Peer{Name: fmt.Sprint("region", r.number), Number: r.number, DSN: r.dsn}
}

// tend takes the link from another region one step further, as a leader would whose table agrees with that region's database.
func (r *region) tend(from *region) error {
	if r.followers[from] == nil {
		r.followers[from] = &follow.Follower{
			DB: r.db, Number: r.number, Peer: from.peer(), Report: func(s follow.State) { r.state = s }, Log: slog.New(slog.NewTextHandler(r.t.Output(), nil)),
		}
		r.t.Cleanup(r.followers[from].Close)
	}
	view := follow.View{Refuses: func(json.RawMessage) error { return nil }}
	if there := from.read(); there.Ours {
		view.Epoch = there.Epoch
	}
	return r.followers[from].Tend(r.t.Context(), view)
}

// follow tends the link from the primary until the region has all that the primary has.
func (r *region) follow(primary *region) {
	r.t.Helper()
	primary.pulse()
	want := primary.read()
	if err := await.Nil(r.t.Context(), func() error {
		if got := r.read(); got.Epoch == want.Epoch && got.Mark >= want.Mark && got.Horizon >= want.Horizon {
			return r.tend(primary)
		}
		time.Sleep(100 * time.Millisecond) // A leader looks less often than await does.
		return fmt.Errorf("region %d does not have all: %w, %+v", r.number, r.tend(primary), r.state)
	}); err != nil {
		r.t.Fatal(err)
	}
}

// awaitWait tends the link from another region until it waits for that cause, with text in the reason.
func (r *region) awaitWait(from *region, cause follow.Cause, text string) {
	r.t.Helper()
	if err := await.Nil(r.t.Context(), func() error {
		from.pulse()
		time.Sleep(100 * time.Millisecond)
		if _ = r.tend(from); r.state.Cause != cause || !strings.Contains(r.state.Reason, text) {
			return fmt.Errorf("the link stands at %+v", r.state)
		}
		return nil
	}); err != nil {
		r.t.Fatal(err)
	}
}

// takeOver makes the region primary. What the old one has written since the region paused its link is stranded.
func (r *region) takeOver(old *region) *region {
	epoch := old.read().Epoch
	old.close()
	r.lead(epoch + 1).resume(old)
	return r
}

// settle settles what has been handed over, and returns how many had each outcome.
func (r *region) settle(replaySQL bool) map[string]int {
	return must(stranded.Settle(r.t.Context(), r.db, stranded.Policy{Age: time.Hour, SQL: replaySQL}))
}

func (r *region) exec(sql string, args ...any) {
	r.t.Helper()
	if _, err := r.db.Users.Exec(r.t.Context(), sql, args...); err != nil {
		r.t.Fatalf("%s: %v", sql, err)
	}
}

// rows returns the text of each row of a query, in the order of that text.
func (r *region) rows(query string) string {
	r.t.Helper()
	var text string
	if err := r.db.Users.QueryRow(r.t.Context(), `SELECT coalesce(string_agg(q::text, ' ' ORDER BY q::text COLLATE "C"), '') FROM (`+query+") q").Scan(&text); err != nil {
		r.t.Fatalf("%s: %v", query, err)
	}
	return text
}

func (r *region) wantRows(query, want string) {
	r.t.Helper()
	if got := r.rows(query); got != want {
		r.t.Fatalf("in region %d, %s gives\n%s\nwant\n%s", r.number, query, got, want)
	}
}

// converge has the others follow the primary, and then holds every shared table against the primary's.
func converge(primary *region, others ...*region) {
	primary.t.Helper()
	const shared = "SELECT name, templates FROM roskva.shared_tables()"
	rows, _ := primary.db.Users.Query(primary.t.Context(), "SELECT name FROM roskva.shared_tables()")
	names := must(pgx.CollectRows(rows, pgx.RowTo[string]))
	for _, r := range others {
		r.follow(primary)
		r.wantRows(shared, primary.rows(shared))
		for _, name := range names {
			r.wantRows("TABLE "+name, primary.rows("TABLE "+name))
		}
	}
}

// replicate creates tables in every region, and replicates all of them from the first.
func replicate(ddl string, regions ...*region) {
	regions[0].t.Helper()
	for _, r := range regions {
		r.exec(ddl)
	}
	regions[0].wantRows("SELECT skipped FROM roskva.track_all(replicate => true) WHERE skipped IS NOT NULL", "")
	converge(regions[0], regions[1:]...)
}

func (r *region) awaitVersion(id string, version int64) {
	r.t.Helper()
	await.That(r.t, fmt.Sprintf("region %d has %s", r.number, id), func() bool { return r.get(id).Version == version })
}

// pause stops the link from another region, and waits until it has stopped.
func (r *region) pause(from *region) {
	check(r.links.Enable(r.t.Context(), from.peer(), false))
	await.That(r.t, "the link has stopped", func() bool {
		return r.count(`SELECT count(pid) FROM pg_stat_subscription w JOIN roskva.subscriptions s ON s.oid = w.subid WHERE NOT s.subenabled`) == 0
	})
}

func (r *region) resume(from *region) { check(r.links.Enable(r.t.Context(), from.peer(), true)) }

func (r *region) cut() (cut json.RawMessage) {
	check(r.db.Users.QueryRow(r.t.Context(), "SELECT cut FROM roskva.epoch").Scan(&cut))
	return cut
}

// difference is how a database differs from a cut, in transactions.
type difference struct{ Stranded, Lacking, Unlogged int }

func (r *region) gap(primary *region) difference {
	rows, _ := r.db.Users.Query(r.t.Context(), "SELECT * FROM roskva.compare($1)", primary.cut())
	return must(pgx.CollectOneRow(rows, pgx.RowToStructByPos[difference]))
}

// awaitRefusal waits until a link into the region has failed once more.
func (r *region) awaitRefusal() {
	const errors = "SELECT sum(apply_error_count) FROM pg_stat_subscription_stats e JOIN roskva.subscriptions s ON s.oid = e.subid"
	before := r.count(errors)
	await.That(r.t, "the link is refused", func() bool { return r.count(errors) > before })
}

// floor tells the primary that its only successor has all that it has.
func (r *region) floor(successor *region) {
	successor.follow(r)
	r.gate(fence.Gate{Epoch: r.read().Epoch, Deadline: r.read().Deadline, Floor: successor.read().Horizon})
}

func (r *region) dropSlots() { r.exec("SELECT roskva.drop_slot(name) FROM roskva.slots") }

// wantSignal runs sql, after which the leader's duties must give id a new version.
func (r *region) wantSignal(id, sql string) {
	r.t.Helper()
	version := func() int64 {
		r.exec("SELECT roskva.check_shapes()")
		r.publishRows()
		return r.get(id).Version
	}
	before := version()
	if r.exec(sql); version() == before {
		r.t.Errorf("%s: %s has no new version", sql, id)
	}
}

// publishRows does what a leader does about the ids of changed rows.
func (r *region) publishRows() {
	check(touches.New(touches.Config{DB: r.db, IDBytes: 1024, Log: slog.New(slog.DiscardHandler), Write: r.store.Write}).Drain(r.t.Context()))
}
