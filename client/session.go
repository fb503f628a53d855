package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

// ErrSessionEnded says that a session is over for good: it was ended, or its time to live ran out.
var ErrSessionEnded = errors.New("the session has ended")

// errSessionGone says that a session's state is not to be had, but that its seal may bring it back.
var errSessionGone = errors.New("the session is gone")

// Ticket is all that it takes to go on with a session in another process, or in the TypeScript library. Whoever has
// it, and a credential of the same user, has the session.
type Ticket struct {
	ID     string `json:"id"`
	Region string `json:"region"`
	Token  string `json:"token"`
	// Sealed is the last acknowledged state, encrypted. Without it the session ends with its region.
	Sealed    string    `json:"sealed"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Session is one user's work in flight. It stays with its region while that drains. If the region is lost, the next
// call restores it in another, from the last state that was acknowledged.
//
// It is safe for concurrent use: Read, Save and End take turns.
type Session struct {
	client *Client       // carries this session's token
	busy   chan struct{} // holds a value during Read, Save and End
	ended  chan struct{}

	mu       sync.Mutex // guards the rest
	ticket   Ticket     // its Token is "" once the session has ended
	watchers map[*Watcher]bool
}

// StartSession starts a session with a state, as encoding/json encodes it. It ends ttl after its last save. The ttl is
// rounded up to seconds, and zero leaves it to the server.
func (c *Client) StartSession(ctx context.Context, state any, ttl time.Duration) (*Session, error) {
	if ttl < 0 {
		return nil, errors.New("the time to live is negative; give a positive one, or zero for the server's default")
	}
	r, err := post("/v1/sessions", struct {
		State any   `json:"state"`
		TTL   int64 `json:"ttl_seconds,omitzero"`
	}{state, int64(ttl/time.Second + min(ttl%time.Second, 1))})
	if err != nil {
		return nil, fmt.Errorf("encode the session's state: %w", err)
	}
	s := c.newSession(Ticket{})
	if err := s.open(ctx, r); err != nil {
		return nil, err
	}
	return s, nil
}

// ImportSession goes on with a session from its last ticket. It makes no request. The Session that gave the ticket
// must not be used any more.
func (c *Client) ImportSession(ticket Ticket) (*Session, error) {
	if !usableToken(ticket.Token) {
		return nil, errors.New("the ticket's token is empty, or is not printable ASCII; give what Session.Export returned")
	}
	return c.newSession(ticket), nil
}

func usableToken(token string) bool {
	return token != "" && !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
}

func (c *Client) newSession(ticket Ticket) *Session {
	s := &Session{busy: make(chan struct{}, 1), ended: make(chan struct{}), ticket: ticket, watchers: map[*Watcher]bool{}}
	s.client = &Client{shared: c.shared, session: s}
	return s
}

// Client returns a client whose requests and watchers belong to the session, so that a draining region goes on
// serving them. It shares all else with the client that made the session, and works as that does once the session has ended.
func (s *Session) Client() *Client { return s.client }

// Export returns the latest ticket. Read, Save and End may each change it. Once the session has ended, it has no token or seal.
func (s *Session) Export() Ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ticket
}

// Done is closed once a call has ended the session, or has found that it has ended.
func (s *Session) Done() <-chan struct{} { return s.ended }

// Read decodes the state into what state points to.
func (s *Session) Read(ctx context.Context, state any) error {
	type stateBody struct {
		State json.RawMessage `json:"state"`
	}
	var found stateBody
	err := s.use(ctx, func() (err error) {
		found, err = decode[stateBody](s.client.do(ctx, request{method: http.MethodGet, path: "/v1/session"}))
		return err
	})
	if err != nil {
		return err
	}
	if err := json.Unmarshal(found.State, state); err != nil {
		return fmt.Errorf("decode the session's state: %w", err)
	}
	return nil
}

// Save replaces the state, and renews the time to live. After ErrOutcomeUnknown the session has this state or the one
// before, and it is safe to save again. ErrConflict says that the ticket was outdated, and that nothing was saved. The
// session then has the newest ticket: read, and save again.
func (s *Session) Save(ctx context.Context, state any) error {
	r, err := post("/v1/session", struct {
		State any `json:"state"`
	}{state})
	if err != nil {
		return fmt.Errorf("encode the session's state: %w", err)
	}
	r.method, r.writes = http.MethodPut, true
	return s.use(ctx, func() error {
		got, err := s.client.do(ctx, r)
		if errors.Is(err, ErrConflict) {
			return cmp.Or(s.restore(ctx), err) // A session that lives is left as it is.
		}
		return s.take(got, err)
	})
}

// End ends the session, so that no token or seal brings it back. It is no error that it has ended already.
func (s *Session) End(ctx context.Context) error {
	err := s.use(ctx, func() error {
		_, err := s.client.do(ctx, request{method: http.MethodDelete, path: "/v1/session", header: http.Header{}, writes: true})
		return cmp.Or(err, ErrSessionEnded)
	})
	if errors.Is(err, ErrSessionEnded) {
		return nil
	}
	return err
}

// use waits for its turn and runs try, and again after a restore for as long as the session is gone.
func (s *Session) use(ctx context.Context, try func() error) (err error) {
	select {
	case s.busy <- struct{}{}:
		defer func() { <-s.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.Export().Token == "" {
		return ErrSessionEnded
	}
	pauses := newBackOff(20*time.Millisecond, time.Second)
	var giveUp time.Time // It counts from the first restore, since a silent region may have used up RetryFor.
	for err = try(); errors.Is(err, errSessionGone); {
		if giveUp.IsZero() {
			giveUp = time.Now().Add(s.client.retryFor)
		} else if time.Now().After(giveUp) || !pause(ctx, pauses.NextBackOff()) {
			return errors.Join(ctx.Err(), err)
		}
		if err = s.restore(ctx); err == nil {
			err = try()
		}
	}
	if errors.Is(err, ErrSessionEnded) {
		last := s.Export()
		s.keep(Ticket{ID: last.ID, Region: last.Region})
		close(s.ended)
	}
	return err
}

func (s *Session) restore(ctx context.Context) error {
	ticket := s.Export()
	if ticket.Sealed == "" {
		return fmt.Errorf("%w: its state is lost, and its ticket has no seal", ErrSessionEnded)
	}
	r, err := post("/v1/sessions/restore", map[string]string{"sealed": ticket.Sealed})
	if err != nil {
		return err
	}
	r.first = s.client.nodes.PreferredFor(ticket.Region) // It has just answered, and the client's own may be silent.
	return s.open(ctx, r)
}

// open starts or restores the session. That is for a region that takes newcomers, so the request carries no token.
func (s *Session) open(ctx context.Context, r request) error {
	got, err := (&Client{shared: s.client.shared}).do(ctx, r)
	if err = s.take(got, err); err == nil {
		s.client.nodes.PreferFor(s.Export().Region, got.from)
	}
	return err
}

// take keeps the ticket of a reply.
func (s *Session) take(got reply, err error) error {
	ticket, err := decode[Ticket](got, err)
	if err != nil {
		return err
	}
	if !usableToken(ticket.Token) {
		return errors.New("the reply has no session token; check that the URL is a Roskva node's")
	}
	s.keep(ticket)
	return nil
}

func (s *Session) keep(ticket Ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ticket = ticket
	for w := range s.watchers {
		w.toSend.ring()
	}
}

// follow wakes a watcher on each new token, until stop is called.
func (s *Session) follow(w *Watcher) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[w] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, w)
	}
}

// belonging returns the token and the region of the client's session. Both are "" if it has none, or none any more.
func (c *Client) belonging() (token, region string) {
	if c.session == nil {
		return "", ""
	}
	if ticket := c.session.Export(); ticket.Token != "" {
		return ticket.Token, ticket.Region
	}
	return "", ""
}
