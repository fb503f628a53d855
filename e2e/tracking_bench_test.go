//go:build bench

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/wire"
)

func percentile[T float64 | time.Duration](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*p/100]
}

func number(pattern string, text []byte) float64 {
	return must(strconv.ParseFloat(string(regexp.MustCompile(pattern).FindSubmatch(text)[1]), 64))
}

// TestBenchPgbench compares rates within each round, and changes the order of the three setups from round to round.
func TestBenchPgbench(t *testing.T) {
	server, home := pgtest.Start(t, "max_wal_size=8GB", "checkpoint_timeout=1h"), t.TempDir()
	dsn := server.DSN()
	must(exec.Command(server.Program("pgbench"), "--initialize", "--scale", "10", dsn).CombinedOutput())
	pgtest.Exec(t, dsn, succeed(t, home, "roskva", "schema"))
	pgbench := func() float64 {
		out := must(exec.Command(server.Program("pgbench"), "--client", "8", "--time", "10", dsn).CombinedOutput())
		if failed := number(`failed transactions: (\d+)`, out); failed > 0 {
			t.Errorf("%v transactions failed", failed)
		}
		return number(`tps = ([\d.]+)`, out)
	}
	pgbench() // The first run writes whole pages to the WAL.
	var triggers, running []float64
	for round := range 9 {
		var rates [3]float64
		for i := range rates {
			setup := (round + i) % len(rates)
			pgtest.Exec(t, dsn, "TRUNCATE roskva.touches; SELECT roskva."+[]string{"untrack", "track", "track"}[setup]+"('pgbench_accounts')")
			stop := func() {}
			if setup == 2 {
				_, stop = serve(t, home, dsn)
			}
			rates[setup] = pgbench()
			stop()
		}
		t.Logf("round %d: %.0f/s untracked, %.0f/s with the triggers, %.0f/s with a node too", round+1, rates[0], rates[1], rates[2])
		triggers, running = append(triggers, rates[1]/rates[0]), append(running, rates[2]/rates[0])
	}
	for name, ratios := range map[string][]float64{"the triggers alone": triggers, "a node too": running} {
		t.Logf("%s: median %.0f%%, from %.0f%% to %.0f%%", name, 100*percentile(ratios, 50), 100*slices.Min(ratios), 100*slices.Max(ratios))
	}
	if percentile(triggers, 50) < 0.85 {
		t.Error("the triggers cost more than 15%")
	}
}

// TestBenchCommitToClient times the two ways to a signal in turn, each at a random moment of the poll interval.
func TestBenchCommitToClient(t *testing.T) {
	dev, ctx, poll := rig.Cluster(t, devcluster.Options{Regions: []string{"east"}}), t.Context(), config.DefaultNode().PollInterval
	_, followers := (&cluster{t: t}).leader(nodesOf(t, dev.Info(), 0))
	n, app := followers[0], must(pgx.Connect(ctx, dev.Info().Regions[0].Database.DSN))
	must(app.Exec(ctx, twoOrders))
	socket, _, err := websocket.Dial(ctx, n.url+"/v1/connect", nil) //nolint:bodyclose // The library closes it.
	check(err)
	check(wsjson.Write(ctx, socket, wire.Frame{Type: wire.FrameHello, Auth: n.key}))
	check(wsjson.Write(ctx, socket, wire.Frame{Type: wire.FrameRegister, Objects: map[string]*int64{"orders/1": new(int64(0)), "api": new(int64(0))}}))
	timed := func(id string, write func()) time.Duration {
		time.Sleep(rand.N(poll))
		began := time.Now()
		go write()
		for frame := (wire.Frame{}); frame.Changed[id] == 0; {
			check(wsjson.Read(ctx, socket, &frame))
		}
		return time.Since(began)
	}
	var api, commit []time.Duration
	for range 300 {
		done := make(chan struct{}, 1)
		api = append(api, timed("api", func() { n.do("PUT", "/v1/objects/api", "x"); done <- struct{}{} }))
		<-done
		must(app.Exec(ctx, "BEGIN; UPDATE orders SET n = n + 1 WHERE id = 1"))
		commit = append(commit, timed("orders/1", func() { must(app.Exec(ctx, "COMMIT")); done <- struct{}{} }))
		<-done
	}
	for _, p := range []int{50, 99} {
		limit := 2*percentile(api, p) + poll
		t.Logf("p%d: %v from an API write, %v from COMMIT, whose limit is %v", p, percentile(api, p), percentile(commit, p), limit)
		if percentile(commit, p) > limit {
			t.Errorf("p%d is past its limit", p)
		}
	}
}

// TestBenchMemory inserts the rows with the trigger on, so that each is published. It needs Linux's /proc.
func TestBenchMemory(t *testing.T) {
	const million = 1_000_000
	dev := rig.Cluster(t, devcluster.Options{Regions: []string{"east"}, Nodes: 1})
	region := dev.Info().Regions[0]
	dsn := region.Database.DSN
	pgtest.Exec(t, dsn, "CREATE TABLE orders (id int PRIMARY KEY); SELECT roskva.track('orders')")
	ids := make([]string, 1000)
	for i := range ids {
		ids[i] = fmt.Sprint("orders/", (i+1)*1000)
	}
	watch(nodesOf(t, dev.Info(), 0), ids...)
	var peaks []float64
	for m := range 10 {
		pgtest.Exec(t, dsn, fmt.Sprintf("INSERT INTO orders SELECT generate_series(%d, %d)", m*million+1, (m+1)*million))
		began := time.Now()
		for count(t, dsn, fmt.Sprintf("SELECT roskva.version('orders/%d')", (m+1)*million)) == 0 {
			time.Sleep(200 * time.Millisecond)
		}
		status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", region.Nodes[0].PID)))
		peaks = append(peaks, number(`VmHWM:\s+(\d+)`, status)/1024)
		t.Logf("%d million rows: the last published in %v; resident %.1f MiB, at most %.1f MiB",
			m+1, time.Since(began).Round(time.Second), number(`VmRSS:\s+(\d+)`, status)/1024, peaks[m])
	}
	if peaks[9] > 1.2*peaks[0] {
		t.Error("memory has grown by more than 20%")
	}
}
