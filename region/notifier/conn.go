package notifier

import (
	"container/list"
	"errors"
	"net/http"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/notifier/dialog"
)

const (
	// framesPerTurn bounds the frames sent before the client's own get a turn.
	framesPerTurn = 16
	// minPatience keeps a short heartbeat from cutting off a peer that is only busy.
	minPatience  = 2 * time.Second
	closeTimeout = 5 * time.Second

	// While an object changes faster than its watchers can be told, each of them rests between signals: for restEach times their
	// number, on one core. That is about ten times what telling them costs, so a burst leaves CPU for its own writes.
	restEach, longestRest = 400 * time.Microsecond, time.Second
)

var errFault = errors.New("the driver has panicked")

// conn is an open connection. It has no goroutine while it is idle: a wake starts one, the driver, which runs the dialog
// and sends its frames until there is nothing more to do.
type conn struct {
	n         *Notifier
	stream    bool
	transport transport // set under n.mu, before the first driver

	wakes     atomic.Int32 // since the driver last looked; whoever raises it from 0 is the driver
	aborted   atomic.Bool
	proposed  atomic.Bool // an attempt to propose has ended
	inbox     atomic.Pointer[message]
	token     atomic.Pointer[string] // nil before hello
	signalled atomic.Int64           // when the last signal was sent, as a time.Duration since n.began

	// The driver owns the rest.
	dialog  *dialog.Dialog
	served  bool          // it has been sent its first frames, and so is no newcomer
	closing bool          // its last frame is sent
	request *list.Element // its place among those that wait for Raft, until the attempt has ended
	plan    *plan         // the one that turn is of
	turn    time.Time     // when to see whether it must move; zero if there is no such time
	beat    time.Time     // of the next heartbeat, or of the end if it is closing
	timer   *time.Timer
	armed   time.Time
}

// transport is what differs between WebSocket and SSE. Only the driver calls it, but for interrupt.
type transport interface {
	send(wire.Frame) error
	// flush is called when there is nothing more to send for now.
	flush() error
	// beat is called each heartbeat. It fails if the peer is dead.
	beat() error
	// end follows the last frame. The transport aborts the connection once the peer has that.
	end() error
	// interrupt makes what is blocked fail soon. It does not block.
	interrupt()
	// release is the last call.
	release()
}

// message is a client's frame, or the reason why it cannot be used.
type message struct {
	data    []byte
	problem *wire.Problem
	fatal   bool
	done    func() // lets the transport read on
}

// admit counts a new connection, which the caller must start or close. If the notifier has stopped or is full, it answers 503
// and returns nil.
func (n *Notifier) admit(w http.ResponseWriter, r *http.Request, stream bool) *conn {
	refusal := n.cfg.Door.Crowded(n.Clients())
	if refusal == nil {
		refusal = n.cfg.Door.Welcome(r.Context())
	}
	c := &conn{n: n, stream: stream}
	c.wakes.Store(1) // The caller is the driver, until it starts the connection.
	c.dialog = dialog.New(&n.dialogs, time.Now(), c.news)
	n.mu.Lock()
	if n.stopped {
		refusal = wire.Unavailablef("this node is stopping; connect to another")
	} else if refusal == nil {
		refusal = n.cfg.Door.Crowded(len(n.conns))
	}
	if refusal == nil {
		n.conns[c] = struct{}{}
		n.open.Add(1)
	}
	n.mu.Unlock()
	if refusal != nil {
		wire.AsProblem(refusal).Write(w)
		return nil
	}
	return c
}

// start gives the connection its transport. The caller then calls drive.
func (c *conn) start(t transport) {
	c.n.mu.Lock()
	defer c.n.mu.Unlock()
	c.transport, c.beat = t, time.Now().Add(c.n.cfg.Heartbeat)
	c.timer = time.AfterFunc(c.n.cfg.Heartbeat, c.rouse)
	if c.aborted.Load() {
		t.interrupt()
	}
}

// close is the driver's last act.
func (c *conn) close() {
	c.aborted.Store(true)
	c.dialog.Close()
	c.n.proposals.withdraw(c.request)
	c.dropInbox()
	c.n.mu.Lock()
	delete(c.n.conns, c)
	c.n.mu.Unlock()
	if c.transport != nil {
		c.timer.Stop()
		c.transport.release()
	}
	c.n.open.Done()
}

// abort ends the connection without a last frame. Before start, it needs n.mu.
func (c *conn) abort() {
	if !c.aborted.Swap(true) && c.transport != nil {
		c.transport.interrupt()
	}
	c.wake()
}

// wake has the driver look at the connection. It does not block.
func (c *conn) wake() {
	if c.wakes.Add(1) == 1 {
		go c.drive()
	}
}

