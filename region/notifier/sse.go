package notifier

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

// ServeSSE serves GET /v1/watch.
func (n *Notifier) ServeSSE(w http.ResponseWriter, r *http.Request) {
	// URL.Query would silently leave out an id that it cannot read, and its watcher would wait for ever.
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		wire.BadRequestf(
			"the query cannot be read (%v); percent-encode each id, and keep within limits.objects", err).Write(w)
		return
	}
	c := n.admit(w, r, true)
	if c == nil {
		return
	}
	lastID := strings.TrimSpace(r.Header.Get("Last-Event-ID"))
	problem := c.dialog.Attach(sessionOf(r))
	if problem == nil {
		problem = c.dialog.Stream(r.Context(), time.Now(), credentialOf(r), query["id"], lastID)
	}
	if problem != nil {
		c.close()
		problem.Write(w)
		return
	}

	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache, no-store, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	if r.Method == http.MethodHead {
		c.close()
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	s := &stream{w: w, control: http.NewResponseController(w), patience: n.patience(), cancel: cancel, released: make(chan struct{})}
	_ = s.control.SetReadDeadline(time.Time{}) // A server's ReadTimeout would end the stream.
	s.comment("watching")
	c.start(s)
	go c.drive()

	// However the stream ends, the client's remedy is to open it again.
	<-ctx.Done()
	s.unblock()
	c.abort()
	<-s.released
}

// stream writes server-sent events.
type stream struct {
	w        http.ResponseWriter
	control  *http.ResponseController
	patience time.Duration
	cancel   context.CancelFunc // has the handler end the stream
	released chan struct{}      // closed once w is no longer used
	buf      []byte             // not yet written; at most one turn's frames
	cursor   string             // of the last notify frame

	mu          sync.Mutex
	interrupted bool // guarded by mu, as are calls of SetWriteDeadline
}

func (s *stream) send(f wire.Frame) error {
	switch f.Type {
	case wire.FrameNotify:
		return s.notify(f)
	case wire.FrameStale:
		return s.event(wire.EventStale, "", map[string]any{"stale": *f.Stale})
	case wire.FrameMove:
		return s.event(wire.EventMove, "", map[string]any{"url": f.URL, "after_ms": *f.AfterMS})
	}
	s.comment(f.Code + ": " + f.Detail)
	return nil
}

// notify writes an event for each id. Only the last carries the new cursor, as the stream may break between any two.
func (s *stream) notify(f wire.Frame) error {
	left := len(f.Changed) + len(f.Unknown)
	event := func(name string, data any) error {
		if left--; left == 0 {
			s.cursor = f.Cursor
		}
		return s.event(name, s.cursor, data)
	}
	for _, id := range slices.Sorted(maps.Keys(f.Changed)) {
		if err := event(wire.EventChanged, wire.ObjectVersion{ID: id, Version: f.Changed[id]}); err != nil {
			return err
		}
	}
	for _, id := range f.Unknown {
		if err := event(wire.EventUnknown, map[string]string{"id": id}); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) event(name, id string, data any) error {
	text, err := json.Marshal(data)
	if err != nil {
		return fmt.Errorf("encode a %s event: %w", name, err)
	}
	if id != "" {
		s.buf = fmt.Appendf(s.buf, "id: %s\n", id)
	}
	s.buf = fmt.Appendf(s.buf, "event: %s\ndata: %s\n\n", name, text)
	return nil
}

func (s *stream) comment(text string) { s.buf = fmt.Appendf(s.buf, ": %s\n\n", text) }

func (s *stream) flush() error {
	if len(s.buf) == 0 {
		return nil
	}
	s.setDeadline(time.Now().Add(s.patience))
	defer s.setDeadline(time.Time{}) // Over HTTP/2 a deadline ends even an idle stream.
	_, err := s.w.Write(s.buf)
	if s.buf = nil; err != nil {
		return err
	}
	return s.control.Flush()
}

func (s *stream) setDeadline(t time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.interrupted {
		_ = s.control.SetWriteDeadline(t) // It fails only on a connection that has ended, and then so does the write.
	}
}

// unblock makes a blocked write fail soon.
func (s *stream) unblock() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interrupted = true
	_ = s.control.SetWriteDeadline(time.Now().Add(lastWrite))
}

func (s *stream) beat() error { s.comment("keep-alive"); return nil }
func (s *stream) end() error  { s.cancel(); return nil }
func (s *stream) interrupt()  { s.cancel() }
func (s *stream) release()    { close(s.released) }

// lastWrite is the time that a stream gets to end cleanly once the node stops.
const lastWrite = 250 * time.Millisecond
