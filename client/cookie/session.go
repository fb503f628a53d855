package cookie

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"unicode/utf8"

	"github.com/roskva/roskva/client"
)

// Errors to test for with errors.Is.
var (
	// ErrNoSession says that the browser has no session: it never had one, that has ended, or the cookie is not valid.
	ErrNoSession = errors.New("there is no session")
	// ErrTooLarge says that a state does not fit into the cookies.
	ErrTooLarge = errors.New("the state is too large for the session's cookies")
	// ErrHeaderSent says that a save came too late for its cookies to reach the browser, and so was not made.
	ErrHeaderSent = errors.New("the reply's header has gone out; save the session before writing the reply")
)

// Session is the session of one request, which the browser may or may not have. It is safe for concurrent use.
type Session struct {
	client  *client.Client
	options Options
	came    client.Ticket // what the request's cookies hold
	chunks  int           // how many they are

	mu      sync.Mutex      // guards the rest, and is held through each call, so that the header waits for a save
	current *client.Session // nil if there is none
	used    bool
	sent    bool
}

func newSession(c *client.Client, o Options, r *http.Request) *Session {
	chunks := o.read(r)
	s := &Session{client: c, options: o, came: join(chunks), chunks: len(chunks)}
	s.current, _ = c.ImportSession(s.came) // A cookie that makes no sense is as none.
	return s
}

// Read decodes the state into what state points to, or returns ErrNoSession.
func (s *Session) Read(ctx context.Context, state any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.use(func() error { return s.current.Read(ctx, state) })
}

// Start starts a session, after ending the one that the browser had. Call it also when a user logs in, so that no
// cookie from before counts for that user.
func (s *Session) Start(ctx context.Context, state any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	encoded, err := s.admit(state)
	if err != nil {
		return err
	}
	if err := s.end(ctx); err != nil {
		return err
	}
	if s.current, err = s.client.StartSession(ctx, encoded, s.options.TTL); err != nil {
		return err
	}
	return s.fits()
}

// Save replaces the state and renews the time to live, or returns ErrNoSession. It never starts a session, so work that
// was ended meanwhile stays so.
func (s *Session) Save(ctx context.Context, state any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	encoded, err := s.admit(state)
	if err == nil {
		err = s.use(func() error { return s.current.Save(ctx, encoded) })
	}
	if err != nil {
		return err
	}
	return s.fits()
}

// End ends the session, if there is one, and deletes the cookies.
func (s *Session) End(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.end(ctx)
}

// Client returns a client for the request's objects. While there is a session, it is that of [client.Session.Client].
func (s *Session) Client() *client.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return s.client
	}
	return s.current.Client()
}

// Region names the session's region, or is "". Until a call has succeeded, it is only the cookie's word.
func (s *Session) Region() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ticket().Region
}

func (s *Session) end(ctx context.Context) error {
	err := s.use(func() error { return s.current.End(ctx) })
	if err != nil && !errors.Is(err, ErrNoSession) {
		return err
	}
	s.current = nil
	return nil
}

// use runs call if there is a session, and forgets one that proves to be over, or never to have been.
func (s *Session) use(call func() error) error {
	if s.used = true; s.current == nil {
		return ErrNoSession
	}
	err := call()
	problem, refused := errors.AsType[*client.Problem](err)
	if errors.Is(err, client.ErrSessionEnded) || (refused && (problem.Status == http.StatusBadRequest || problem.Status == http.StatusForbidden)) {
		s.current = nil
		return fmt.Errorf("%w: %w", ErrNoSession, err)
	}
	return err
}

// admit encodes a state, unless the browser could not be given its ticket.
func (s *Session) admit(state any) (json.RawMessage, error) {
	encoded, err := json.Marshal(state)
	switch {
	case s.sent:
		return nil, ErrHeaderSent
	case err != nil:
		return nil, fmt.Errorf("encode the session's state: %w", err)
	case !utf8.Valid(encoded): // The server's refusal would look like that of a bad cookie.
		return nil, errors.New("encode the session's state: it is not UTF-8")
	case len(encoded) > s.options.MaxState:
		return nil, fmt.Errorf("%w: it has %d bytes, and MaxState is %d; keep the bulk in an object, or raise MaxState", ErrTooLarge, len(encoded), s.options.MaxState)
	}
	return encoded, nil
}

// fits tests what admit has foreseen.
func (s *Session) fits() error {
	if n := len(split(s.ticket())); n > s.options.maxChunks() {
		return fmt.Errorf("%w: it is saved, but its token and seal take %d cookies, and MaxState allows %d; raise MaxState", ErrTooLarge, n, s.options.maxChunks())
	}
	return nil
}

func (s *Session) ticket() client.Ticket {
	if s.current == nil {
		return client.Ticket{}
	}
	return s.current.Export()
}

// finish adds to the header what the browser must learn. A request that changed nothing sets no cookie, or it could
// undo what another one has saved meanwhile.
func (s *Session) finish(header http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sent {
		return
	}
	if s.sent = true; !s.used {
		return
	}
	header.Add("Vary", "Cookie")
	ticket := s.ticket()
	if ticket.Token == s.came.Token && (ticket.Token != "" || s.chunks == 0) {
		return
	}
	if s.fits() != nil {
		ticket.Sealed = "" // The token alone keeps the session for as long as its region lives.
	}
	header.Add("Cache-Control", "private")
	s.options.write(header, ticket, s.chunks)
}
