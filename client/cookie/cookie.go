// Package cookie is net/http middleware that keeps a Roskva session's token and seal in the browser's cookies. Any
// server of the application, in any region, can then go on with the session, also after its region is lost.
package cookie

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/roskva/roskva/client"
)

const (
	// DefaultMaxState takes two cookies, which together stay below 8 KiB, a usual limit for a request's header.
	DefaultMaxState = 4 << 10
	// MaxMaxState is the most that Options.MaxState may be.
	MaxMaxState = 32 << 10

	maxNameBytes = 64
)

// Options may all be left out.
type Options struct {
	// Name is the first cookie's; further ones add ".1", ".2" and so on. The default is "roskva_session".
	Name string
	// Path defaults to "/".
	Path string
	// Domain lets the cookies reach subdomains, such as an application's name in each region.
	Domain string
	// SameSite defaults to Lax.
	SameSite http.SameSite
	// Insecure leaves Secure off, for development over plain HTTP.
	Insecure bool
	// TTL is how long a session lasts after its last save. Zero leaves it to the server.
	TTL time.Duration
	// MaxState is the most bytes of JSON that a state may have. The cookies take 4/3 of the state, and some 500 bytes more.
	MaxState int
}

// Middleware returns a wrapper for handlers, which find the request's session with [From].
func Middleware(c *client.Client, o Options) (func(http.Handler) http.Handler, error) {
	o.Name, o.Path = cmp.Or(o.Name, "roskva_session"), cmp.Or(o.Path, "/")
	o.SameSite, o.MaxState = cmp.Or(o.SameSite, http.SameSiteLaxMode), cmp.Or(o.MaxState, DefaultMaxState)
	switch err := o.cookie(0, "").Valid(); {
	case err != nil:
		return nil, fmt.Errorf("the session cookie's Name, Path or Domain is not valid: %w", err)
	case len(o.Name) > maxNameBytes:
		return nil, fmt.Errorf("the session cookie's Name has %d bytes; give one of at most %d", len(o.Name), maxNameBytes)
	case o.MaxState < 0 || o.MaxState > MaxMaxState:
		return nil, fmt.Errorf("MaxState is %d; give at most %d, or zero for the default", o.MaxState, MaxMaxState)
	case o.TTL < 0:
		return nil, errors.New("TTL is negative; give a positive one, or zero for the server's default")
	case o.Insecure && o.SameSite == http.SameSiteNoneMode:
		return nil, errors.New("browsers refuse SameSite=None without Secure; leave out Insecure or SameSite")
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply := &reply{ResponseWriter: w, session: newSession(c, o, r)}
			next.ServeHTTP(reply, r.WithContext(context.WithValue(r.Context(), sessionKey{}, reply.session)))
			reply.begin()
		})
	}, nil
}

type sessionKey struct{}

// From returns the session of a request's context. It panics if the request has not passed the middleware.
func From(ctx context.Context) *Session {
	s, ok := ctx.Value(sessionKey{}).(*Session)
	if !ok {
		panic("cookie.From: the request has not passed cookie.Middleware")
	}
	return s
}

// reply adds the cookies at the last moment before the header goes out.
type reply struct {
	http.ResponseWriter
	session *Session
}

func (r *reply) begin() { r.session.finish(r.Header()) }

func (r *reply) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols { // Early hints are not the reply's header.
		r.begin()
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *reply) Write(p []byte) (int, error) {
	r.begin()
	return r.ResponseWriter.Write(p)
}

func (r *reply) Flush() { _ = r.FlushError() } // http.Flusher has no way to report.

func (r *reply) FlushError() error {
	r.begin()
	return http.NewResponseController(r.ResponseWriter).Flush()
}

func (r *reply) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.begin()
	return http.NewResponseController(r.ResponseWriter).Hijack()
}

func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }
