package raftgroup

import (
	"context"
	"sync"
)

// signal wakes all who wait for something to change. Its zero value is ready.
type signal struct {
	mu   sync.Mutex
	wake chan struct{} // guarded by mu; nil while nobody waits
}

// next returns a channel that the next notify closes. Take it before looking at what may change.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake == nil {
		s.wake = make(chan struct{})
	}
	return s.wake
}

func (s *signal) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake != nil {
		close(s.wake)
		s.wake = nil
	}
}

// until waits for cond to hold, trying it after each notify.
func (s *signal) until(ctx context.Context, cond func() bool) error {
	for {
		wake := s.next()
		if cond() {
			return nil
		}
		select {
		case <-wake:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
