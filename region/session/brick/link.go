package brick

import (
	"bufio"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/internal/duty"
)

const (
	// A brick has timed out when requests have waited this long with no answer from it.
	timeout = 500 * time.Millisecond
	// After this many timeouts in a row, its connection is made anew.
	hopeless = 10
	// maxWindow and maxWaiting bound the requests in flight to one brick, and their bytes.
	maxWindow  = 1024
	maxWaiting = 32 << 20

	dialTimeout = 2 * time.Second
	// A failed dial is repeated after idleRedial, or after busyRedial if a request is waiting.
	busyRedial, idleRedial = 20 * time.Millisecond, 500 * time.Millisecond
	bufferBytes            = 64 << 10
)

// call is a request to one brick. Its answer goes to a channel that has room for it.
type call struct {
	frame
	from    *member
	answers chan<- answer
}

type answer struct {
	frame
	from *member
}

// link carries calls to another node's brick, over one connection.
type link struct {
	dial func(context.Context) (net.Conn, error)
	wake chan struct{}   // holds a token when there are calls to send
	busy chan<- struct{} // the set's
	// suspect is set from a timeout or a broken connection until the next sign of life.
	suspect atomic.Bool

	mu      sync.Mutex // guards the rest
	calls   []call     // in flight, oldest first
	sent    int        // how many of them are on the connection
	bytes   int        // of their states
	window  int
	stalled int // ticks of watch since the last answer, while calls were in flight
	conn    net.Conn
}

func newLink(dial func(context.Context) (net.Conn, error), busy chan<- struct{}) *link {
	return &link{dial: dial, busy: busy, wake: make(chan struct{}, 1), window: maxWindow}
}

// send never waits. It reports false if the window has no room.
func (l *link) send(c call) bool {
	l.mu.Lock()
	room := len(l.calls) < l.window && l.bytes+len(c.State) <= maxWaiting
	if room {
		l.calls, l.bytes = append(l.calls, c), l.bytes+len(c.State)
	}
	l.mu.Unlock()
	if room {
		duty.Nudge(l.wake)
		duty.Nudge(l.busy)
	}
	return room
}

// run keeps a connection until ctx ends.
func (l *link) run(ctx context.Context) {
	for ctx.Err() == nil {
		dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
		conn, err := l.dial(dialCtx)
		cancel()
		if err == nil {
			l.suspect.Store(false)
			l.talk(ctx, conn)
		}
		l.suspect.Store(true)
		l.fail()
		soonest := time.After(busyRedial)
		select {
		case <-l.wake:
		case <-time.After(idleRedial):
		case <-ctx.Done():
		}
		select {
		case <-soonest:
		case <-ctx.Done():
		}
	}
}

// talk writes calls until the connection breaks. Those that gather during one write go out together in the next.
func (l *link) talk(ctx context.Context, conn net.Conn) {
	l.mu.Lock()
	l.conn = conn
	l.mu.Unlock()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	broken := make(chan struct{})
	go func() {
		defer close(broken)
		defer conn.Close()
		for r := bufio.NewReaderSize(conn, bufferBytes); ; {
			if f, err := readFrame(r); err != nil || !l.settle(f) {
				return
			}
		}
	}()
	var batch []call
	for w := bufio.NewWriterSize(conn, bufferBytes); ; {
		l.mu.Lock()
		batch = append(batch[:0], l.calls[l.sent:]...)
		l.sent = len(l.calls)
		l.mu.Unlock()
		for _, c := range batch {
			c.write(w)
		}
		clear(batch)
		if w.Flush() != nil {
			conn.Close()
		}
		select {
		case <-l.wake:
		case <-broken:
			return
		}
	}
}

// settle gives an answer to the oldest call. It reports false if there is none.
func (l *link) settle(f frame) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sent == 0 {
		return false
	}
	c := l.calls[0]
	l.calls[0] = call{}
	l.calls, l.sent, l.bytes = l.calls[1:], l.sent-1, l.bytes-len(c.State)
	l.window, l.stalled = min(l.window+1, maxWindow), 0
	l.suspect.Store(false)
	c.answers <- answer{f, c.from}
	return true
}

func (l *link) fail() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.calls {
		c.answers <- answer{frame{verb: failed}, c.from}
	}
	l.calls, l.sent, l.bytes, l.stalled, l.conn = nil, 0, 0, 0, nil
}

// ticksPerTimeout is how often watch is called in one timeout.
const ticksPerTimeout = 4

// watch halves the window for each timeout. It counts ticks, not time, so that a pause of this process is not held
// against the brick. It reports whether calls are in flight.
func (l *link) watch() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.calls) == 0 {
		return false
	}
	if l.stalled++; l.stalled%ticksPerTimeout != 0 {
		return true
	}
	l.window = max(1, l.window/2)
	l.suspect.Store(true)
	if l.stalled >= hopeless*ticksPerTimeout && l.conn != nil {
		l.conn.Close()
	}
	return true
}
