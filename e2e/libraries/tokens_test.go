package libraries

import (
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/wire"
)

// shortLife leaves a busy machine time to use a token, and to renew it.
const shortLife = 12 * time.Second

func unauthorized(f wire.Frame) bool { return f.Code == wire.CodeUnauthorized }

func tokenRenewal(s *stage) {
	var expires atomic.Int64
	p := s.tap(s.nodes()[0].URL)
	d := s.startWith(func(asked int) string {
		if asked > 1 {
			return s.jwt("renew/*", time.Now().Add(time.Hour))
		}
		expires.Store(time.Now().Add(shortLife).Unix())
		return s.jwt("renew/*", time.Unix(expires.Load(), 0))
	}, "", p.url)
	d.follow("renew/a")
	p.await(wire.FrameAuth, nil)
	await.That(s, "the first token has expired", func() bool { return time.Now().Unix() > expires.Load() })
	d.heardOnly(s.puts("renew/a"))
	if errors := p.seen(wire.FrameError); len(errors) > 0 {
		s.Errorf("the node sent %+v", errors)
	}
}

func tokenRefused(s *stage) {
	p := s.tap(s.nodes()[0].URL)
	d := s.startWith(func(asked int) string {
		if asked == 1 {
			return "not-a-token"
		}
		return s.jwt("refused/*", time.Now().Add(time.Duration(asked)*time.Hour))
	}, "", p.url)
	d.follow("refused/a")
	p.await(wire.FrameError, unauthorized)

	// The token that the connection accepted is revoked for requests.
	hellos := p.seen(wire.FrameHello)
	revoked := hellos[len(hellos)-1].Auth
	p.setInterceptor(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if wire.Bearer(r) == revoked {
			r.Header.Set("Authorization", "Bearer revoked")
		}
		node.ServeHTTP(w, r)
	})
	d.do(command{Op: "put", ID: "refused/b", Value: "with the third token"})
	d.await("a third token was asked for", func() bool { return d.asked == 3 })
}

func tokenExpiresAsleep(s *stage) {
	var awake atomic.Bool
	p := s.tap(s.nodes()[0].URL)
	d := s.startWith(func(int) string {
		if awake.Load() {
			return s.jwt("sleep/*", time.Now().Add(time.Hour))
		}
		return s.jwt("sleep/*", time.Now().Add(shortLife))
	}, "", p.url)
	d.follow("sleep/a", "sleep/b")
	d.heardOnly(s.puts("sleep/b"))

	s.must(d.process.Process.Signal(syscall.SIGSTOP))
	p.await(wire.FrameError, unauthorized)
	changed := s.puts("sleep/a")
	awake.Store(true)
	p.route(s.nodes()[0].URL)
	s.must(d.process.Process.Signal(syscall.SIGCONT))
	d.heardOnly(changed)
	p.wantNoResend()
	d.do(command{Op: "get", ID: "sleep/a"})
}
