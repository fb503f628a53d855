package replication_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/replication/database"
)

const (
	eventsTable = `CREATE TABLE events (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (10); CREATE TABLE high (LIKE events INCLUDING ALL)`
	attachHigh      = "ALTER TABLE events ATTACH PARTITION high FOR VALUES FROM (10) TO (99)"
	writeUnseen     = "ALTER TABLE events DISABLE TRIGGER roskva; UPDATE events SET note = 'b'; ALTER TABLE events ENABLE TRIGGER roskva"
	signalEvents    = "SELECT roskva.track('events')"
	replicateEvents = "SELECT roskva.track('events', replicate => true)"
	trackAnew       = "SELECT roskva.track('events', also => '{all}', wait => '1 minute')"
	replicateAnew   = "SELECT roskva.track('events', also => '{all}', wait => '1 minute', replicate => true)"
)

// holdUp runs a migration, and commits it once that which start has begun waits for its lock.
func (r *region) holdUp(migration string, start func()) {
	tx := r.begin(pgx.ReadCommitted)
	must(tx.Exec(r.t.Context(), migration))
	start()
	r.awaitCount("SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE datname = current_database() AND NOT granted", 1)
	check(tx.Commit(r.t.Context()))
}

// behind runs a call that begins before a migration commits.
func (r *region) behind(migration, call string) error {
	tx, done := r.begin(pgx.ReadCommitted), make(chan error, 1)
	r.holdUp(migration, func() {
		go func() {
			_, err := tx.Exec(r.t.Context(), call+"; COMMIT")
			done <- err
		}()
	})
	return <-done
}

func TestTrackingThatWaitsForAMigration(t *testing.T) {
	prepare := func(east, west *region, tracking string) {
		migrate(eventsTable, east, west)
		west.exec(attachHigh)
		east.exec(tracking + "; INSERT INTO events VALUES (1, 'a')")
		converge(east, west)
	}
	tests := map[string]func(*testing.T, *region, *region){
		"the link waits while the follower's trigger is dropped": func(_ *testing.T, east, west *region) {
			prepare(east, west, replicateEvents)
			west.holdUp("DROP TRIGGER roskva ON events; UPDATE events SET note = 'b'", func() { east.exec(trackAnew) })
			converge(east, west)
		},
		"an old snapshot is refused": func(t *testing.T, east, west *region) {
			prepare(east, west, replicateEvents)
			if err := east.behind(writeUnseen, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; "+trackAnew); database.SQLState(err) != "40001" {
				t.Errorf("got %v", err)
			}
		},
	}
	for name, c := range map[string]struct{ before, migration, call, want string }{
		"rows are attached":              {replicateEvents, "INSERT INTO high VALUES (11); " + attachHigh, trackAnew, "(t)"},
		"the trigger is off for a while": {replicateEvents, writeUnseen, trackAnew, "(t)"},
		"the caller may only make triggers": {replicateEvents + "; GRANT USAGE ON SCHEMA roskva TO pg_monitor; GRANT TRIGGER ON events, low TO pg_monitor",
			writeUnseen, "SET ROLE pg_monitor; " + trackAnew, "(t)"},
		"it becomes replicated":                {signalEvents, replicateEvents, trackAnew, "(t)"},
		"it becomes replicated before untrack": {signalEvents, replicateEvents, "SELECT roskva.untrack('events', '1 minute')", ""},
	} {
		tests[name] = func(_ *testing.T, east, west *region) {
			prepare(east, west, c.before)
			check(east.behind(c.migration, c.call))
			east.exec("SELECT roskva.check_shapes()")
			converge(east, west)
			west.wantRows("SELECT replicates FROM roskva.tracked", c.want)
		}
	}
	onPairs(t, tests)
}

func changedWhileWaiting(t *testing.T, a *app) {
	a.exec("CREATE TABLE events (id int PRIMARY KEY)")
	wantError(t, a.behind("ALTER TABLE events RENAME TO former; CREATE TABLE events (id int PRIMARY KEY)", trackAnew), "taken the place of events")
	wantError(t, a.behind("ALTER TABLE events SET UNLOGGED", replicateAnew), "unlogged")
	check(a.behind("ALTER TABLE events RENAME id TO n", trackAnew))
	a.signals("INSERT INTO events VALUES (1)", "events/1", "all")
}

func inheritance(t *testing.T, a *app) {
	a.exec("CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent)")
	must(a.begin(pgx.ReadCommitted).Exec(t.Context(), "INSERT INTO child VALUES (1)"))
	a.signals("SELECT roskva.track('parent', wait => '0'); INSERT INTO parent VALUES (2); SELECT roskva.untrack('parent', '0')", "parent/2")
}

func untrackAfterUnseenWrites(_ *testing.T, a *app) {
	a.signals("CREATE TABLE events (id int PRIMARY KEY, note text); INSERT INTO events VALUES (1); " + signalEvents)
	a.sweeps(writeUnseen+"; SELECT roskva.untrack('events')", "_sweep/events/%")
}
