package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/postgres"
)

// onDatabase waits until each watcher holds what the database does of each id, or has been told to read it again.
func onDatabase(t *testing.T, dsn string, watchers []*watcher, ids ...string) {
	t.Helper()
	for _, w := range watchers {
		for _, id := range ids {
			w.await("it has the database's version of "+id, func() bool {
				return !w.stale && (w.versions[id] == unknown || w.versions[id] == int64(count(t, dsn, "SELECT roskva.version('"+id+"')")))
			})
		}
	}
}

// changeRow updates a row, and waits until the watchers have a later version of it than the database had.
func changeRow(t *testing.T, dsn string, watchers []*watcher, row int) {
	t.Helper()
	id := fmt.Sprint("orders/", row)
	before := int64(count(t, dsn, "SELECT roskva.version('"+id+"')"))
	pgtest.Exec(t, dsn, fmt.Sprint("UPDATE orders SET n = n + 1 WHERE id = ", row))
	for _, w := range watchers {
		w.await("it has heard of "+id, func() bool { return w.versions[id] > before })
	}
}

const twoOrders = "CREATE TABLE orders (id int PRIMARY KEY, n int); INSERT INTO orders VALUES (1, 0), (2, 0); SELECT roskva.track('orders')"

// TestClientsEndOnWhatTheDatabaseHolds keeps one node and its clients' connections through all that happens to its
// database. The node's DSN lists every server, as a name that is pointed at each in turn would.
func TestClientsEndOnWhatTheDatabaseHolds(t *testing.T) {
	t.Parallel()
	first, fromDump, ids := pgtest.Start(t), pgtest.Start(t), []string{"orders/1", "orders/2", "value"}
	home := t.TempDir()
	_, stop := serve(t, home, first.DSN())
	pgtest.Exec(t, first.DSN(), twoOrders)
	// The dump's transaction ids lie far ahead of those of the server that it goes to.
	pgtest.Exec(t, first.DSN(), "DO $$ BEGIN PERFORM set_config('synchronous_commit', 'off', false); FOR i IN 1..5000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$")
	pgtest.Exec(t, first.DSN(), "SELECT roskva.prune_log('0', 1), roskva.prune_log('0', 1), roskva.pulse()")
	stop()
	standby, backup := pgtest.Copy(t, first, true), pgtest.Copy(t, first, false)
	dump := must(exec.Command(first.Program("pg_dump"), "--format", "custom", first.DSN()).Output())
	restore := exec.Command(first.Program("pg_restore"), "--exit-on-error", "--dbname", fromDump.DSN())
	restore.Stdin = strings.NewReader(string(dump))
	if out, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("pg_restore: %v\n%s", err, out)
	}
	pgtest.Exec(t, fromDump.DSN(), "ALTER ROLE postgres PASSWORD '"+strings.FieldsFunc(first.DSN(), func(r rune) bool { return r == ':' || r == '@' })[2]+"'")
	check(fromDump.Stop())
	check(standby.Start(t.Context()))

	n, _ := serve(t, home, first.DSNAt(strings.Join([]string{standby.Addr(), first.Addr(), backup.Addr(), fromDump.Addr()}, ","), postgres.DefaultDatabase))
	watchers := watch([]node{n}, ids...)
	goesOn := func(server *postgres.Server) {
		t.Helper()
		dsn := first.DSNAt(server.Addr(), postgres.DefaultDatabase)
		await.That(t, "the node is ready", func() bool { return n.do("GET", "/readyz", "").status == 200 })
		onDatabase(t, dsn, watchers, ids...)
		changeRow(t, dsn, watchers, 1)
		allHear(watchers, "value", n.putOnceAdmitted("value", server.Addr()), server.Addr())
	}
	lose := func(server *postgres.Server) {
		check(server.Kill())
		await.That(t, "the node is not ready", func() bool { return n.do("GET", "/readyz", "").status == 503 })
	}
	goesOn(first)

	t.Log("a restart")
	check(first.Stop())
	check(first.Start(t.Context()))
	goesOn(first)

	t.Log("a switch to a standby, which lacks the last changes")
	version := count(t, first.DSN(), "SELECT roskva.version('value')")
	await.That(t, "roskva.version shows that the standby has caught up", func() bool { return count(t, standby.DSN(), "SELECT roskva.version('value')") == version })
	check(standby.Stop())
	goesOn(first)
	lose(first)
	check(standby.Start(t.Context()))
	pgtest.Exec(t, standby.DSN(), "SELECT pg_promote()")
	goesOn(standby)
	// Nothing on record says that this row changed, yet a client may have read a change that was lost.
	watchers[0].await("it has read orders/2 again", func() bool { return watchers[0].versions["orders/2"] != 0 })

	t.Log("a restore from a base backup")
	lose(standby)
	check(backup.Start(t.Context()))
	goesOn(backup)

	t.Log("a restore from a dump")
	lose(backup)
	check(fromDump.Launch(t.Context()))
	goesOn(fromDump)
}
