package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/wire"
)

// unknown is what a watcher holds in place of a version after it was told to read again.
const unknown = -1

// watcher is one connection to one node. It never reconnects.
type watcher struct {
	node node
	kind string

	mu       sync.Mutex
	versions map[string]int64
	stale    bool
	moved    string
}

// watch opens a WebSocket and an SSE stream to each node, and waits until each has heard of every id.
func watch(nodes []node, ids ...string) (watchers []*watcher) {
	for _, n := range nodes {
		socket := &watcher{node: n, kind: "WebSocket", versions: map[string]int64{}}
		stream := &watcher{node: n, kind: "SSE", versions: map[string]int64{}}
		socket.connect(ids)
		stream.stream(ids)
		watchers = append(watchers, socket, stream)
	}
	for _, w := range watchers {
		w.await("it has heard of every id", func() bool { return len(w.versions) == len(ids) })
	}
	return watchers
}

func (w *watcher) connect(ids []string) {
	ctx := w.node.t.Context()
	conn, _, err := websocket.Dial(ctx, w.node.url+"/v1/connect", nil) //nolint:bodyclose // The library closes it.
	check(err)
	conn.SetReadLimit(-1)
	objects := map[string]*int64{}
	for _, id := range ids {
		objects[id] = nil
	}
	check(wsjson.Write(ctx, conn, wire.Frame{Type: wire.FrameHello, Auth: w.node.key}))
	check(wsjson.Write(ctx, conn, wire.Frame{Type: wire.FrameRegister, Objects: objects}))
	go func() {
		for {
			var frame wire.Frame
			if wsjson.Read(ctx, conn, &frame) != nil {
				return
			}
			w.take(frame)
		}
	}()
}

func (w *watcher) stream(ids []string) {
	resp := must(new(http.Client).Do(w.node.request("GET", "/v1/watch?"+url.Values{"id": ids}.Encode(), ""))) //nolint:bodyclose // The reader closes it.
	go func() {
		defer resp.Body.Close()
		for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
			if data, ok := strings.CutPrefix(lines.Text(), "data:"); ok {
				var event struct {
					wire.Frame
					ID      string `json:"id"`
					Version *int64 `json:"version"`
				}
				check(json.Unmarshal([]byte(data), &event))
				if event.Version != nil {
					event.Changed = map[string]int64{event.ID: *event.Version}
				} else if event.ID != "" {
					event.Unknown = []string{event.ID}
				}
				w.take(event.Frame)
			}
		}
	}()
}

func (w *watcher) take(frame wire.Frame) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, version := range frame.Changed {
		w.versions[id] = version
	}
	for _, id := range frame.Unknown {
		w.versions[id] = unknown
	}
	if frame.Stale != nil {
		w.stale = *frame.Stale
	}
	if frame.URL != "" {
		w.moved = frame.URL
	}
}

func (w *watcher) await(what string, holds func() bool) {
	w.node.t.Helper()
	await.That(w.node.t, fmt.Sprintf("the %s watcher on %s: %s", w.kind, w.node.name, what), func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return holds()
	})
}

// allHear waits for the signal, and then reads it back from the same node, which must have it at once.
func allHear(watchers []*watcher, id string, version int64, value string) {
	for _, w := range watchers {
		w.node.t.Helper()
		w.await(fmt.Sprintf("it has %s at version %d", id, version), func() bool { return w.versions[id] == version })
		w.node.wantValue(id, version, value)
	}
}

// writer counts up in the object named after its node. Each write is conditional on the one before, so a write that
// is made twice, or is acknowledged and lost, fails the next.
type writer struct {
	node     node
	acked    atomic.Int64
	stopping atomic.Bool
	done     chan struct{}

	// These may be read once it has stopped.
	version  int64
	failures []reply
}

func startWriters(nodes []node) (writers []*writer) {
	for _, n := range nodes {
		w := &writer{node: n, done: make(chan struct{})}
		w.version = n.put(n.name, "0")
		writers = append(writers, w)
		go func() {
			defer close(w.done)
			for !w.stopping.Load() && n.t.Context().Err() == nil {
				r := n.do("PUT", "/v1/objects/"+n.name, fmt.Sprint(w.acked.Load()+1), "If-Match", fmt.Sprintf(`"%d"`, w.version))
				if r.status != 200 {
					w.failures = append(w.failures, r)
					return
				}
				w.version = r.version()
				w.acked.Add(1)
				time.Sleep(10 * time.Millisecond)
			}
		}()
	}
	return writers
}

// keepWriting waits until each writer has made some more writes, or has failed.
func keepWriting(writers []*writer) {
	for _, w := range writers {
		goal := w.acked.Load() + 20
		await.That(w.node.t, w.node.name+" has taken more writes", func() bool {
			select {
			case <-w.done:
				return true
			default:
				return w.acked.Load() >= goal
			}
		})
	}
}

// finish stops the writers, none of which may have failed, and waits until the watchers have their last writes.
func finish(writers []*writer, watchers []*watcher) {
	for _, w := range writers {
		w.stopping.Store(true)
	}
	for _, w := range writers {
		w.node.t.Helper()
		if <-w.done; len(w.failures) > 0 {
			w.node.t.Fatalf("write %d to %s failed: %+v", w.acked.Load()+1, w.node.name, w.failures[0])
		}
		allHear(watchers, w.node.name, w.version, fmt.Sprint(w.acked.Load()))
	}
}

func names(nodes []node) (ids []string) {
	for _, n := range nodes {
		ids = append(ids, n.name)
	}
	return ids
}
