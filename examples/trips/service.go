package main

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"regexp"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/client/cookie"
	"github.com/roskva/roskva/client/js/bundle"
)

//go:embed page
var page embed.FS

type config struct {
	regions, urls     []string
	apiKey, jwtSecret string
}

// newService returns the application. It keeps nothing in memory, and has no code for failovers. It has no login, so it
// is for loopback only.
func newService(cfg config) (http.Handler, error) {
	roskva, err := client.New(client.Config{URLs: cfg.urls, Key: cfg.apiKey, RetryFor: 30 * time.Second})
	if err != nil {
		return nil, err
	}
	sessions, err := cookie.Middleware(roskva, cookie.Options{Name: "trip", TTL: 5 * time.Minute, Insecure: true})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /trip", sessions(answer(book)))
	mux.Handle("GET /trip", sessions(answer(current)))
	mux.Handle("POST /trip/drive", sessions(change((*trip).drive))) // The page calls it, in place of a driver's phone.
	mux.Handle("DELETE /trip", sessions(change((*trip).cancel)))
	mux.Handle("POST /token", answer(cfg.token))
	mux.Handle("GET /town", answer(cfg.town))
	mux.Handle("GET /roskva.js", bundle.Handler())
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; connect-src *")
		http.ServeFileFS(w, r, page, path.Join("page", r.URL.Path))
	})
	return http.NewCrossOriginProtection().Handler(mux), nil
}

func book(r *http.Request) (any, error) {
	t, err := newTrip(r.FormValue("from"), r.FormValue("to"))
	if err != nil {
		return nil, badRequest{err}
	}
	session := cookie.From(r.Context())
	if err := session.Start(r.Context(), t); err != nil {
		return nil, err
	}
	t.heldBy(session.Region())
	return t, record(r.Context(), session, t)
}

func current(r *http.Request) (any, error) {
	var t trip
	err := cookie.From(r.Context()).Read(r.Context(), &t)
	return t, err
}

func change(step func(*trip)) answer {
	return func(r *http.Request) (any, error) {
		var t trip
		session := cookie.From(r.Context())
		if err := session.Read(r.Context(), &t); err != nil {
			return nil, err
		}
		if t.heldBy(session.Region()); !t.over() {
			step(&t)
		}
		return t, record(r.Context(), session, t)
	}
}

// record saves the trip, and shows it to its followers. The session ends last, so that if a step fails, the next
// request makes up for it.
func record(ctx context.Context, session *cookie.Session, t trip) error {
	value, err := json.Marshal(t)
	if err != nil {
		return err
	}
	if err := session.Save(ctx, t); err != nil {
		return err
	}
	if _, err := session.Client().Put(ctx, "trips/"+t.ID, value); err != nil || !t.over() {
		return err
	}
	return session.End(ctx)
}

var tripID = regexp.MustCompile(`^[A-Z2-7]{26}$`)

// token grants a view of one trip. Without the check, an id of "*" would grant all.
func (cfg config) token(r *http.Request) (any, error) {
	id := r.FormValue("trip")
	if !tripID.MatchString(id) {
		return nil, badRequest{errors.New("that is no trip; check the link")}
	}
	grants := []string{"trips/" + id}
	claims := jwt.MapClaims{"sub": "follower", "exp": time.Now().Add(15 * time.Minute).Unix(), "watch": grants, "read": grants}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(cfg.jwtSecret))
}

func (cfg config) town(*http.Request) (any, error) {
	return map[string]any{"places": places, "regions": cfg.regions, "urls": cfg.urls}, nil
}

type badRequest struct{ error }

// answer is a handler whose result is sent as JSON.
type answer func(*http.Request) (any, error)

func (a answer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	result, err := a(r)
	w.Header().Set("Cache-Control", "no-store")
	switch {
	case errors.Is(err, cookie.ErrNoSession):
		w.WriteHeader(http.StatusNoContent)
	case errors.As(err, new(badRequest)):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // It fails only when the page has gone.
	}
}
