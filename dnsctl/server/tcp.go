package server

import (
	"bufio"
	"container/list"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/roskva/roskva/internal/duty"
)

const (
	// maxConnections keeps DNS over TCP from using up the file descriptors that the controller's Raft needs.
	maxConnections = 512
	// idleTimeout is for a whole query and its reply, so that sending a byte at a time keeps no connection open
	// (RFC 7766, section 6.2.3).
	idleTimeout = 10 * time.Second
	// lengthBytes is the size of the length before each message.
	lengthBytes = 2
)

// serveTCP answers until ctx has ended and listener is closed, and then closes every connection.
func serveTCP(ctx context.Context, listener net.Listener, r *responder) {
	var (
		open    connections
		serving sync.WaitGroup
	)
	defer serving.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			if !duty.Sleep(ctx, errorPause) {
				return
			}
			continue
		}
		place := open.add(conn)
		serving.Go(func() {
			defer context.AfterFunc(ctx, func() { open.close(place) })()
			defer open.close(place)
			converse(conn, r, func() { open.used(place) })
		})
	}
}

// converse answers a connection's queries in turn. No answer waits for anything, so pipelined queries would gain
// nothing from another order.
func converse(conn net.Conn, r *responder, used func()) {
	reader := bufio.NewReader(conn)
	var in, out []byte
	for conn.SetDeadline(time.Now().Add(idleTimeout)) == nil {
		var length [lengthBytes]byte
		if _, err := io.ReadFull(reader, length[:]); err != nil {
			return
		}
		n := int(binary.BigEndian.Uint16(length[:]))
		in = slices.Grow(in[:0], n)[:n]
		if _, err := io.ReadFull(reader, in); err != nil {
			return
		}
		used()
		// The length and the message go in one write (RFC 7766, section 8).
		if out = r.appendReply(append(out[:0], length[:]...), in, true); len(out) == lengthBytes {
			return
		}
		binary.BigEndian.PutUint16(out, uint16(len(out)-lengthBytes))
		if _, err := conn.Write(out); err != nil {
			return
		}
	}
}

// connections bounds the open connections. A newcomer takes the place of the one that has been idle longest, since
// making it wait would let idle clients shut out everyone else.
type connections struct {
	mu    sync.Mutex
	byUse list.List // of net.Conn, the longest idle first
}

func (c *connections) add(conn net.Conn) *list.Element {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byUse.Len() == maxConnections {
		_ = c.byUse.Remove(c.byUse.Front()).(net.Conn).Close()
	}
	return c.byUse.PushBack(conn)
}

func (c *connections) used(place *list.Element) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byUse.MoveToBack(place)
}

// close may be repeated.
func (c *connections) close(place *list.Element) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.byUse.Remove(place).(net.Conn).Close()
}
