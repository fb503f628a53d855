package ledger

import "slices"

// owe notes a signal. It merges with one that is owed already, so a slow application costs bounded memory.
func (l *Ledger) owe(e *entry, version int64) {
	if !e.owed {
		// Later writes do not hold it back, or a busy writer would never be told.
		e.waitsFor = l.writes
	}
	e.held, e.owed = version, true
	l.enqueue(e)
}

func (l *Ledger) enqueue(e *entry) {
	if e.owed && !e.queued {
		e.queued, l.queue = true, append(l.queue, e)
	}
}

// Signal takes the next signal for the application: an id and its version, or None. Call Handled after each.
func (l *Ledger) Signal() (id string, version int64, ok bool) {
	for len(l.queue) > 0 {
		e := l.queue[0]
		l.queue[0], l.queue, e.queued = nil, l.queue[1:], false
		// A signal can overtake the reply to the write that caused it, and only the reply shows whose it is.
		if mayBeOwn := len(e.writes) > 0 && e.writes[0] <= e.waitsFor; e.owed && !mayBeOwn {
			e.owed, l.telling = false, e
			return e.id, e.held, true
		}
	}
	return "", 0, false
}

// Handled notes that the application is done with the last signal.
func (l *Ledger) Handled() { l.telling = nil }

// Write notes that the application begins to write ids. Their signals are held back until done is called with the
// versions that the write made, or with none if it failed.
func (l *Ledger) Write(ids []string) (done func(versions map[string]int64)) {
	l.writes++
	write := l.writes
	var written []*entry
	for _, id := range ids {
		if e := l.entries[id]; e != nil {
			e.writes, written = append(e.writes, write), append(written, e)
		}
	}
	return func(versions map[string]int64) {
		for _, e := range written {
			e.writes = slices.DeleteFunc(e.writes, func(w uint64) bool { return w == write })
			if version, ok := versions[e.id]; ok && version >= e.held && l.entries[e.id] == e {
				l.hold(e, version)
			}
			l.enqueue(e)
		}
	}
}
