//go:build bench

package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

const (
	benchStateBytes = 8 << 10
	benchRounds     = 5
	benchSpan       = 4 * time.Second
)

// benchState is a JSON document of 8 KiB: a list of small objects, with random text in them.
func benchState() string {
	var items []string
	for size := 0; size < benchStateBytes-200; size += len(items[len(items)-1]) + 1 {
		note := make([]byte, 36)
		rand.Read(note)
		items = append(items, fmt.Sprintf(`{"n":%d,"lat":59.%d,"done":false,"note":%q}`, len(items), 1000+len(items), base64.RawURLEncoding.EncodeToString(note)))
	}
	head := `{"stops":[` + strings.Join(items, ",") + `],"pad":"`
	return head + strings.Repeat("x", benchStateBytes-len(head)-2) + `"}`
}

// putter returns a function that makes one write through n, of a session or an object of its own.
func putter(n node, kind string, id int) func() {
	path, body, token := fmt.Sprint("/v1/objects/bench/", id), benchState(), ""
	if kind == "session" {
		path, body, token = "/v1/session", `{"state":`+body+"}", n.open("0").Token
	}
	client, reply := &http.Client{Transport: &http.Transport{}}, new(bytes.Buffer)
	n.t.Cleanup(client.CloseIdleConnections)
	return func() {
		resp := must(client.Do(n.request("PUT", path, body, wire.HeaderSession, token))) //nolint:bodyclose // The next line closes it.
		defer resp.Body.Close()
		reply.Reset()
		must(io.Copy(reply, resp.Body))
		if resp.StatusCode != 200 {
			n.t.Errorf("a write of a %s got %d %s", kind, resp.StatusCode, reply)
		} else if _, rest, found := bytes.Cut(reply.Bytes(), []byte(`"token":"`)); found {
			token = string(rest[:bytes.IndexByte(rest, '"')])
		}
	}
}

func putters(nodes []node, kind string, count int) (writes []func()) {
	for i := range count {
		writes = append(writes, putter(nodes[i%len(nodes)], kind, i))
	}
	return writes
}

// drive has each writer write for benchSpan, once in every interval or with no pause, and returns the times taken.
func drive(writes []func(), interval time.Duration) []time.Duration {
	var group sync.WaitGroup
	times, start := make([][]time.Duration, len(writes)), time.Now()
	for i, write := range writes {
		group.Go(func() {
			for due := start.Add(interval * time.Duration(i) / time.Duration(len(writes))); time.Since(start) < benchSpan; due = due.Add(interval) {
				time.Sleep(time.Until(due))
				began := time.Now()
				write()
				times[i] = append(times[i], time.Since(began))
			}
		})
	}
	group.Wait()
	return slices.Concat(times...)
}

// cpu returns the time that some processes and their children have used, those that have ended included.
func cpu(pids []int) (used time.Duration) {
	const tick = 10 * time.Millisecond
	for _, file := range must(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, err := os.ReadFile(file)
		if err != nil {
			continue // It has ended.
		}
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if slices.Contains(pids, must(strconv.Atoi(filepath.Base(filepath.Dir(file))))) || slices.Contains(pids, must(strconv.Atoi(fields[1]))) {
			for _, field := range fields[11:15] {
				used += time.Duration(must(strconv.Atoi(field))) * tick
			}
		}
	}
	return used
}

// TestBenchSessionCPU counts the nodes and PostgreSQL: of the region that takes the writes, and of both.
func TestBenchSessionCPU(t *testing.T) {
	c := startCluster(t, "east", "west")
	c.settle()
	var pids [2][]int
	for i, region := range c.Info().Regions {
		pids[i] = []int{region.Database.PID}
		for _, n := range region.Nodes {
			pids[i] = append(pids[i], n.PID)
		}
	}
	for _, writers := range []int{1, 16} {
		writes := [2][]func(){putters(c.east, "session", writers), putters(c.east, "object", writers)}
		var inEast, inBoth [2][]float64 // microseconds for each write of each kind
		var eastRatios, bothRatios []float64
		for round := range benchRounds {
			for i := range writes {
				kind := (round + i) % 2
				east, west := cpu(pids[0]), cpu(pids[1])
				count := float64(len(drive(writes[kind], 0)))
				c.west[0].awaitValue("bench/end", c.east[0].put("bench/end", "1"), "1")
				east, west = cpu(pids[0])-east, cpu(pids[1])-west
				inEast[kind] = append(inEast[kind], float64(east.Microseconds())/count)
				inBoth[kind] = append(inBoth[kind], float64((east+west).Microseconds())/count)
			}
			eastRatios, bothRatios = append(eastRatios, inEast[0][round]/inEast[1][round]), append(bothRatios, inBoth[0][round]/inBoth[1][round])
		}
		t.Logf("%d writer(s), CPU of east: session %.0f µs, object %.0f µs, ratio %.2f (rounds: %.2f)",
			writers, percentile(inEast[0], 50), percentile(inEast[1], 50), percentile(eastRatios, 50), eastRatios)
		t.Logf("%d writer(s), CPU of both: session %.0f µs, object %.0f µs, ratio %.2f (rounds: %.2f)",
			writers, percentile(inBoth[0], 50), percentile(inBoth[1], 50), percentile(bothRatios, 50), bothRatios)
		if percentile(eastRatios, 50) > 0.5 {
			t.Errorf("with %d writer(s), a session's write costs more than half of an object's", writers)
		}
	}
}

// TestBenchSessionFrozenBrick writes 1,000 times a second through two nodes, while the third runs or is stopped.
// Each frozen round starts at the moment of the SIGSTOP.
func TestBenchSessionFrozenBrick(t *testing.T) {
	const writers, interval = 16, 16 * time.Millisecond
	c := startCluster(t, "east", "west")
	c.settle()
	leader, others := c.leader(c.east)
	victim := others[0]
	writes := putters([]node{leader, others[1]}, "session", writers)
	defer c.signal(victim, syscall.SIGCONT)
	drive(writes, interval)
	var healthy, frozen []time.Duration
	var ratios []float64
	for round := range benchRounds {
		healthy = append(healthy, percentile(drive(writes, interval), 99))
		c.signal(victim, syscall.SIGSTOP)
		frozen = append(frozen, percentile(drive(writes, interval), 99))
		c.signal(victim, syscall.SIGCONT)
		c.awaitReady(victim)
		drive(writes, interval) // The brick works off what has waited for it.
		ratios = append(ratios, float64(frozen[round])/float64(healthy[round]))
	}
	t.Logf("p99: healthy %v, one brick frozen %v, ratio %.2f (rounds: %.2f)", percentile(healthy, 50), percentile(frozen, 50), percentile(ratios, 50), ratios)
	if percentile(ratios, 50) > 2 {
		t.Error("a frozen brick more than doubles the p99")
	}
}
