package pumptest

import (
	"context"
	"errors"
	"sync"

	"github.com/roskva/roskva/region/state"
)

// ErrNoLeader is what Propose returns while the log is down.
var ErrNoLeader = errors.New("no leader")

// Log is a Raft group whose members apply each entry at once.
type Log struct {
	mu      sync.Mutex // guards the rest
	members []*state.State
	entries int
	down    bool
	refused int
}

// NewLog returns a group of the given members.
func NewLog(members ...*state.State) *Log { return &Log{members: members} }

// Propose implements pump.Proposer. Its indexes have gaps, as Raft's do.
func (l *Log) Propose(_ context.Context, command []byte) (index uint64, result []byte, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		l.refused++
		return 0, nil, ErrNoLeader
	}
	l.entries++
	index = 2 * uint64(l.entries)
	for _, m := range l.members {
		if result, err = m.Apply(index, command); err != nil {
			return 0, nil, err
		}
	}
	return index, result, nil
}

// SetDown takes the leader away, or brings it back.
func (l *Log) SetDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
}

// Entries counts what has been committed.
func (l *Log) Entries() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries
}

// Refused counts the proposals that found the log down.
func (l *Log) Refused() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refused
}
