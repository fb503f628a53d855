package raftgroup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/roskva/roskva/internal/wire"
)

const (
	streamProtocol = "roskva-raft/1"
	// streamIdle ends an inbound stream that has gone quiet. Raft does nothing else while it reads a snapshot, so
	// a link that is cut then must not hold it for long.
	streamIdle = 2 * time.Second
)

var errUnreachable = errors.New("cannot open a stream")

// streams is Raft's stream layer: connections to peer ports, upgraded from HTTP. They all close with the server.
type streams struct {
	server  *server
	inbound chan net.Conn

	closed    chan struct{}
	closeOnce sync.Once

	mu       sync.Mutex
	outbound map[*stream]raft.ServerID // guarded by mu
}

func newStreams(s *server) *streams {
	return &streams{server: s, inbound: make(chan net.Conn), closed: make(chan struct{}), outbound: make(map[*stream]raft.ServerID)}
}

// stream is a connection that tells when Raft has finished with it.
type stream struct {
	net.Conn
	released func()
}

func (c *stream) Close() error {
	defer c.released()
	return c.Conn.Close()
}

// idleConn ends like a closed connection when a read has waited for streamIdle.
type idleConn struct{ net.Conn }

func (c idleConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(streamIdle)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

// streamAddr is a server's id, which is also its address for Raft.
type streamAddr string

func (streamAddr) Network() string  { return streamProtocol }
func (a streamAddr) String() string { return string(a) }

func (l *streams) Addr() net.Addr { return streamAddr(l.server.store.id) }

func (l *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-l.inbound:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *streams) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

// Dial ignores Raft's timeout, which is the one for a whole append.
func (l *streams) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	id := raft.ServerID(address)
	conn, err := l.upgrade(id)
	if err != nil {
		return nil, fmt.Errorf("%w to %s: %w", errUnreachable, nameOf(id), err)
	}
	detach := context.AfterFunc(l.server.ctx, func() { conn.Close() })
	c := &stream{Conn: conn}
	c.released = func() {
		detach()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.outbound, c)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outbound[c] = id
	return c, nil
}

// drop breaks every stream to id, and so every call that waits on one.
func (l *streams) drop(id raft.ServerID) {
	var doomed []*stream
	l.mu.Lock()
	for c, to := range l.outbound {
		if to == id {
			doomed = append(doomed, c)
		}
	}
	l.mu.Unlock()
	for _, c := range doomed {
		c.Close()
	}
}

func (l *streams) upgrade(id raft.ServerID) (net.Conn, error) {
	g := l.server.group
	addr, listed := g.addrs[nameOf(id)]
	if !listed {
		return nil, errors.New("it is in the Raft group but not in the config")
	}
	ctx, cancel := context.WithTimeout(l.server.ctx, shortCall)
	defer cancel()
	query := url.Values{"to": {string(id)}, "group": {l.server.store.groupID()}}
	req, err := g.cfg.Peers.NewRequest(ctx, addr, pathStream+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", streamProtocol)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	detach := context.AfterFunc(ctx, func() { conn.Close() })
	err = handshake(conn, req)
	if !detach() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// handshake may forget its buffer, since the other side sends nothing after its reply until it is called.
func handshake(conn net.Conn, req *http.Request) error {
	if err := req.Write(conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusSwitchingProtocols {
		return wire.ReadProblem(resp)
	}
	return nil
}

// serveStream hands a peer's connection to Raft, and returns when Raft has finished with it.
func (g *Group) serveStream(w http.ResponseWriter, r *http.Request) {
	s := g.current.Load()
	if s == nil || !s.enter() {
		refusal("%s is not running Raft", g.cfg.Name).Write(w)
		return
	}
	defer s.leave()
	if err := s.checkStream(r); err != nil {
		refusal("%v", err).Write(w)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		refusal("take over the connection: %v", err).Write(w)
		return
	}
	defer conn.Close()
	defer context.AfterFunc(s.ctx, func() { conn.Close() })()
	const reply = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + streamProtocol + "\r\n\r\n"
	if _, err := io.WriteString(conn, reply); err != nil {
		return
	}
	released := make(chan struct{})
	select {
	case s.streams.inbound <- &stream{Conn: idleConn{conn}, released: sync.OnceFunc(func() { close(released) })}:
		<-released
	case <-s.ctx.Done():
	}
}

func (s *server) checkStream(r *http.Request) error {
	if protocol := r.Header.Get("Upgrade"); protocol != streamProtocol {
		return fmt.Errorf("this member speaks %s, not %q: run the same release on all members", streamProtocol, protocol)
	}
	query := r.URL.Query()
	if to := raft.ServerID(query.Get("to")); to != s.store.id {
		return fmt.Errorf("this is %s, not %q", s.store.id, to)
	}
	return s.store.bind(query.Get("group"))
}
