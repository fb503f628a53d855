//go:build check

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/postgres"
)

func TestCheckPgbenchAddsUpAfterAFailoverAndTheOldPrimarysReturn(t *testing.T) {
	for _, replay := range []bool{false, true} {
		t.Run(fmt.Sprint("replay_sql=", replay), func(t *testing.T) {
			t.Parallel()
			c, dsns := smallCluster(t, map[string]any{"replication": map[string]any{"replay_sql": replay}}, "east", "west")
			server := must(filepath.EvalSymlinks(filepath.Join(must(postgres.Find(t.Context(), func(string) {})), "postgres")))
			program := filepath.Join(filepath.Dir(server), "pgbench")
			pgbench := func(dsn string, args ...string) *exec.Cmd {
				return exec.CommandContext(t.Context(), program, append(args, dsn)...)
			}
			for i, dsn := range dsns {
				must(pgbench(dsn, "--initialize", "--init-steps", []string{"dtGpf", "dtpf"}[i]).CombinedOutput())
				pgtest.Exec(t, dsn, "ALTER TABLE pgbench_history ADD id serial PRIMARY KEY")
			}
			succeed(t, c.home, "roskva", "track", "--all", "--replicate")
			const history = "SELECT count(*) FROM pgbench_history"
			load := pgbench(dsns[0], "--no-vacuum", "--client", "4", "--rate", "100", "--time", "300")
			check(load.Start())
			await.That(t, "west has the copy, and follows", func() bool {
				return count(t, dsns[1], "SELECT count(*) FROM roskva.epoch, pgbench_history WHERE resync IS NULL") > 0
			})
			c.settle()

			c.dev("cut", "east")
			if load.Wait() == nil { // It ends when the fence lapses.
				t.Fatal("pgbench went on in the region that is cut off")
			}
			committed := count(t, dsns[0], history)
			c.awaitStatus("west admits writes", func(s routing.Status) bool { return s.Primary == "west" && s.Row("west").Writable })
			stranded := committed - count(t, dsns[1], history)
			if out, err := pgbench(dsns[1], "--no-vacuum", "--client", "4", "--transactions", "50").CombinedOutput(); err != nil || !strings.Contains(string(out), "processed: 200/200") {
				t.Fatalf("%v: %s", err, out)
			}
			c.dev("heal", "east")
			c.settle()
			succeed(t, c.home, "roskva", "verify")
			for _, dsn := range dsns {
				sums := []int{
					count(t, dsn, "SELECT sum(abalance) FROM pgbench_accounts"), count(t, dsn, "SELECT sum(tbalance) FROM pgbench_tellers"),
					count(t, dsn, "SELECT sum(bbalance) FROM pgbench_branches"), count(t, dsn, "SELECT sum(delta) FROM pgbench_history"),
				}
				kept, parked := count(t, dsn, history), count(t, dsn, "SELECT count(DISTINCT txn) FROM roskva.parked")
				if slices.Min(sums) != slices.Max(sums) || kept+parked != committed+200 || stranded == 0 {
					t.Errorf("the sums are %v; of %d transactions, %d were stranded, %d are there and %d parked", sums, committed+200, stranded, kept, parked)
				}
			}
		})
	}
}
