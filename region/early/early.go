// Package early tells a region's nodes of versions as soon as they have committed, so that a signal waits neither for the feed nor
// for Raft's disk. It may drop what it cannot send, since the feed brings every version too.
package early

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/region/state"
)

const (
	// Path is on a node's peer port. Its stream is of encoded state.Early, each after its length in four bytes.
	Path     = "/early"
	protocol = "roskva-early/1"

	// maxBytes bounds what waits for one node, and so one message.
	maxBytes = 4 << 20
	timeout  = 2 * time.Second
	redial   = 200 * time.Millisecond
)

// Config is what a relay needs.
type Config struct {
	State *state.State
	Peers *peer.Client
	// Others has the peer addresses of the cell's other nodes, and OtherCells those of the rest of the region.
	Others, OtherCells []string
	// Wake is called for each commit that another node tells of.
	Wake func()
	Log  *slog.Logger
}

// Relay is one node's end of the streams. Its methods are safe for concurrent use.
type Relay struct {
	cfg      Config
	outboxes []*outbox // those of Others, then those of OtherCells
}

// outbox is what waits to be written to one node.
type outbox struct {
	addr  string
	ready chan struct{} // holds a token while waiting may have something

	mu      sync.Mutex
	open    bool   // guarded by mu; nothing is kept for a node that has no stream
	waiting []byte // guarded by mu
}

// New returns a relay that reaches the other nodes once Run runs.
func New(cfg Config) *Relay {
	r := &Relay{cfg: cfg}
	for _, addr := range slices.Concat(cfg.Others, cfg.OtherCells) {
		r.outboxes = append(r.outboxes, &outbox{addr: addr, ready: make(chan struct{}, 1)})
	}
	return r
}

// Tell passes on the versions of one commit, and takes them over. It waits for no other node.
func (r *Relay) Tell(e state.Early) {
	var all []byte // What other cells have registered is not known here.
	if len(r.cfg.OtherCells) > 0 {
		all = e.Encode()
	}
	// With nothing registered, the message still wakes the leader's feed, for the observers.
	message := r.cfg.State.Foretell(e).Encode()
	for i, o := range r.outboxes {
		if i == len(r.cfg.Others) {
			message = all
		}
		o.add(message)
	}
}

func (o *outbox) add(message []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.open || len(o.waiting)+len(message) > maxBytes {
		return
	}
	o.waiting = append(binary.BigEndian.AppendUint32(o.waiting, uint32(len(message))), message...)
	duty.Nudge(o.ready)
}

// take empties the outbox, and says whether it is to keep what comes next.
func (o *outbox) take(open bool) (messages []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	messages, o.waiting, o.open = o.waiting, nil, open
	return messages
}

// Run keeps a stream to each other node until ctx ends.
func (r *Relay) Run(ctx context.Context) {
	var streams sync.WaitGroup
	defer streams.Wait()
	for _, o := range r.outboxes {
		streams.Go(func() {
			for ctx.Err() == nil {
				// Raft says that a node is gone, and louder.
				r.cfg.Log.DebugContext(ctx, "signals reach a node only through Raft", "peer", o.addr, "error", r.send(ctx, o))
				duty.Sleep(ctx, redial)
			}
		})
	}
}

func (r *Relay) send(ctx context.Context, o *outbox) error {
	opening, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := r.cfg.Peers.Upgrade(opening, o.addr, Path, protocol)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, ended := context.WithCancelCause(ctx)
	defer ended(nil)
	go func() {
		_, err := conn.Read(make([]byte, 1)) // The other node never speaks, so this shows that it has gone.
		ended(err)
	}()
	o.take(true)
	defer o.take(false)
	for err == nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-o.ready:
		}
		if err = conn.SetWriteDeadline(time.Now().Add(timeout)); err == nil {
			_, err = conn.Write(o.take(true))
		}
	}
	return err
}

// Mount serves the other nodes' streams.
func (r *Relay) Mount(mux *http.ServeMux) {
	mux.HandleFunc("POST "+Path, func(w http.ResponseWriter, req *http.Request) {
		conn := peer.Accept(w, req, protocol)
		if conn == nil {
			return
		}
		defer conn.Close()
		defer context.AfterFunc(req.Context(), func() { conn.Close() })()
		if err := r.receive(bufio.NewReader(conn)); !errors.Is(err, io.EOF) {
			r.cfg.Log.DebugContext(req.Context(), "a node's early versions have ended", "error", err)
		}
	})
}

func (r *Relay) receive(from io.Reader) error {
	for {
		var size uint32
		if err := binary.Read(from, binary.BigEndian, &size); err != nil {
			return err
		} else if size > maxBytes {
			return fmt.Errorf("a message has %d bytes; the limit is %d", size, maxBytes)
		}
		message := make([]byte, size)
		if _, err := io.ReadFull(from, message); err != nil {
			return err
		}
		e, err := state.DecodeEarly(message)
		if err != nil {
			return err
		}
		r.cfg.State.Foretell(e)
		r.cfg.Wake()
	}
}
