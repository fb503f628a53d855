package durable_test

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/durable"
)

const (
	patient  = "SELECT roskva.await_regions('1 minute')"
	hasty    = "SELECT roskva.await_regions('50 ms')"
	unknown  = "08007"
	readOnly = "25006"
)

func (w *world) connect(dsn string) *pgx.Conn {
	conn := must(pgx.Connect(w.t.Context(), dsn))
	w.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// call runs statements in a session of their own, and returns while the last one waits.
func (w *world) call(dsn string, statements ...string) <-chan outcome {
	conn, last := w.connect(dsn), len(statements)-1
	for _, sql := range statements[:last] {
		must(conn.Exec(w.t.Context(), sql))
	}
	return inBackground(func() (durability string, err error) {
		err = conn.QueryRow(w.t.Context(), statements[last]).Scan(&durability)
		return durability, err
	})
}

func (w *world) openTicket() (ticket durable.Ticket) {
	await.That(w.t, "a ticket is open", func() (open bool) {
		ticket, open, _ = durable.New(w.east.db).OpenTicket(w.t.Context()) // The database may be starting.
		return open
	})
	return ticket
}

func (o outcome) wantState(t *testing.T, state, text string) {
	t.Helper()
	if database.SQLState(o.err) != state || !strings.Contains(database.Explain(o.err).Error(), text) {
		t.Fatalf("got %q, %v; want SQLSTATE %s with %q", o.durability, o.err, state, text)
	}
}

func TestAwaitRegions(t *testing.T) {
	w := newWorld(t, "west")
	stop := w.lead()
	role, app := pgtest.Role(t, w.server, w.east.dsn)
	pgtest.Exec(t, w.east.dsn, "GRANT USAGE ON SCHEMA roskva TO "+role)

	resume := w.stall("west")
	w.put("a")
	(<-w.call(app, hasty)).wantState(t, unknown, "did not confirm within")
	done := w.call(app, "BEGIN ISOLATION LEVEL SERIALIZABLE", "SELECT 1", patient)
	w.wantWaitingFor("west", done)
	resume()
	(<-done).want(t, "regions", nil)
	w.wantIn("west", "a")
	(<-w.call(app, "SET roskva.wrote_in = 1", "BEGIN", patient, "SELECT roskva.await_regions()")).want(t, "regions", nil)

	(<-w.call(app, "BEGIN", "SELECT roskva.publish('a')", patient)).wantState(t, "25001", "COMMIT first")
	(<-w.call(app, "SELECT roskva.await_regions(NULL)")).wantState(t, "22023", "positive interval")
	(<-w.call(w.regions["west"].dsn, patient)).wantState(t, readOnly, "not the primary")
	(<-w.call(app, "SET roskva.wrote_in = 7", patient)).wantState(t, unknown, "last wrote in epoch 7")

	w.count(nil, nil)
	(<-w.call(app, patient)).wantState(t, "55000", "no successor")
	stop()
	w.cfg.DurabilityFallback = true
	w.lead()
	(<-w.call(app, patient)).want(t, "local", nil)
}

func TestATicketHoldsNoEpochOpenAndEndsWithItsOwn(t *testing.T) {
	w := newWorld(t)
	done := w.call(w.east.dsn, patient)
	ticket := w.openTicket()
	w.begin(2)
	check(durable.New(w.east.db).Answer(t.Context(), ticket, durable.Regions))
	(<-done).wantState(t, unknown, "epoch 1 was closed")
}

func TestAnAnswerFromBeforeACrashOrARestoreConfirmsNothing(t *testing.T) {
	w := newWorld(t)
	pgtest.Exec(t, w.east.dsn, "SELECT setval('roskva.ticket', 100); CHECKPOINT")
	ticket := w.openTicket()
	check(w.server.Kill())
	check(w.server.Start(t.Context()))
	pgtest.Exec(t, w.east.dsn, "SELECT roskva.begin_run()")
	done := w.call(w.east.dsn, "SELECT roskva.await_regions('1 second')")
	w.openTicket()
	check(await.Nil(t.Context(), func() error { return durable.New(w.east.db).Answer(t.Context(), ticket, durable.Regions) }))
	(<-done).wantState(t, unknown, "did not confirm")

	// A dump may hold an answer to more tickets than it shows as drawn.
	(<-w.call(w.east.dsn, "SELECT setval('roskva.ticket_answer', 4 * 500 + 1)", hasty)).wantState(t, unknown, "did not confirm")
}
