package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/roskva/roskva/internal/wire"
)

const (
	// idsPerFrame keeps a register frame within the server's default limits, whatever the ids.
	idsPerFrame = 1000
	// staleGrace is how long a stale node has to become current before another URL is tried.
	staleGrace = time.Second
)

// connection is one WebSocket of a watch. It belongs to the goroutine that called Watch.
type connection struct {
	*watch
	socket    *websocket.Conn
	digest    wire.Digest
	heartbeat *time.Ticker
	heard     bool             // a frame has come since the last tick
	leave     <-chan time.Time // fires when the node has been stale for too long
}

// connect watches through one node, and returns why that ended.
func (w *watch) connect(ctx context.Context, base string) error {
	cfg := w.client.cfg
	dialCtx, cancelDial := context.WithTimeout(ctx, cfg.AttemptTimeout)
	defer cancelDial()
	socket, resp, err := websocket.Dial(dialCtx, base+"/v1/connect", &websocket.DialOptions{HTTPClient: cfg.HTTPClient}) //nolint:bodyclose // Dial closes it.
	if err != nil && resp != nil && resp.StatusCode >= 300 {
		err = refusal(base, resp)
		if moved, ok := errors.AsType[redirect](err); ok {
			return move{to: moved.to}
		}
	}
	if err != nil {
		return err
	}
	defer socket.CloseNow() //nolint:errcheck // The connection has failed or is abandoned.
	socket.SetReadLimit(maxReplyBytes)

	// Until the welcome names the heartbeat, the first tick is the time limit for it.
	c := &connection{watch: w, socket: socket, heartbeat: time.NewTicker(cfg.AttemptTimeout)}
	defer c.heartbeat.Stop()
	for id := range w.held {
		c.digest = c.digest.Toggle(id)
	}
	return c.run(ctx)
}

func (c *connection) run(ctx context.Context) error {
	var reader sync.WaitGroup
	defer reader.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	frames := make(chan wire.Frame)
	reader.Go(func() { cancel(c.read(ctx, frames)) })

	err := c.send(ctx, wire.Frame{Type: wire.FrameHello, Auth: c.client.cfg.Key, Client: c.token})
	c.token = "" // If it is why this connection fails, the next goes without it.
	for err == nil {
		select {
		case frame := <-frames:
			c.heard = true
			err = c.handle(ctx, frame)
		case <-c.heartbeat.C:
			if !c.heard {
				return errors.New("the node has gone silent")
			}
			c.heard = false
			err = c.send(ctx, wire.Frame{Type: wire.FramePing, Digest: c.digest.String()})
		case <-c.leave:
			return errors.New("the node is still stale")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return err
}

func (c *connection) read(ctx context.Context, frames chan<- wire.Frame) error {
	for {
		var frame wire.Frame
		if err := wsjson.Read(ctx, c.socket, &frame); err != nil {
			return err
		}
		select {
		case frames <- frame:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *connection) handle(ctx context.Context, frame wire.Frame) error {
	switch frame.Type {
	case wire.FrameWelcome:
		c.token = frame.Client
		if frame.HeartbeatMS > 0 {
			c.heartbeat.Reset(time.Duration(frame.HeartbeatMS) * time.Millisecond)
		}
		c.report(nil)
		return c.register(ctx)
	case wire.FrameResend:
		return c.register(ctx)
	case wire.FrameRegistered:
		if ids := slices.Sorted(maps.Keys(frame.Refused)); len(ids) > 0 {
			return frameProblem(frame.Refused[ids[0]], fmt.Sprintf("the node refuses to watch %q", ids[0]))
		}
	case wire.FrameNotify:
		c.notify(frame)
	case wire.FrameStale:
		c.setStale(frame.Stale != nil && *frame.Stale)
	case wire.FrameMove:
		moved := move{to: frame.URL}
		if frame.AfterMS != nil {
			moved.after = time.Duration(*frame.AfterMS) * time.Millisecond
		}
		return moved
	case wire.FrameError:
		return frameProblem(frame.Code, frame.Detail)
	}
	return nil
}

func (c *connection) register(ctx context.Context) error {
	replace := true
	for ids := range slices.Chunk(slices.Collect(maps.Keys(c.held)), idsPerFrame) {
		objects := make(map[string]*int64, len(ids))
		for _, id := range ids {
			objects[id] = c.held[id]
		}
		if err := c.send(ctx, wire.Frame{Type: wire.FrameRegister, Objects: objects, Replace: replace}); err != nil {
			return err
		}
		replace = false
	}
	return nil
}

func (c *connection) notify(frame wire.Frame) {
	for _, id := range slices.Sorted(maps.Keys(frame.Changed)) {
		// A lower version counts too: a failover or a restored backup can take one back.
		version := frame.Changed[id]
		if held, watched := c.held[id]; watched && (held == nil || *held != version) {
			c.held[id] = &version
			c.fn(Signal{ID: id, Version: version})
		}
	}
	for _, id := range frame.Unknown {
		if _, watched := c.held[id]; watched {
			c.held[id] = nil
			c.fn(Signal{ID: id, Unknown: true})
		}
	}
}

func (c *connection) setStale(stale bool) {
	if !stale {
		c.leave = nil
		c.report(nil)
		return
	}
	if len(c.client.cfg.URLs) > 1 && c.leave == nil {
		c.leave = time.After(staleGrace)
	}
	c.report(errors.New("the node cannot show that it is current"))
}

func (c *connection) send(ctx context.Context, frame wire.Frame) error {
	ctx, cancel := context.WithTimeout(ctx, c.client.cfg.AttemptTimeout)
	defer cancel()
	return wsjson.Write(ctx, c.socket, frame)
}
