package api

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/region/session"
	"github.com/roskva/roskva/region/session/seal"
)

const (
	sessionsPath = "/v1/sessions"
	// envelopeBytes is what a body may have around a state or a seal.
	envelopeBytes = 1024
)

// stays says whether a request belongs to a session that a draining region is finishing.
func (a *API) stays(r *http.Request, who auth.Identity) bool {
	opens := strings.HasPrefix(r.URL.Path, sessionsPath)
	return !opens && a.Standing.State() == routing.Draining && a.Sessions.Holds(r.Header.Get(wire.HeaderSession), who)
}

func (a *API) openSession(w http.ResponseWriter, r request) error {
	var body struct {
		State json.RawMessage `json:"state"`
		TTL   *int64          `json:"ttl_seconds"`
	}
	data, err := a.stateBody(w, r)
	if err == nil {
		err = decodeJSON(data, &body)
	}
	if err == nil {
		err = a.checkState(body.State)
	}
	if err != nil {
		return err
	}
	longest := a.Config.Sessions.MaxTTL
	ttl := min(a.Config.Sessions.DefaultTTL, longest)
	if body.TTL != nil {
		if most := int64(longest / time.Second); *body.TTL < 1 || *body.TTL > most {
			return wire.BadRequestf("ttl_seconds is %d; it must be from 1 to the limit (sessions.max_ttl) of %d", *body.TTL, most)
		}
		ttl = time.Duration(*body.TTL) * time.Second
	}
	grant, err := a.Sessions.Open(r.Context(), r.who, body.State, ttl)
	if err == nil {
		a.writeGrant(w, http.StatusCreated, grant, false)
	}
	return err
}

func (a *API) readSession(w http.ResponseWriter, r request) error {
	state, err := a.Sessions.Read(r.Context(), r.who, r.Header.Get(wire.HeaderSession))
	if err == nil {
		a.writeSession(w, http.StatusOK, func(b []byte) []byte { return append(append(append(b, `{"state":`...), state...), "}\n"...) })
	}
	return err
}

func (a *API) writeState(w http.ResponseWriter, r request) error {
	data, err := a.stateBody(w, r)
	if err != nil {
		return err
	}
	state := plainState(data)
	if state == nil {
		var body struct {
			State json.RawMessage `json:"state"`
		}
		if err := decodeJSON(data, &body); err != nil {
			return err
		}
		state = body.State
	}
	if err := a.checkState(state); err != nil {
		return err
	}
	grant, err := a.Sessions.Write(r.Context(), r.who, r.Header.Get(wire.HeaderSession), state)
	if err == nil {
		a.writeGrant(w, http.StatusOK, grant, false)
	}
	return err
}

// plainState returns the state of a valid body that is spelt as nearly all are, and else nil. It reads the body once,
// where a decoder would read it twice and copy it. A brick keeps the whole body alive and counts only the state, so a
// body with much space in it is left to the decoder.
func plainState(body []byte) []byte {
	const space, maxAround = " \t\r\n", 32
	state, begins := bytes.CutPrefix(body, []byte(`{"state":`))
	state, ends := bytes.CutSuffix(bytes.TrimRight(state, space), []byte("}"))
	state = bytes.Trim(state, space)
	if !begins || !ends || len(body)-len(state) > maxAround || !utf8.Valid(state) || !json.Valid(state) {
		return nil
	}
	return state
}

func (a *API) endSession(w http.ResponseWriter, r request) error {
	err := a.Sessions.End(r.Context(), r.who, r.Header.Get(wire.HeaderSession))
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (a *API) restoreSession(w http.ResponseWriter, r request) error {
	var body struct {
		Sealed string `json:"sealed"`
	}
	data, err := r.body(w, "limits.session_bytes, once sealed", base64.RawURLEncoding.EncodedLen(a.Config.Limits.SessionBytes+seal.Overhead)+envelopeBytes)
	if err == nil {
		err = decodeJSON(data, &body)
	}
	if err != nil {
		return err
	}
	if body.Sealed == "" {
		return wire.BadRequestf(`the body has no seal; send {"sealed": "…"} with the last one that the session gave`)
	}
	grant, err := a.Sessions.Restore(r.Context(), r.who, body.Sealed)
	if err == nil {
		a.writeGrant(w, http.StatusCreated, grant, true)
	}
	return err
}

func (a *API) stateBody(w http.ResponseWriter, r request) ([]byte, error) {
	limit := a.Config.Limits.SessionBytes
	data, err := r.body(w, "limits.session_bytes", limit+envelopeBytes)
	if err != nil && wire.AsProblem(err).Code == wire.CodeLimitExceeded {
		err = stateTooLarge(limit)
	}
	return data, err
}

func (a *API) checkState(state []byte) error {
	switch limit := a.Config.Limits.SessionBytes; {
	case len(state) == 0:
		return wire.BadRequestf(`the body has no state; send {"state": JSON}`)
	case len(state) > limit:
		return stateTooLarge(limit)
	}
	return nil
}

func stateTooLarge(limit int) error {
	return tooLarge("the state is past the limit (limits.session_bytes) of %d bytes", limit)
}

func (a *API) writeGrant(w http.ResponseWriter, status int, grant session.Grant, withState bool) {
	a.writeSession(w, status, func(b []byte) []byte { return grant.AppendJSON(b, withState) })
}

// writeSession sends the JSON that fill appends.
func (a *API) writeSession(w http.ResponseWriter, status int, fill func([]byte) []byte) {
	buffer, ok := a.replies.Get().(*[]byte)
	if !ok {
		buffer = new([]byte)
	}
	defer a.replies.Put(buffer)
	*buffer = fill((*buffer)[:0])
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Length", strconv.Itoa(len(*buffer)))
	w.WriteHeader(status)
	_, _ = w.Write(*buffer) // It fails only when the caller has gone.
}