// rouse is wake for a goroutine that has nothing else to do.
func (c *conn) rouse() {
	if c.wakes.Add(1) == 1 {
		c.drive()
	}
}

// news is wake for the Raft state.
func (c *conn) news(crowd int) {
	rest := min(time.Duration(crowd)*restEach/time.Duration(c.n.crew.size), longestRest)
	if left := time.Duration(c.signalled.Load()) + rest - time.Since(c.n.began); left > 0 {
		time.AfterFunc(left, c.enlist)
	} else {
		c.enlist()
	}
}

// enlist is wake by the crew.
func (c *conn) enlist() {
	if c.wakes.Add(1) == 1 {
		c.n.crew.add(c)
	}
}

// deliver hands a frame to the dialog. The transport reads no other until it is done.
func (c *conn) deliver(m *message) {
	if c.inbox.Store(m); c.aborted.Load() {
		c.dropInbox()
	}
	c.rouse()
}

func (c *conn) dropInbox() {
	if m := c.inbox.Swap(nil); m != nil {
		m.done()
	}
}

// patience is how long a peer may be silent, or leave a write blocked, before it counts as dead.
func (n *Notifier) patience() time.Duration { return max(3*n.cfg.Heartbeat, minPatience) }

func (c *conn) drive() {
	for {
		seen := c.wakes.Load()
		if c.aborted.Load() {
			c.close()
			return
		}
		switch more, err := c.step(time.Now()); {
		case err != nil:
			c.abort()
		case more:
			runtime.Gosched()
		case c.wakes.CompareAndSwap(seen, 0):
			return
		}
	}
}

// step does one turn's work, and reports whether there may be more.
func (c *conn) step(now time.Time) (more bool, err error) {
	defer func() {
		// As net/http does for a request: what one client brings about must not end the node.
		if fault := recover(); fault != nil {
			c.n.cfg.Logger.Error("a connection has met a fault, and is closed", "panic", fault, "stack", string(debug.Stack()))
			more, err = false, errFault
		}
	}()
	d := c.dialog
	if c.closing {
		if c.dropInbox(); !now.Before(c.beat) {
			c.abort()
		}
		return false, nil
	}
	if !now.Before(c.beat) {
		c.beat = now.Add(c.n.cfg.Heartbeat)
		if err := c.transport.beat(); err != nil {
			return false, err
		}
	}
	if c.proposed.Swap(false) {
		c.request = nil
		d.Proposed(c.n.life, now)
	}
	c.learnStatus(now)
	if more, err = c.sendSome(); err != nil {
		return false, err
	}
	if d.Ended() {
		c.closing, c.beat = true, time.Now().Add(closeTimeout)
		c.timer.Reset(closeTimeout)
		return true, c.transport.end()
	}
	c.publishToken()
	if d.Ready() && c.inbox.Load() != nil {
		c.receive(c.inbox.Swap(nil))
		return true, nil
	}
	if change, ok := d.Proposal(); ok && c.request == nil {
		c.request = c.n.proposals.add(request{change: change, conn: c})
	}
	c.arm()
	return more, nil
}

// arm sets the timer for the next thing that time alone brings.
func (c *conn) arm() {
	next := c.beat
	for _, t := range [...]time.Time{c.dialog.Deadline(), c.turn} {
		if !t.IsZero() && t.Before(next) {
			next = t
		}
	}
	// Only the heartbeat is sure to be on the timer's own clock.
	if !next.Equal(c.armed) || !next.Equal(c.beat) {
		c.armed = next
		c.timer.Reset(time.Until(next))
	}
}

func (c *conn) learnStatus(now time.Time) {
	status := c.n.status.Load()
	c.dialog.SetStale(now, status.stale)
	c.follow(now, status.plan)
	c.served = c.dialog.Token() != ""
}

func (c *conn) publishToken() {
	if c.token.Load() == nil && c.dialog.Token() != "" {
		c.token.Store(new(c.dialog.Token()))
	}
}

// sendSome sends a turn's frames, and reports whether there may be more. While a write is blocked, changes merge in
// the dirty set.
func (c *conn) sendSome() (more bool, err error) {
	for range framesPerTurn {
		now := time.Now()
		f, ok := c.dialog.Next(now)
		if !ok {
			return false, c.transport.flush()
		}
		if f.Type == wire.FrameNotify {
			c.signalled.Store(int64(now.Sub(c.n.began)))
		}
		if err := c.transport.send(f); err != nil {
			return false, err
		}
	}
	return true, c.transport.flush()
}

func (c *conn) receive(m *message) {
	if m == nil {
		return // The connection has been aborted.
	}
	defer m.done()
	switch {
	case m.fatal:
		c.dialog.Fail(m.problem)
	case m.problem != nil:
		c.dialog.Reject(m.problem)
	default:
		c.dialog.Receive(c.n.life, time.Now(), m.data)
	}
}
