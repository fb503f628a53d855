package client

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/roskva/roskva/client/internal/nodes"
	"github.com/roskva/roskva/internal/wire"
)

// connection is one WebSocket of a watcher. One goroutine reads it and another writes it, since the server takes no
// frame while its answer to the last is unread.
type connection struct {
	*Watcher
	node   *nodes.Node // nil if there was no credential to go to one with
	socket *websocket.Conn
	end    context.CancelCauseFunc
	// greeted is closed once heartbeat is set.
	greeted   chan struct{}
	heartbeat time.Duration
	// token is the last credential sent. It belongs to the goroutine that renews it.
	token string

	// These belong to the reader.
	report     nodes.Report // nil once it is used
	welcomed   time.Time
	region     string
	stale      bool
	patience   backoff.BackOff
	impatience *time.Timer // ends the connection when the node has been stale for too long
	retryAfter time.Duration
}

// connect watches through one node, and returns why that ended.
func (c *connection) connect(ctx context.Context, from *nodes.Node) (err error) {
	if c.token, err = c.client.credential.Get(ctx); err != nil {
		return err
	}
	c.node, c.report = c.client.nodes.Pick(from)
	if err = c.dial(ctx); err == nil {
		err = c.converse(ctx)
	}
	if c.report != nil {
		c.report(verdict(ctx, err))
	}
	return err
}

func (c *connection) dial(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.client.attemptTimeout)
	defer cancel()
	socket, resp, err := websocket.Dial(ctx, c.node.URL+"/v1/connect", &websocket.DialOptions{HTTPClient: c.client.sockets}) //nolint:bodyclose // Dial closes it.
	if err != nil && resp != nil && resp.StatusCode >= http.StatusMultipleChoices {
		c.retryAfter = retryAfter(resp.Header)
		return refusal(resp)
	}
	c.socket = socket
	return err
}

func (c *connection) converse(ctx context.Context) error {
	defer c.socket.CloseNow() //nolint:errcheck // The connection has failed or is abandoned.
	c.socket.SetReadLimit(maxReplyBytes)
	ctx, c.end = context.WithCancelCause(ctx)
	c.greeted = make(chan struct{})
	c.mu.Lock()
	hello := c.ledger.Hello()
	c.mu.Unlock()
	hello.Auth = c.token
	hello.Session, _ = c.client.belonging()

	var helpers sync.WaitGroup
	renewed := make(chan string)
	// A failed write ends nothing: the reader may yet find the frame that says why, and else it meets the silence.
	helpers.Go(func() { _ = c.write(ctx, hello, renewed) })
	helpers.Go(func() { c.renew(ctx, renewed) })
	c.end(c.read(ctx))
	helpers.Wait()
	if c.impatience != nil {
		c.impatience.Stop()
	}
	return context.Cause(ctx)
}

func (c *connection) read(ctx context.Context) error {
	silence := time.AfterFunc(c.client.attemptTimeout, func() { c.end(errSilent) })
	defer silence.Stop()
	for {
		var frame wire.Frame
		if err := wsjson.Read(ctx, c.socket, &frame); err != nil {
			return err
		}
		if err := c.handle(frame); err != nil {
			return err
		}
		if c.heartbeat > 0 {
			silence.Reset(2 * c.heartbeat)
		}
	}
}

func (c *connection) write(ctx context.Context, hello wire.Frame, renewed <-chan string) error {
	var beats <-chan time.Time
	greeted, beat, told := c.greeted, false, hello.Session
	for err := wsjson.Write(ctx, c.socket, hello); ; {
		if token, _ := c.client.belonging(); err == nil && token != told {
			told, err = token, wsjson.Write(ctx, c.socket, wire.Frame{Type: wire.FrameSession, Session: token})
		}
		if err != nil {
			return err
		}
		c.mu.Lock()
		frame, ok := c.ledger.Next()
		if !ok && beat {
			frame, ok, beat = c.ledger.Ping(), true, false
		}
		c.mu.Unlock()
		if ok {
			// There is more to look at after this frame, but a fresh credential must not wait for all of it.
			c.toSend.ring()
			if err = wsjson.Write(ctx, c.socket, frame); err != nil {
				return err
			}
		}
		select {
		case <-c.toSend:
		case <-greeted:
			greeted, beats = nil, time.Tick(c.heartbeat)
		case <-beats:
			beat = true
		case token := <-renewed:
			err = wsjson.Write(ctx, c.socket, wire.Frame{Type: wire.FrameAuth, Auth: token})
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// renew passes on each new token. It looks at least once a heartbeat, since a request may have got one, and since
// timers stand still while a laptop sleeps.
func (c *connection) renew(ctx context.Context, renewed chan<- string) {
	select {
	case <-c.greeted:
	case <-ctx.Done():
		return
	}
	for pause(ctx, c.client.credential.RenewIn(c.heartbeat)) {
		token, err := c.client.credential.Get(ctx)
		if err != nil {
			c.end(err)
		} else if token != c.token {
			select {
			case renewed <- token:
				c.token = token
			case <-ctx.Done():
			}
		}
	}
}
