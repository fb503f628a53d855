package ledger

import (
	"errors"
	"maps"
	"slices"

	"github.com/roskva/roskva/internal/wire"
)

// These keep a frame well within the server's default limits, however JSON escapes the ids.
const (
	maxFrameIDs   = 1000
	bytesPerIDMax = 256 // on average over a full frame
)

// Hello begins a connection, and returns its first frame without the credential.
func (l *Ledger) Hello() wire.Frame {
	for _, unanswered := range l.awaited {
		for _, e := range unanswered.entries {
			if e.batch != nil {
				e.batch, l.due[e.id] = nil, true
			}
		}
	}
	l.awaited, l.replace = nil, false
	if l.token == "" {
		l.startOver()
		return wire.Frame{Type: wire.FrameHello}
	}
	return wire.Frame{Type: wire.FrameHello, Client: l.token, Cursor: l.cursor, Digest: l.digest.String()}
}

// startOver takes the server to hold no id.
func (l *Ledger) startOver() {
	l.digest = 0
	clear(l.dropped)
	for id, e := range l.entries {
		e.sent, l.due[id] = false, true
	}
}

// Next returns the next frame that the server is owed, if there is one.
func (l *Ledger) Next() (wire.Frame, bool) {
	if len(l.dropped) > 0 {
		ids := l.take(l.dropped)
		for _, id := range ids {
			l.digest = l.digest.Toggle(id)
		}
		return wire.Frame{Type: wire.FrameUnregister, IDs: ids}, true
	}
	if len(l.due) == 0 && !l.replace {
		return wire.Frame{}, false
	}
	frame, sent := wire.Frame{Type: wire.FrameRegister, Objects: map[string]*int64{}, Replace: l.replace}, &batch{}
	for _, id := range l.take(l.due) {
		e := l.entries[id]
		if !e.sent {
			l.digest = l.digest.Toggle(id)
		}
		e.sent, e.batch, sent.entries = true, sent, append(sent.entries, e)
		frame.Objects[id] = nullable(e.held)
	}
	l.replace, l.awaited = false, append(l.awaited, sent)
	return frame, true
}

// take removes one frame's worth of ids from a set.
func (l *Ledger) take(set map[string]bool) (ids []string) {
	room := l.frameIDs * bytesPerIDMax
	for id := range set {
		if len(ids) == l.frameIDs || room <= 0 {
			break
		}
		ids, room = append(ids, id), room-len(id)
		delete(set, id)
	}
	return ids
}

func nullable(version int64) *int64 {
	if version == None {
		return nil
	}
	return &version
}

// Ping returns a heartbeat. Send it only when Next has nothing, so that it falls into no resend.
func (l *Ledger) Ping() wire.Frame {
	return wire.Frame{Type: wire.FramePing, Digest: l.digest.String()}
}

// Welcome takes the token that the server gave.
func (l *Ledger) Welcome(token string) {
	if token != l.token {
		l.token, l.cursor = token, ""
	}
}

// DropToken makes the next connection a new client's.
func (l *Ledger) DropToken() { l.Welcome("") }

// Resend makes Next register every id anew.
func (l *Ledger) Resend() {
	l.startOver()
	l.replace = true
}

// Shrink halves the frames, for a server whose limits are below the defaults.
func (l *Ledger) Shrink() { l.frameIDs = max(l.frameIDs/2, 1) }

// Registered takes the answer to the oldest register frame, and returns the ids that are dropped for being refused.
func (l *Ledger) Registered(refused map[string]string) (dropped []string, err error) {
	if len(l.awaited) == 0 {
		return nil, errors.New("the node answered a register frame that was never sent")
	}
	answered := l.awaited[0]
	l.awaited[0], l.awaited = nil, l.awaited[1:]
	for _, e := range answered.entries {
		if e.batch != answered {
			continue // A later frame decides.
		}
		e.batch = nil
		if _, is := refused[e.id]; is && l.confirmed(e) {
			l.forget(e)
			l.digest, dropped = l.digest.Toggle(e.id), append(dropped, e.id)
		}
	}
	slices.Sort(dropped)
	return dropped, nil
}

// Notify takes a notify frame. Its cursor can be kept at once, since a snapshot has every id whose signal is still
// owed as one to ask about again.
func (l *Ledger) Notify(frame wire.Frame) {
	for _, id := range slices.Sorted(maps.Keys(frame.Changed)) {
		// A lower version counts too: a failover or a restored backup can take one back.
		if e := l.entries[id]; e != nil && l.confirmed(e) && e.held != frame.Changed[id] {
			l.owe(e, frame.Changed[id])
		}
	}
	for _, id := range frame.Unknown {
		if e := l.entries[id]; e != nil && l.confirmed(e) {
			l.owe(e, None)
		}
	}
	if frame.Cursor != "" {
		l.cursor = frame.Cursor
	}
}
