package cookie

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/internal/wire"
)

// site is a browser, an application, and a node that has lost every session but for its seal.
type site struct {
	*testing.T
	wrap func(http.Handler) http.Handler
	jar  *cookiejar.Jar
}

var home = &url.URL{Scheme: "https", Host: "app.test", Path: "/"}

func node(w http.ResponseWriter, r *http.Request) {
	var body struct {
		State  json.RawMessage
		Sealed []byte
	}
	_ = json.NewDecoder(r.Body).Decode(&body) // Some requests have none.
	token := r.Header.Get(wire.HeaderSession)
	restored, isRestored := strings.CutPrefix(token, "restored:")
	ticket := client.Ticket{ID: "s", Region: "east", ExpiresAt: time.Now().Add(time.Hour)}
	switch {
	case token == "forged":
		wire.Problemf(http.StatusForbidden, wire.CodeForbidden, "no").Write(w)
	case r.Method == http.MethodDelete:
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodGet && isRestored:
		wire.WriteJSON(w, http.StatusOK, map[string]string{"state": restored})
	case r.Method == http.MethodGet:
		wire.Problemf(http.StatusGone, wire.CodeSessionGone, "no").Write(w)
	case body.Sealed != nil:
		ticket.Token, ticket.Sealed = "restored:"+summary(string(body.Sealed)), base64.StdEncoding.EncodeToString(body.Sealed)
		wire.WriteJSON(w, http.StatusCreated, ticket)
	default:
		ticket.Token, ticket.Sealed = summary(string(body.State)), base64.StdEncoding.EncodeToString(body.State)
		wire.WriteJSON(w, http.StatusOK, ticket)
	}
}

func summary(state string) string { return wire.Digest(0).Toggle(state).String() }

func newSite(t *testing.T, o Options) *site {
	server := httptest.NewServer(http.HandlerFunc(node))
	t.Cleanup(server.Close)
	s := &site{T: t}
	c, err := client.New(client.Config{URLs: []string{server.URL}, Key: "key"})
	s.is(err, nil)
	s.wrap, err = Middleware(c, o)
	s.is(err, nil)
	s.jar, err = cookiejar.New(nil)
	s.is(err, nil)
	return s
}

func (s *site) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got %v, want %v", err, want)
	}
}

// visit makes one request, and returns the cookies that its reply sets.
func (s *site) visit(handler func(http.ResponseWriter, *Session)) []*http.Cookie {
	r, w := httptest.NewRequest(http.MethodGet, home.String(), nil), httptest.NewRecorder()
	for _, c := range s.jar.Cookies(home) {
		r.AddCookie(c)
	}
	s.wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler(w, From(r.Context())) })).ServeHTTP(w, r)
	resp := w.Result()
	defer resp.Body.Close()
	s.jar.SetCookies(home, resp.Cookies())
	return resp.Cookies()
}

func (s *site) start(state string) []*http.Cookie {
	return s.visit(func(_ http.ResponseWriter, session *Session) { s.is(session.Start(s.Context(), state), nil) })
}

func (s *site) read(want error) (state string, set []*http.Cookie) {
	set = s.visit(func(_ http.ResponseWriter, session *Session) { s.is(session.Read(s.Context(), &state), want) })
	return state, set
}

func TestTheLargestStateComesBackFromItsCookies(t *testing.T) {
	for _, most := range []int{DefaultMaxState, MaxMaxState} {
		s, state := newSite(t, Options{MaxState: most}), strings.Repeat("x", most-2)
		set := s.start(state)
		for _, c := range set {
			if len(c.String()) > 4096 || !c.HttpOnly || !c.Secure || c.SameSite != http.SameSiteLaxMode || c.MaxAge < 3600 {
				t.Errorf("%s has %d bytes, and ends with %s", c.Name, len(c.String()), c.String()[len(c.Value):])
			}
		}
		if most == DefaultMaxState && len(set) != 2 {
			t.Errorf("the default takes %d cookies", len(set))
		}
		if got, set := s.read(nil); got != summary(`"`+state+`"`) || len(set) == 0 {
			t.Errorf("the restore gave another state, or set no cookie")
		}
		if _, set := s.read(nil); len(set) > 0 {
			t.Errorf("a plain read set %d cookies", len(set))
		}
		s.visit(func(_ http.ResponseWriter, session *Session) {
			s.is(session.Save(t.Context(), state+"x"), ErrTooLarge)
			s.is(session.Save(t.Context(), "small"), nil)
		})
		if n := len(s.jar.Cookies(home)); n != 1 {
			t.Errorf("a small state leaves %d cookies", n)
		}
		s.visit(func(_ http.ResponseWriter, session *Session) {
			s.is(session.End(t.Context()), nil)
			s.is(session.Save(t.Context(), "again"), ErrNoSession)
		})
		if n := len(s.jar.Cookies(home)); n != 0 {
			t.Errorf("the end leaves %d cookies", n)
		}
	}
}

func TestTheCookiesGoOutWithTheHeaderAndALaterSaveIsRefused(t *testing.T) {
	for name, begin := range map[string]func(http.ResponseWriter){
		"status": func(w http.ResponseWriter) { w.WriteHeader(http.StatusSeeOther) },
		"body":   func(w http.ResponseWriter) { _, _ = w.Write(nil) },
		"flush":  func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
	} {
		s := newSite(t, Options{})
		set := s.visit(func(w http.ResponseWriter, session *Session) {
			s.is(session.Start(t.Context(), 1), nil)
			begin(w)
			s.is(session.Save(t.Context(), 2), ErrHeaderSent)
		})
		if len(set) != 1 {
			t.Errorf("%s: %d cookies were set", name, len(set))
		}
	}
}

func TestABadCookieIsNoSessionAndIsDeleted(t *testing.T) {
	for _, value := range []string{"x", "s|east|%zz|0|", "s|east|a%0Ab|0|", "s|east|forged|0|", "s|east|sealless|99|cut", "s|east|sealless|-1|"} {
		s := newSite(t, Options{})
		s.jar.SetCookies(home, []*http.Cookie{{Name: "roskva_session", Value: value}})
		if s.read(ErrNoSession); len(s.jar.Cookies(home)) > 0 {
			t.Errorf("%q is kept", value)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, o := range []Options{
		{Name: "a b"}, {Name: strings.Repeat("a", 65)}, {Domain: "a b"}, {MaxState: MaxMaxState + 1}, {TTL: -1}, {Insecure: true, SameSite: http.SameSiteNoneMode},
	} {
		if _, err := Middleware(nil, o); err == nil {
			t.Errorf("%+v is accepted", o)
		}
	}
}
