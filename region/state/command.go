package state

import (
	"fmt"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

// Command is one of Found, Advance, Change, Touch, Forget, Lease and Expire. Each is safe to apply late or twice, so a proposal
// whose outcome is unknown may be repeated or given up.
type Command interface {
	encode(e *encoder)
	// apply runs with s.mu held and s.index set, and reports whether the command's conditions held.
	apply(s *State) bool
}

// The kinds of commands, as they are stored.
const (
	kindFound = iota + 1
	kindAdvance
	kindChange
	kindTouch
	kindForget
	kindLease
	kindExpire
)

// Version is an id with a version.
type Version = wire.ObjectVersion

// Entry gathers commands into one Raft entry. The zero value is empty.
type Entry struct{ enc encoder }

// Add appends a command.
func (e *Entry) Add(c Command) {
	if len(e.enc.buf) == 0 {
		e.enc.uint(format)
	}
	c.encode(&e.enc)
}

// Bytes returns what is to be proposed.
func (e *Entry) Bytes() []byte { return e.enc.buf }

// Encode returns an entry of one command.
func Encode(c Command) []byte {
	var e Entry
	e.Add(c)
	return e.Bytes()
}

// Accepted reports whether a result of Apply says that the conditions of all the entry's commands held.
func Accepted(result []byte) bool { return len(result) == 1 && result[0] == 1 }

// Apply applies a committed entry. It fails, and changes nothing, only if the entry's format is not understood.
// It never waits for a client.
func (s *State) Apply(index uint64, entry []byte) ([]byte, error) {
	commands, err := decodeEntry(entry)
	if err != nil {
		return nil, fmt.Errorf("read the cell's Raft entry %d: %w", index, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index = index
	result := []byte{1}
	for _, c := range commands {
		if !c.apply(s) {
			result[0] = 0
		}
	}
	return result, nil
}

func decodeEntry(entry []byte) ([]Command, error) {
	var commands []Command
	d := newDecoder(entry, format)
	for len(d.buf) > 0 {
		switch kind := d.uint(); kind {
		case kindFound:
			commands = append(commands, Found{Group: d.string()})
		case kindAdvance:
			commands = append(commands, decodeAdvance(d))
		case kindChange:
			commands = append(commands, decodeChange(d))
		case kindTouch:
			commands = append(commands, decodeTouch(d))
		case kindForget:
			commands = append(commands, decodeForget(d))
		case kindLease:
			commands = append(commands, decodeLease(d))
		case kindExpire:
			commands = append(commands, Expire{Before: time.UnixMilli(d.int())})
		default:
			d.fail(fmt.Errorf("it has a command of kind %d, which this version of Roskva lacks; upgrade this node", kind))
		}
	}
	return commands, d.end()
}

// Found gives the group its identity, unless it has one. Indexes of different groups are never compared.
type Found struct{ Group string }

func (f Found) encode(e *encoder) {
	e.uint(kindFound)
	e.string(f.Group)
}

func (f Found) apply(s *State) bool {
	if s.group != "" {
		return false
	}
	s.group = f.Group
	return true
}
