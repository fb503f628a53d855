//go:build bench

package replication_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/postgres"
	"github.com/roskva/roskva/replication/resync"
)

func number(pattern string, text []byte) float64 {
	return must(strconv.ParseFloat(string(regexp.MustCompile(pattern).FindSubmatch(text)[1]), 64))
}

func benchServer(t *testing.T) *postgres.Server {
	return linkable(t, "max_wal_size=16GB", "checkpoint_timeout=1h", "shared_buffers=512MB")
}

// bank fills a database with pgbench's tables, and gives its history a key.
func bank(t *testing.T, server *postgres.Server, dsn string) string {
	must(exec.Command(server.Program("pgbench"), "--initialize", "--scale", "10", dsn).CombinedOutput())
	pgtest.Exec(t, dsn, "ALTER TABLE pgbench_history ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
	return dsn
}

func pgbench(t *testing.T, server *postgres.Server, dsn string, args ...string) float64 {
	out := must(exec.Command(server.Program("pgbench"), append([]string{"--no-vacuum", "--client", "8", dsn}, args...)...).CombinedOutput())
	if failed := number(`failed transactions: (\d+)`, out); failed > 0 {
		t.Errorf("%v transactions failed", failed)
	}
	return number(`tps = ([\d.]+)`, out)
}

// ratio measures two setups in each round, in changing order, and returns the median of the second's rate over the first's.
func ratio(t *testing.T, rounds int, setups ...func() float64) float64 {
	var ratios []float64
	for round := range rounds {
		var rates [2]float64
		for i := range rates {
			rates[(round+i)%2] = setups[(round+i)%2]()
		}
		t.Logf("round %d: %.0f/s without Roskva, %.0f/s with it", round+1, rates[0], rates[1])
		ratios = append(ratios, rates[1]/rates[0])
	}
	slices.Sort(ratios)
	t.Logf("median %.0f%%, from %.0f%% to %.0f%%", 100*ratios[rounds/2], 100*ratios[0], 100*ratios[rounds-1])
	return ratios[rounds/2]
}

func TestBenchTriggersOfReplicatedTables(t *testing.T) {
	server := benchServer(t)
	plain, replicated := bank(t, server, pgtest.Database(t, server)), bank(t, server, pgtest.Database(t, server))
	openRegion(t, replicated, 1).lead(1).wantRows("SELECT count(templates) FROM roskva.track_all(replicate => true)", "(4)")
	run := func(dsn string) func() float64 {
		pgbench(t, server, dsn, "--time", "5") // The first run writes whole pages to the WAL.
		return func() float64 { return pgbench(t, server, dsn, "--time", "5") }
	}
	if ratio(t, 9, run(plain), run(replicated)) < 0.65 {
		t.Error("the triggers cost more than 35%")
	}
}

// backlog pauses a subscription, puts a load on its source, and times it until it has applied that.
type backlog struct {
	source, target     string
	subscription, slot string
	// mark commits something in the source, and last gives in either database a number that this changes.
	mark, last string
}

func (b backlog) drain(t *testing.T, load func()) time.Duration {
	source, target := connect(t, b.source), connect(t, b.target)
	// A slot reads all of its server's WAL, so it is first taken past the other setup's. Where it starts to read moves a step at a time.
	for behind := true; behind; {
		must(source.Exec(t.Context(), "CHECKPOINT"))
		must(source.Exec(t.Context(), "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots WHERE slot_name LIKE $1", b.slot))
		check(source.QueryRow(t.Context(), "SELECT pg_current_wal_lsn() - restart_lsn > 1e6 FROM pg_replication_slots WHERE slot_name LIKE $1", b.slot).Scan(&behind))
	}
	load()
	var want, got int64
	must(source.Exec(t.Context(), b.mark))
	check(source.QueryRow(t.Context(), b.last).Scan(&want))
	must(target.Exec(t.Context(), "ALTER SUBSCRIPTION "+b.subscription+" ENABLE"))
	awaitWorkers := func(n int64) {
		for got = -1; got != n; time.Sleep(5 * time.Millisecond) {
			check(source.QueryRow(t.Context(), "SELECT count(*) FROM pg_replication_slots WHERE active AND slot_name LIKE $1", b.slot).Scan(&got))
		}
	}
	awaitWorkers(1)
	began := time.Now()
	for got = -1; got != want; time.Sleep(10 * time.Millisecond) {
		check(target.QueryRow(t.Context(), b.last).Scan(&got))
	}
	took := time.Since(began)
	must(target.Exec(t.Context(), "ALTER SUBSCRIPTION "+b.subscription+" DISABLE"))
	awaitWorkers(0)
	return took
}

func TestBenchLinkAgainstANativeSubscription(t *testing.T) {
	from, to := benchServer(t), benchServer(t)
	source, target := bank(t, from, pgtest.Database(t, from)), bank(t, to, pgtest.Database(t, to))
	regions := linkedAt(t, bank(t, from, pgtest.Database(t, from)), bank(t, to, pgtest.Database(t, to)))
	east, west := regions[0], regions[1]
	east.exec("SELECT roskva.track_all(replicate => true)")
	west.follow(east)
	west.pause(east)
	east.pause(west)
	openRegion(t, source, 1).lead(1)
	openRegion(t, target, 2)
	pgtest.Exec(t, source, "CREATE PUBLICATION native FOR TABLES IN SCHEMA public, TABLE roskva.objects")
	pgtest.Exec(t, target, "CREATE SUBSCRIPTION native CONNECTION '"+source+"' PUBLICATION native WITH (copy_data = false, enabled = false)")

	const mark, last = "INSERT INTO pgbench_history (delta) VALUES (0)", "SELECT coalesce(max(id), 0) FROM pgbench_history"
	setups := []backlog{{source, target, "native", "native", mark, last}, {east.dsn, west.dsn, "roskva_from_1", "roskva_1_to_2%", mark, last}}
	objects := func(commits, each int) func(string) int {
		return func(dsn string) int {
			pgtest.Exec(t, dsn, fmt.Sprintf(`DO $$ BEGIN FOR n IN 1..%d LOOP
				PERFORM set_config('synchronous_commit', 'off', true), roskva.write(array_agg(i), array_agg('put'::text), array_agg('objects/' || (n * %d + i) %% 100000),
					array_agg(repeat('x', 100)::bytea), '{}', '{}', '{}') FROM generate_series(1, %[2]d) i;
				COMMIT; END LOOP; END $$`, commits, each))
			return commits * each
		}
	}
	for name, load := range map[string]func(dsn string) int{
		"pgbench's transactions": func(dsn string) int { pgbench(t, from, dsn, "--transactions", "1500"); return 8 * 1500 },
		"objects, 32 a commit":   objects(3000, 32),
		"objects, 500 a commit":  objects(200, 500),
	} {
		t.Run(name, func(t *testing.T) {
			rate := func(b backlog) func() float64 {
				return func() float64 {
					var n int
					took := b.drain(t, func() { n = load(b.source) })
					return float64(n) / took.Seconds()
				}
			}
			if ratio(t, 3, rate(setups[0]), rate(setups[1])) < 0.5 {
				t.Error("the link is less than half as fast")
			}
		})
	}
}

// metered returns an address that leads to server, and counts the bytes that pass either way.
func metered(t *testing.T, server *postgres.Server, passed *atomic.Int64) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(io.MultiWriter(meter{passed}, to), from)
		_ = to.Close()
	}
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			out := must(net.Dial("tcp", server.Addr()))
			go pipe(in, out)
			go pipe(out, in)
		}
	}()
	return listener.Addr().String()
}

