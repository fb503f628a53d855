// Package credential keeps a client's API key or token, and knows when to ask the application for another.
package credential

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	// shortestUse keeps an application that returns the same token again from being asked in a tight loop.
	shortestUse = 250 * time.Millisecond
	// longestLife keeps a far-off exp from overflowing a duration.
	longestLife = 365 * 24 * time.Hour
)

// Source is safe for concurrent use.
type Source struct {
	ask    func(context.Context) (string, error) // nil for a fixed key
	asking chan struct{}                         // holds a value while ask runs

	mu      sync.Mutex // guards the rest
	current string
	// These are zero for a credential with no known end. They are on the wall clock, which runs while a laptop sleeps.
	renewAt, expires time.Time
}

// New returns a source of either a fixed key, or the tokens that ask gives.
func New(key string, ask func(context.Context) (string, error)) (*Source, error) {
	key = strings.TrimSpace(key)
	switch {
	case ask != nil && key != "":
		return nil, errors.New("both Key and Token are set; give one")
	case ask == nil && !usable(key):
		return nil, errors.New("the key is empty, or is not printable ASCII; give an API key")
	}
	return &Source{ask: ask, asking: make(chan struct{}, 1), current: key}, nil
}

func usable(credential string) bool {
	return credential != "" && !strings.ContainsFunc(credential, func(r rune) bool { return r < ' ' || r > '~' })
}

// Get returns the credential, and first asks for a new one if that is due. Callers share one question. While the
// old token lasts, only the caller that asks waits for the answer, and a failure is not an error.
func (s *Source) Get(ctx context.Context) (string, error) {
	current, due := s.peek()
	if !due {
		return current, nil
	}
	if current != "" && len(s.asking) > 0 {
		return current, nil
	}
	select {
	case s.asking <- struct{}{}:
		defer func() { <-s.asking }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if current, due = s.peek(); !due {
		return current, nil
	}
	fresh, err := s.ask(ctx)
	if fresh = strings.TrimSpace(fresh); err == nil && !usable(fresh) {
		err = errors.New("it is empty, or is not printable ASCII")
	}
	if err == nil {
		s.keep(fresh)
		return fresh, nil
	}
	if current, _ = s.peek(); current != "" {
		s.keep(current)
		return current, nil
	}
	return "", fmt.Errorf("get a token from Config.Token: %w", err)
}

// peek returns the credential unless it has expired, and whether to ask for another.
func (s *Source) peek() (current string, due bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if !s.expires.IsZero() && !now.Before(s.expires) {
		return "", true
	}
	return s.current, s.current == "" || (!s.renewAt.IsZero() && !now.Before(s.renewAt))
}

// keep stores a token, to be renewed when a quarter of its remaining life is left. If this machine's clock says that
// it has expired already, the clock may be wrong, so the server is left to judge.
func (s *Source) keep(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current, s.renewAt, s.expires = token, time.Time{}, time.Time{}
	now := time.Now().Round(0)
	if life := min(expiry(token).Sub(now), longestLife); life > 0 {
		s.renewAt, s.expires = now.Add(max(life/4*3, shortestUse)), now.Add(life)
	}
}

// expiry returns a JWT's exp, or the zero time. It is only a hint, so the signature does not matter.
func expiry(token string) time.Time {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	var claims struct {
		Exp float64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return time.Time{}
	}
	return time.Unix(int64(claims.Exp), 0)
}

// RenewIn returns how soon Get will ask for another token, but no more than limit.
func (s *Source) RenewIn(limit time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.renewAt.IsZero() {
		return limit
	}
	return min(max(time.Until(s.renewAt), shortestUse), limit)
}

// Refused notes that a server did not accept a credential, and reports whether there may be another.
func (s *Source) Refused(credential string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ask != nil && s.current == credential {
		s.current, s.renewAt, s.expires = "", time.Time{}, time.Time{}
	}
	return s.ask != nil
}
