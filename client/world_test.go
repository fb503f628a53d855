package client

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/roskva/roskva/internal/wire"
)

const heartbeat = 20 * time.Second

// world is a network in memory, on a fake clock. A host that is not served refuses connections.
type world struct {
	*testing.T
	mu    sync.Mutex // guards the rest
	hosts map[string]listener
	dials []dial
}

type dial struct {
	host string
	at   time.Time
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) { test(&world{T: t, hosts: map[string]listener{}}) })
}

type listener struct {
	conns  chan net.Conn
	closed <-chan struct{}
}

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}
func (listener) Close() error   { return nil }
func (listener) Addr() net.Addr { return &net.TCPAddr{} }

// serve points a name at a new server. Connections to an earlier one stay open.
func (w *world) serve(host string, h http.HandlerFunc) {
	l, server := listener{make(chan net.Conn), w.Context().Done()}, &http.Server{Handler: h}
	go server.Serve(l) //nolint:errcheck // It ends with the test.
	w.Cleanup(func() { _ = server.Close() })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hosts[host] = l
}

func (w *world) dial(_ context.Context, _, address string) (net.Conn, error) {
	host, _, _ := strings.Cut(address, ":")
	w.mu.Lock()
	l, served := w.hosts[host]
	w.dials = append(w.dials, dial{host, time.Now()})
	w.mu.Unlock()
	if served {
		ours, theirs := net.Pipe()
		select {
		case l.conns <- theirs:
			return ours, nil
		case <-l.closed:
		}
	}
	return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
}

// dialled returns the times of the dials to a host.
func (w *world) dialled(host string) (times []time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, d := range w.dials {
		if d.host == host {
			times = append(times, d.at)
		}
	}
	return times
}

func (w *world) client(cfg Config, hosts ...string) *Client {
	w.Helper()
	for _, host := range hosts {
		cfg.URLs = append(cfg.URLs, "http://"+host)
	}
	if cfg.Token == nil {
		cfg.Key = "key"
	}
	cfg.HTTPClient = &http.Client{Transport: &http.Transport{DialContext: w.dial}}
	c, err := New(cfg)
	if err != nil {
		w.Fatal(err)
	}
	return c
}

// watch starts a watcher, whose signals go to a channel unless cfg takes them.
func (w *world) watch(c *Client, cfg WatcherConfig, ids ...string) (*Watcher, chan Signal) {
	w.Helper()
	signals := make(chan Signal, 64)
	if cfg.OnSignal == nil {
		cfg.OnSignal = func(s Signal) { signals <- s }
	}
	watcher, err := c.NewWatcher(w.Context(), cfg)
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(func() { _ = watcher.Close() })
	watcher.Watch(ids...)
	return watcher, signals
}

// peer is a node's end of a WebSocket, which the test plays.
type peer struct {
	w      *world
	socket *websocket.Conn
	frames chan wire.Frame
}

// node serves WebSockets on a host, and gives each to the test. Other requests go to rest.
func (w *world) node(host string, rest http.HandlerFunc) chan peer {
	peers := make(chan peer, 2000)
	w.serve(host, func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/connect" {
			rest(rw, r)
			return
		}
		socket, err := websocket.Accept(rw, r, nil)
		if err != nil {
			return
		}
		defer socket.CloseNow() //nolint:errcheck // The test is done with it.
		socket.SetReadLimit(-1)
		p := peer{w, socket, make(chan wire.Frame, 64)}
		defer close(p.frames)
		for peers <- p; ; {
			var frame wire.Frame
			if wsjson.Read(w.Context(), socket, &frame) != nil {
				return
			}
			p.frames <- frame
		}
	})
	return peers
}

// next takes a value that must come within an hour of the fake clock.
func next[T any](w *world, from <-chan T) (value T) {
	w.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Hour):
		w.Fatalf("no %T came", value)
	}
	return value
}

func (p peer) expect(kind string) wire.Frame {
	p.w.Helper()
	frame := next(p.w, p.frames)
	if frame.Type != kind {
		p.w.Fatalf("want %s, got %+v", kind, frame)
	}
	return frame
}

// send returns once the client has done all that it can with the frame.
func (p peer) send(frame wire.Frame) {
	_ = wsjson.Write(p.w.Context(), p.socket, frame) // The client may have left.
	synctest.Wait()
}

// greet takes the hello and returns it.
func (p peer) greet(regions map[string]string) wire.Frame {
	p.w.Helper()
	hello := p.expect(wire.FrameHello)
	p.send(wire.Frame{Type: wire.FrameWelcome, Client: "c", Region: "east", Regions: regions, HeartbeatMS: heartbeat.Milliseconds()})
	return hello
}

// confirm takes a register frame, answers it, and returns it.
func (p peer) confirm() wire.Frame {
	p.w.Helper()
	frame := p.expect(wire.FrameRegister)
	p.send(wire.Frame{Type: wire.FrameRegistered})
	return frame
}

func (p peer) changed(id string, version int64) {
	p.send(wire.Frame{Type: wire.FrameNotify, Changed: map[string]int64{id: version}, Cursor: "cursor"})
}

func (p peer) hangUp() {
	_ = p.socket.CloseNow() // It may be closed already.
}
