// Package dialog is the server's side of the protocol on one connection, without the socket: frames, times and the
// fate of proposals go in; frames and proposals come out. docs/protocol.md describes the protocol.
package dialog

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/admission"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/region/state"
)

const (
	// helloTimeout is how long a connection may wait with its first frame.
	helloTimeout = 10 * time.Second
	// commitTimeout outlasts an election many times over. After it, the client is better off on another node.
	commitTimeout = 30 * time.Second
)

// Config is what the dialogs of a node share.
type Config struct {
	State      *state.State
	Auth       auth.Authenticator
	Region     string
	Regions    func(client string) map[string]string
	Limits     config.Limits
	Heartbeat  time.Duration
	Grace      time.Duration // how long a client may be ahead of a current node before it is told "unknown"
	FrameBytes int           // a notify frame takes no more ids once it has about this size
	// Holds reports whether a session of that user's is open in this region. Nil means that none is.
	Holds func(session string, who auth.Identity) bool
	// Refusal returns why a new connection, with that session's token, is not let in. Nil lets all in.
	Refusal func(who auth.Identity, session string) *wire.Problem
	// OtherCell returns where a client is to go since its shard is another cell's, or "". Nil keeps all here.
	OtherCell func(client string) string
	// Door, if set, limits the connections of one account.
	Door *admission.Door
}

// Dialog is the protocol's state on one connection. It is for one goroutine.
type Dialog struct {
	cfg    *Config
	opened time.Time
	wake   func(crowd int)
	outbox []wire.Frame // answers to one frame, and news of the node; no frame is taken in until it is empty
	ended  bool

	session string // the token of the session that the connection belongs to, as the client gave it
	divert  string // see Divert

	// These are set by hello.
	identity auth.Identity
	token    string
	conn     uint64
	watch    *state.Watch
	seat     *admission.Pass
	stream   bool

	seq      uint64 // of the last Change
	proposal *proposal
	group    string // the Raft group that holds the client, once one does

	ledger    ledger
	toldStale bool
}

// New begins a dialog, on a node that is stale until SetStale says otherwise. It must be closed.
// wake is called, as by state.Watch, when the Raft state has news for Next.
func New(cfg *Config, now time.Time, wake func(crowd int)) *Dialog {
	return &Dialog{cfg: cfg, opened: now, wake: wake, ledger: ledger{grace: cfg.Grace, clock: freshClock{stale: true}}}
}

// Close releases what the dialog holds on this node. The client stays in the Raft state.
func (d *Dialog) Close() {
	if d.watch != nil {
		d.watch.Close()
	}
	if d.seat != nil {
		d.seat.Leave()
	}
}

// Token returns the client's token, or "" before hello.
func (d *Dialog) Token() string { return d.token }

// Ready reports whether Receive may be called. Frames are handled one at a time, so they are answered in order,
// and a client that sends without reading is held back by its own socket.
func (d *Dialog) Ready() bool { return !d.ended && d.proposal == nil && len(d.outbox) == 0 }

// Ended reports whether the last frame has been taken, so that the connection is to be closed.
func (d *Dialog) Ended() bool { return d.ended && len(d.outbox) == 0 }

// Deadline returns when time alone will give Next something to do, or the zero time.
func (d *Dialog) Deadline() time.Time {
	switch {
	case d.identity == nil:
		return d.opened.Add(helloTimeout)
	case d.proposal != nil:
		return earlier(d.identity.Expires(), d.proposal.since.Add(commitTimeout))
	}
	return earlier(d.identity.Expires(), d.ledger.deadline())
}

// SetStale says whether the node can show that it is current.
func (d *Dialog) SetStale(now time.Time, stale bool) { d.ledger.clock.set(now, stale) }

// Move sends the client elsewhere, and ends the dialog.
func (d *Dialog) Move(url string, after time.Duration) {
	d.end(wire.Frame{Type: wire.FrameMove, URL: url, AfterMS: new(after.Milliseconds())})
}

// HandOn is Move for a client that is not expected back, so its registrations are dropped first. It does nothing
// while a proposal is under way.
func (d *Dialog) HandOn(now time.Time, url string, after time.Duration) {
	switch {
	case d.ended || d.proposal != nil:
	case d.watch.Status().Count == 0:
		d.Move(url, after)
	default:
		d.propose(now, state.Change{Replace: true}, func(context.Context, time.Time) { d.Move(url, after) })
	}
}

// Fail tells the client of a problem, and ends the dialog.
func (d *Dialog) Fail(p *wire.Problem) { d.end(errorFrame(p)) }

// Next returns the next frame to send, if there is one now.
func (d *Dialog) Next(now time.Time) (wire.Frame, bool) {
	if !d.ended {
		if p := d.fault(now); p != nil {
			d.Fail(p)
		}
	}
	if len(d.outbox) > 0 {
		f := d.outbox[0]
		if d.outbox = d.outbox[1:]; len(d.outbox) == 0 {
			d.outbox = nil
		}
		return f, true
	}
	if d.ended || d.identity == nil {
		return wire.Frame{}, false
	}
	if stale := d.ledger.clock.stale; stale != d.toldStale {
		d.toldStale = stale
		return wire.Frame{Type: wire.FrameStale, Stale: &stale}, true
	}
	// Signals wait for a proposal, so none precedes its id's `registered`, or the check of a returning client.
	if d.proposal != nil {
		return wire.Frame{}, false
	}
	return d.notify(now)
}

// fault says why the dialog cannot go on, or returns nil.
func (d *Dialog) fault(now time.Time) *wire.Problem {
	if d.identity == nil {
		if now.Sub(d.opened) >= helloTimeout {
			return badFrame("no hello came within %s; send it as soon as the connection opens", helloTimeout)
		}
		return nil
	}
	if expires := d.identity.Expires(); !expires.IsZero() && !now.Before(expires) {
		return wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthorized,
			"the credential has expired; connect again with a fresh one")
	}
	if problem := d.identity.Withdrawn(); problem != nil {
		return problem
	}
	if d.proposal != nil && now.Sub(d.proposal.since) >= commitTimeout {
		return wire.Unavailablef("this node has not reached a Raft leader for %s; connect again", commitTimeout)
	}
	switch lost := d.watch.Status().Lost; {
	case errors.Is(lost, state.ErrTakenOver):
		return wire.Conflictf("%v; connect again without its token", lost)
	case lost != nil:
		return wire.Unavailablef("%v; connect again", lost)
	}
	return nil
}

func (d *Dialog) send(f wire.Frame) { d.outbox = append(d.outbox, f) }

func (d *Dialog) end(last wire.Frame) {
	if !d.ended {
		d.send(last)
		d.ended, d.proposal = true, nil
	}
}

func errorFrame(p *wire.Problem) wire.Frame {
	frame := wire.Frame{Type: wire.FrameError, Code: p.Code, Detail: p.Detail}
	// A client that is turned away is to wait as it would for Retry-After. One whose node fails is to try another at once.
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable && p.Code != wire.CodeUnavailable {
		frame.AfterMS = new(time.Second.Milliseconds())
	}
	return frame
}

func badFrame(format string, args ...any) *wire.Problem {
	return wire.Problemf(http.StatusBadRequest, wire.CodeBadFrame, format, args...)
}

// asProblem keeps a problem as it is. Any other error may hold what a client should not see, so only what failed is named.
func asProblem(err error, what string) *wire.Problem {
	if p, ok := errors.AsType[*wire.Problem](err); ok {
		return p
	}
	return wire.Unavailablef("%s cannot be checked now; try again", what)
}

// earlier returns the earlier of two times, where zero means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
