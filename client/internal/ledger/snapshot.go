package ledger

import (
	"maps"
	"slices"
)

// Snapshot is what outlives a process. It is part of the stored format.
type Snapshot struct {
	Client  string            `json:"client,omitzero"`
	Cursor  string            `json:"cursor,omitzero"`
	Objects map[string]*int64 `json:"objects"`
	// Unconfirmed ids are registered again. The digest covers them, but not those that are Unsent too.
	Unconfirmed []string `json:"unconfirmed,omitzero"`
	Unsent      []string `json:"unsent,omitzero"`
	// Dropped ids are no longer watched, which the server is yet to be told.
	Dropped []string `json:"dropped,omitzero"`
}

// Snapshot returns the state as the application knows it.
func (l *Ledger) Snapshot() Snapshot {
	s := Snapshot{Client: l.token, Cursor: l.cursor, Objects: make(map[string]*int64, len(l.entries)), Dropped: slices.Collect(maps.Keys(l.dropped))}
	for id, e := range l.entries {
		untold := e.owed || e == l.telling
		if s.Objects[id] = nullable(e.held); untold {
			s.Objects[id] = nil
		}
		if untold || !l.confirmed(e) {
			s.Unconfirmed = append(s.Unconfirmed, id)
		}
		if !e.sent {
			s.Unsent = append(s.Unsent, id)
		}
	}
	return s
}

// Restore returns the ledger that a snapshot describes.
func Restore(s Snapshot) *Ledger {
	l := New()
	l.token, l.cursor = s.Client, s.Cursor
	for id, version := range s.Objects {
		e := &entry{id: id, held: None, sent: true}
		if l.entries[id] = e; version != nil {
			e.held = *version
		}
	}
	for _, id := range slices.Concat(s.Unconfirmed, s.Unsent) {
		if l.entries[id] != nil {
			l.due[id] = true
		}
	}
	for _, id := range s.Unsent {
		if e := l.entries[id]; e != nil {
			e.sent = false
		}
	}
	for id, e := range l.entries {
		if e.sent {
			l.digest = l.digest.Toggle(id)
		}
	}
	for _, id := range s.Dropped {
		if l.entries[id] == nil && !l.dropped[id] {
			l.dropped[id], l.digest = true, l.digest.Toggle(id)
		}
	}
	return l
}
