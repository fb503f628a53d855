package libraries

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"github.com/coder/websocket"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/wire"
)

// tap is a proxy that records the frames between a library and a node. It takes the regions out of each welcome, so
// that the library has no way round it.
type tap struct {
	s   *stage
	url string

	mu        sync.Mutex // guards the rest
	upstream  string     // "" while offline
	line      context.Context
	hangUp    context.CancelFunc
	frames    []wire.Frame // of both directions; no type is sent in both
	intercept interceptor
	noSockets bool
}

// interceptor stands in the way of every request but a WebSocket's.
type interceptor func(w http.ResponseWriter, r *http.Request, node http.Handler)

func (s *stage) tap(upstream string) *tap {
	p := &tap{s: s, hangUp: func() {}}
	p.route(upstream)
	server := httptest.NewServer(p)
	p.url = server.URL
	s.Cleanup(func() { p.route(""); server.Close() })
	return p
}

// route breaks the open connections, and sends new ones to upstream; or breaks those too if it is empty.
func (p *tap) route(upstream string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hangUp()
	p.upstream, p.frames = upstream, nil
	p.line, p.hangUp = context.WithCancel(context.Background())
}

func (p *tap) setInterceptor(intercept interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

func (p *tap) refuseSockets() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noSockets = true
}

func (p *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	upstream, line, intercept, noSockets := p.upstream, p.line, p.intercept, p.noSockets
	p.mu.Unlock()
	node := httputil.NewSingleHostReverseProxy(must(url.Parse(upstream)))
	switch {
	case upstream == "", noSockets && r.URL.Path == "/v1/connect":
		panic(http.ErrAbortHandler)
	case r.URL.Path == "/v1/connect":
		p.splice(line, w, r, upstream)
	case intercept != nil:
		intercept(w, r, node)
	default:
		node.ServeHTTP(w, r)
	}
}

func (p *tap) splice(line context.Context, w http.ResponseWriter, r *http.Request, upstream string) {
	node, _, err := websocket.Dial(line, upstream+"/v1/connect", nil) //nolint:bodyclose // Dial closes it.
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer node.CloseNow() //nolint:errcheck // One side has gone already.
	library, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer library.CloseNow() //nolint:errcheck // The same.
	ended := make(chan error, 2)
	go func() { ended <- p.pump(line, library, node) }()
	go func() { ended <- p.pump(line, node, library) }()
	<-ended
}

func (p *tap) pump(line context.Context, from, to *websocket.Conn) error {
	from.SetReadLimit(-1)
	for {
		kind, data, err := from.Read(line)
		if err != nil {
			return err
		}
		var frame wire.Frame
		if check(json.Unmarshal(data, &frame)); frame.Type == wire.FrameWelcome {
			frame.Regions = map[string]string{}
			data = must(json.Marshal(frame))
		}
		p.mu.Lock()
		if line.Err() == nil {
			p.frames = append(p.frames, frame)
		}
		p.mu.Unlock()
		if err := to.Write(line, kind, data); err != nil {
			return err
		}
	}
}

// seen returns the frames of some types, since the last route.
func (p *tap) seen(types ...string) []wire.Frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.frames), func(f wire.Frame) bool { return !slices.Contains(types, f.Type) })
}

// await waits for a frame of a type that passes a test, if one is given.
func (p *tap) await(kind string, test func(wire.Frame) bool) {
	p.s.Helper()
	await.That(p.s, "the right "+kind+" frame has passed", func() bool {
		return slices.ContainsFunc(p.seen(kind), func(f wire.Frame) bool { return test == nil || test(f) })
	})
}

// wantNoResend waits for a heartbeat, which shows that the digests agree, and fails if any id was registered.
func (p *tap) wantNoResend() {
	p.s.Helper()
	p.await(wire.FramePong, nil)
	if frames := p.seen(wire.FrameRegister, wire.FrameResend); len(frames) > 0 {
		p.s.Fatalf("%d frames of resending have passed, the first a %s of %d ids", len(frames), frames[0].Type, len(frames[0].Objects))
	}
}
