//go:build check

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
)

// watchFences asks each database's fence again and again, and fails the test if one admits a write in an epoch after another has
// admitted one in the same or a later epoch.
func watchFences(t *testing.T, dsns []string) {
	var (
		mu      sync.Mutex
		latest  = make([]int64, len(dsns))
		running sync.WaitGroup
	)
	t.Cleanup(running.Wait)
	for i, dsn := range dsns {
		running.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
				conn, err := pgx.Connect(t.Context(), dsn)
				for ; err == nil; time.Sleep(2 * time.Millisecond) {
					mu.Lock()
					other := latest[1-i]
					mu.Unlock()
					var epoch *int64
					if err = conn.QueryRow(t.Context(), "SELECT roskva.open_epoch()").Scan(&epoch); err != nil {
						_ = conn.Close(context.Background())
					} else if epoch != nil {
						if *epoch <= other {
							t.Errorf("database %d admits writes in epoch %d, after the other did in %d", i, *epoch, other)
						}
						mu.Lock()
						latest[i] = *epoch
						mu.Unlock()
					}
				}
			}
		})
	}
}

// controllersLeader goes by the witness's log, which says each change.
func (c *cluster) controllersLeader() string {
	log := must(os.ReadFile(must(filepath.Glob(filepath.Join(c.home, devcluster.DefaultDir, "*", "ctl-witness.log")))[0]))
	all := regexp.MustCompile(`has a leader.* leader=(\S+)`).FindAllSubmatch(log, -1)
	return string(all[len(all)-1][1])
}

// holdOpening keeps a database that has begun an epoch from opening its fence, while the table hold has a row.
const holdOpening = `CREATE TABLE hold ();
	CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		IF EXISTS (SELECT FROM public.hold, roskva.epoch WHERE ours) THEN RAISE 'held'; END IF; RETURN NEW; END $$;
	CREATE TRIGGER hold BEFORE UPDATE ON roskva.ledger FOR EACH ROW EXECUTE FUNCTION hold()`

// Each step is held up by a lock in one of the databases, until a condition shows that the handover has got there.
func TestCheckAHandoverOutlivesAKillAtEachStep(t *testing.T) {
	const from, to = 0, 1
	type step struct {
		name           string
		in             int
		hold, release  string
		at             int
		reached        string
		releasedBefore bool
	}
	const sealed = "SELECT count(*) FROM roskva.ledger WHERE record ? 'sealed'"
	steps := []step{
		{"waiting for open writes", from, "BEGIN; SELECT roskva.admit()", "COMMIT", from, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted", false},
		{"sealed", to, "BEGIN; SELECT FROM roskva.epoch FOR UPDATE", "COMMIT", from, sealed, false},
		{"committing", to, "BEGIN; SELECT FROM roskva.epoch FOR UPDATE", "COMMIT", from, sealed, true},
		{"committed", to, "BEGIN; LOCK roskva.collector IN EXCLUSIVE MODE", "COMMIT", from, "SELECT count(*) FROM roskva.epoch WHERE NOT ours", false},
		{"cut recorded", to, "INSERT INTO hold DEFAULT VALUES", "DELETE FROM hold", to, "SELECT count(*) FROM roskva.epoch WHERE ours", false},
	}
	for _, victim := range []string{"the controllers' leader", "the old primary", "the target"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			c, dsns := smallCluster(t, map[string]any{}, "east", "west")
			for _, dsn := range dsns {
				pgtest.Exec(t, dsn, holdOpening)
			}
			watchFences(t, dsns)
			writers, stop := startPairWriters(t, c.all())
			for _, s := range steps {
				names, pair := []string{"east", "west"}, slices.Clone(dsns)
				if c.settle().Primary == "west" {
					slices.Reverse(names)
					slices.Reverse(pair)
				}
				c.eventually(func() error {
					_, err := c.controllers().Failover(t.Context(), routing.Failover{To: names[to], DryRun: true})
					return err
				})
				target := map[string]string{"the controllers' leader": c.controllersLeader(), "the old primary": names[from], "the target": names[to]}[victim]
				observer, holder := opened(t, pair[s.at], "SELECT"), opened(t, pair[s.in], s.hold)
				release := func() { _, _ = holder.Exec(t.Context(), s.release) } // Its database may be dead.
				must(c.controllers().Failover(t.Context(), routing.Failover{To: names[to]}))
				await.That(t, "the handover is "+s.name, func() bool {
					var n int
					check(observer.QueryRow(t.Context(), s.reached).Scan(&n))
					return n > 0
				})
				if s.releasedBefore {
					release()
				}
				check(c.Kill(target))
				killed := time.Now()
				release()
				status := c.awaitStatus("there is a primary", func(s routing.Status) bool {
					return s.Handover == nil && s.Primary != target && s.Row(s.Primary).Writable && count(t, dsns[slices.Index([]string{"east", "west"}, s.Primary)],
						"SELECT count(roskva.open_epoch())") == 1
				})
				t.Logf("%s: after %s, %s is primary in epoch %d", s.name, time.Since(killed).Round(100*time.Millisecond), status.Primary, status.Epoch)
				check(c.Start(t.Context(), target))
				pgtest.Exec(t, pair[to], "DELETE FROM hold")
				c.settle()
				writers.advance(t, "regions")
			}
			stop()
			succeed(t, c.home, "roskva", "verify")
			for _, durability := range []string{"local", "regions"} {
				writers.account(t, dsns[0], durability)
			}
		})
	}
}
