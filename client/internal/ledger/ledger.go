// Package ledger is a watcher's side of the signal protocol, without the socket: the ids and the versions held, the
// frames that the server is owed, and the signals that the application is owed. docs/protocol.md has the rules.
package ledger

import (
	"maps"
	"slices"

	"github.com/roskva/roskva/internal/wire"
)

// None stands in place of a version that is not held.
const None = -1

// Ledger is for one goroutine at a time.
type Ledger struct {
	entries map[string]*entry
	token   string
	cursor  string

	// These are toward the server.
	digest   wire.Digest     // of the entries that are sent, and of dropped
	due      map[string]bool // entries to put into a register frame
	dropped  map[string]bool // ids that were sent and are no longer watched, to put into an unregister frame
	replace  bool            // the next register frame starts a resend
	awaited  []*batch        // this connection's register frames that have no answer yet, oldest first
	frameIDs int             // the most ids in a frame

	// These are toward the application.
	queue   []*entry // in the order of their signals
	telling *entry   // its signal has been taken, and is not yet handled
	writes  uint64   // counts the application's writes
}

// entry is one watched id.
type entry struct {
	id    string
	held  int64  // or None
	sent  bool   // the digest covers it
	batch *batch // the last register frame that named it, until that is answered

	owed     bool     // the application is yet to be told of held
	queued   bool     // it is in the queue
	writes   []uint64 // the application's writes of it that have no reply yet, oldest first
	waitsFor uint64   // the last write that had begun when the signal became owed
}

// batch is one register frame.
type batch struct{ entries []*entry }

// New returns a ledger with no ids.
func New() *Ledger {
	return &Ledger{entries: map[string]*entry{}, due: map[string]bool{}, dropped: map[string]bool{}, frameIDs: maxFrameIDs}
}

// Watch adds an id of which the application holds a version, or None. For an id that is watched already, None
// leaves the version that is held.
func (l *Ledger) Watch(id string, version int64) {
	e := l.entries[id]
	switch {
	case e == nil:
		l.entries[id] = &entry{id: id, held: version, sent: l.dropped[id]}
		delete(l.dropped, id)
		l.due[id] = true
	case version != None:
		l.hold(e, version)
	case e.held == None && !e.owed && l.confirmed(e):
		l.due[id] = true
	}
}

// hold notes that the application got a version by itself. The server is asked about it, since only the server can
// tell whether that version is behind, a moment ahead, or stranded by a failover.
func (l *Ledger) hold(e *entry, version int64) {
	if e.held != version {
		e.held, l.due[e.id] = version, true
	}
	e.owed = false
}

// Unwatch removes an id, with any signal that is owed for it.
func (l *Ledger) Unwatch(id string) {
	if e := l.entries[id]; e != nil {
		if l.forget(e); e.sent {
			l.dropped[id] = true
		}
	}
}

func (l *Ledger) forget(e *entry) {
	e.owed, e.batch = false, nil
	delete(l.entries, e.id)
	delete(l.due, e.id)
}

// IDs returns the watched ids, sorted.
func (l *Ledger) IDs() []string { return slices.Sorted(maps.Keys(l.entries)) }

func (l *Ledger) confirmed(e *entry) bool { return e.batch == nil && !l.due[e.id] }
