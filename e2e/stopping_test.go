package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
)

func startClusterWith(t *testing.T, options devcluster.Options) *cluster {
	t.Helper()
	c := &cluster{t: t, home: t.TempDir()}
	options.Dir = filepath.Join(c.home, devcluster.DefaultDir)
	c.Cluster = rig.Cluster(t, options)
	c.east = nodesOf(t, c.Info(), 0)
	if len(c.Info().Regions) > 1 {
		c.west = nodesOf(t, c.Info(), 1)
	}
	return c
}

// library returns a client that starts with the first of the nodes.
func library(nodes []node) *client.Client {
	cfg := client.Config{Key: nodes[0].key}
	for _, n := range nodes {
		cfg.URLs = append(cfg.URLs, n.url)
	}
	return must(client.New(cfg))
}

// keepCounting writes id through the library until stop, which returns the last version. Each write is conditional on the
// one before, so one that is lost or made twice fails the next.
func keepCounting(t *testing.T, c *client.Client, id string) (stop func() int64) {
	version := must(c.Put(t.Context(), id, nil)).Version
	var stopping atomic.Bool
	var done sync.WaitGroup
	done.Go(func() {
		for ; !stopping.Load(); time.Sleep(10 * time.Millisecond) {
			written, err := c.Put(context.Background(), id, nil, client.IfMatch(version))
			if err != nil {
				t.Errorf("a write of %s failed: %v", id, err)
				return
			}
			version = written.Version
		}
	})
	stop = func() int64 { stopping.Store(true); done.Wait(); return version }
	t.Cleanup(func() { stop() })
	return stop
}

// follow watches id through the library, and keeps the last version heard.
func follow(t *testing.T, c *client.Client, id string) *atomic.Int64 {
	heard := new(atomic.Int64)
	must(c.NewWatcher(t.Context(), client.WatcherConfig{OnSignal: func(s client.Signal) { heard.Store(s.Version) }})).Watch(id)
	return heard
}

// terminate sends SIGTERM. wait returns once the node has exited with status 0.
func (c *cluster) terminate(n node) (wait func()) {
	exited := make(chan error, 1)
	go func() { exited <- c.Terminate(c.t.Context(), n.name) }()
	return func() {
		c.t.Helper()
		if err := <-exited; err != nil {
			c.t.Fatal(err)
		}
	}
}

// upload returns once the node is reading the body of a PUT. finish sends the body, and returns the status.
func (n node) upload(id string) (finish func() int) {
	body, sender := io.Pipe()
	n.t.Cleanup(func() { _ = sender.Close() })
	reading, status := make(chan struct{}), make(chan int, 1)
	req := n.request("PUT", "/v1/objects/"+id, "", "Expect", "100-continue")
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(reading) }}))
	req.Body, req.GetBody, req.ContentLength = body, nil, -1
	go func() {
		defer close(status)
		if resp, err := (&http.Transport{ExpectContinueTimeout: time.Minute}).RoundTrip(req); err == nil {
			status <- resp.StatusCode
			_ = resp.Body.Close()
		}
	}()
	select {
	case <-reading:
	case got := <-status:
		n.t.Fatalf("the upload ended at once, with status %d", got)
	}
	return func() int {
		_, _ = io.WriteString(sender, "late") // A failure shows in the status.
		check(sender.Close())
		return <-status
	}
}

func (n node) awaitClosed() {
	await.That(n.t, n.name+" has closed its port", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(n.url, "http://"))
		return err != nil || conn.Close() != nil
	})
}

func TestARollingRestartFailsNothing(t *testing.T) {
	c := startClusterWith(t, devcluster.Options{})
	before := c.settle()
	var stops []func() int64
	var heard [][]*atomic.Int64
	for i, n := range c.east {
		nodes := slices.Concat(c.east[i:], c.east[:i])
		stops, heard = append(stops, keepCounting(t, library(nodes), n.name)), append(heard, nil)
		for range 20 {
			heard[i] = append(heard[i], follow(t, library(nodes[:1]), n.name))
		}
	}
	forwarded := startWriters(c.west) // These never retry.
	idle := c.east[0].open(`"idle"`)

	for left := slices.Clone(c.east); len(left) > 0; {
		leader, _ := c.leader(c.east)
		i := max(0, slices.IndexFunc(left, func(n node) bool { return n.name == leader.name }))
		n := left[i]
		left = slices.Delete(left, i, i+1)
		others := slices.DeleteFunc(slices.Clone(c.east), func(other node) bool { return other.name == n.name })
		watchers, finishUpload := watch([]node{n}, "a"), n.upload("upload")

		exited := c.terminate(n)
		await.That(t, n.name+" is not ready", func() bool { return strings.Contains(n.do("GET", "/readyz", "").body, "it is stopping") })
		for _, w := range watchers {
			w.await("it is moved to another node of east", func() bool { return w.moved == others[0].url || w.moved == others[1].url })
		}
		// The upload keeps the node running, so none of this comes of its exit.
		c.leader(others)
		c.eventually(func() error {
			info := c.Info()
			addresses, err := info.Controllers[0].Resolve(t.Context(), "udp", info.Zone)
			if err == nil && len(addresses) > 1 && slices.ContainsFunc(addresses, func(a string) bool { return strings.Contains(n.url, a+":") }) {
				err = fmt.Errorf("DNS still gives %s: %v", n.name, addresses)
			}
			return err
		})
		n.awaitClosed()
		if status := finishUpload(); status != 200 {
			t.Fatalf("the request in flight on %s got status %d", n.name, status)
		}
		exited()
		check(c.Start(t.Context(), n.name))
		c.settle()
	}

	c.east[0].wantState(idle, `"idle"`)
	finish(forwarded, nil)
	for i, stop := range stops {
		last := stop()
		for _, h := range heard[i] {
			await.That(t, "each watcher has the last write", func() bool { return h.Load() == last })
		}
	}
	if after := c.settle(); after.Version != before.Version {
		t.Errorf("the routing table has changed from %+v to %+v", before.Table, after.Table)
	}
}

func TestTheOnlyNodeOfThePrimaryRestartsWithNoFailover(t *testing.T) {
	// Were it to linger, the region would be found down.
	c := startClusterWith(t, devcluster.Options{Nodes: 1, Settings: map[string]any{"stop": map[string]any{"linger": 10 * time.Second}}})
	stop, watchers := keepCounting(t, library(c.east), "a"), watch(c.east, "a")
	c.terminate(c.east[0])()
	check(c.Start(t.Context(), "east-1"))
	for _, w := range watchers {
		w.await("it is moved to west", func() bool { return w.moved == c.west[0].url })
	}
	wantPrimary(t, c.settle(), "east", 1)
	stop()
}

func TestTheTimeoutOrASecondSignalEndsANodeThatIsHeldUp(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"timeout": 300 * time.Millisecond, "signal": time.Hour} {
		t.Run(name, func(t *testing.T) {
			c := startClusterWith(t, devcluster.Options{Regions: []string{"east"}, Nodes: 1,
				Settings: map[string]any{"stop": map[string]any{"linger": "0s", "timeout": timeout}}})
			n, pid := c.east[0], c.Info().Regions[0].Nodes[0].PID
			watch(c.east, "a")
			n.upload("never")
			exited := c.terminate(n)
			if n.awaitClosed(); name == "signal" {
				check(syscall.Kill(pid, syscall.SIGTERM))
			}
			await.That(t, "the node has exited", func() bool { return c.Info().Regions[0].Nodes[0].PID == 0 })
			exited()
		})
	}
}