type meter struct{ passed *atomic.Int64 }

func (m meter) Write(p []byte) (int, error) {
	m.passed.Add(int64(len(p)))
	return len(p), nil
}

// It needs Linux's /proc, for the private memory of the databases' processes.
func TestBenchResync(t *testing.T) {
	type cost struct{ seconds, bytes, heap, backends float64 }
	var passed atomic.Int64
	from, to := benchServer(t), benchServer(t)
	regions := linkedAt(t, from.DSNAt(metered(t, from, &passed), postgres.DefaultDatabase), to.DSN())
	east, west := regions[0], regions[1]
	replicate("CREATE TABLE accounts (id int PRIMARY KEY, balance int, note text)", east, west)
	measure := func() (c cost) {
		runtime.GC()
		began, before, pages := time.Now(), passed.Load(), 0
		var pids []int
		must(west.copyFrom(east, func(p resync.Progress) bool {
			if pages++; p.Rows == 0 || pages%16 != 0 {
				return false
			}
			if pids == nil {
				for _, r := range regions {
					pids = append(pids, r.count("SELECT pid FROM pg_stat_activity WHERE (query LIKE '%_range%' OR query = 'commit') AND pid <> pg_backend_pid() ORDER BY query_start DESC LIMIT 1"))
				}
			}
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			private := 0.0
			for _, pid := range pids {
				private += number(`RssAnon:\s+(\d+)`, must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))) / 1024
			}
			c.heap, c.backends = max(c.heap, float64(stats.HeapInuse)/(1<<20)), max(c.backends, private)
			return false
		}))
		c.seconds, c.bytes = time.Since(began).Seconds(), float64(passed.Load()-before)
		return c
	}
	var mended []cost
	for _, rows := range []int{1_000_000, 10_000_000} {
		pgtest.Exec(t, from.DSN(), fmt.Sprintf(`SET session_replication_role = replica;
			INSERT INTO accounts SELECT n, n %% 1000, md5(n::text) || md5((-n)::text) FROM generate_series((SELECT count(*)::int + 1 FROM accounts), %d) n`, rows))
		pgtest.Exec(t, to.DSN(), "SET session_replication_role = replica; TRUNCATE accounts")
		whole := measure()
		for _, dsn := range []string{from.DSN(), to.DSN()} {
			pgtest.Exec(t, dsn, "VACUUM accounts")
		}
		pgtest.Exec(t, to.DSN(), fmt.Sprintf("SET session_replication_role = replica; UPDATE accounts SET balance = -1 WHERE id %% %d = 7", rows/100))
		few := measure()
		west.wantRows("SELECT count(*), min(balance) FROM accounts", fmt.Sprintf("(%d,0)", rows))
		data := float64(east.count("SELECT sum(octet_length(a::text)) FROM accounts a"))
		for name, c := range map[string]cost{"all missing": whole, "100 differ": few} {
			t.Logf("%d rows, %s: %.1f s, %.1f MB (%.1f%% of the rows' text), heap %.1f MiB, database processes %.1f MiB",
				rows, name, c.seconds, c.bytes/1e6, 100*c.bytes/data, c.heap, c.backends)
		}
		if mended = append(mended, few); few.bytes > 0.05*data {
			t.Error("it moved more than 5% of the bytes")
		}
	}
	small, large := mended[0], mended[1]
	t.Logf("at ten times the size: time x%.1f, heap x%.1f, database processes x%.1f", large.seconds/small.seconds, large.heap/small.heap, large.backends/small.backends)
	if max(large.seconds/small.seconds, large.heap/small.heap, large.backends/small.backends) > 10 {
		t.Error("it grows faster than the data")
	}
}
