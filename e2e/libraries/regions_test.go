package libraries

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/roskva/roskva/internal/wire"
)

// Without its database east is down, but its node still answers: with a move, and with redirects.
func regionSendsClientsAway(s *stage) {
	east, west := s.nodes()[0].URL, s.cluster.Info().Regions[1].Nodes[0].URL
	p := s.tap(east) // Behind it, the move frame is the only word of west.
	d := s.start("", p.url)
	d.follow("away/a")
	d.is("live", "east")

	s.must(s.cluster.Kill("east-db"))
	p.await(wire.FrameMove, nil)
	d.is("live", "west")
	d.hears("away/a", s.put("away/a"))
	followsRedirect(s, east, west)
	s.must(s.cluster.Start(s.Context(), "east-db"))
}

// followsRedirect gives a library both regions, each behind a tap, of which west's takes only redirected requests.
func followsRedirect(s *stage, east, west string) {
	var followed atomic.Int32
	front, back := s.tap(east), s.tap(west)
	front.setInterceptor(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		reply := httptest.NewRecorder()
		node.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.Header().Set("Location", strings.Replace(reply.Header().Get("Location"), west, back.url, 1))
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // A failure shows as a failed command.
	})
	back.setInterceptor(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if !r.URL.Query().Has("roskva_via") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		followed.Add(1)
		node.ServeHTTP(w, r)
	})
	// Else the watcher would be moved, and would show the library west's own address.
	front.refuseSockets()
	back.refuseSockets()
	s.start("", front.url, back.url).do(command{Op: "put", ID: "away/b", Value: "redirected"})
	if object, err := s.other.Get(s.Context(), "away/b"); err != nil || string(object.Value) != "redirected" || followed.Load() == 0 {
		s.Errorf("after %d redirects the object is %+v, %v", followed.Load(), object, err)
	}
}

func regionKilled(s *stage) {
	primary, successor := s.roles()
	d := s.start("", primary.Nodes[0].URL)
	d.follow("killed/a", "killed/b")
	d.is("live", primary.Name)

	s.must(s.cluster.Kill(primary.Name))
	d.is("live", successor.Name)
	d.hears("killed/a", s.put("killed/a"))
	version := d.do(command{Op: "put", ID: "killed/c", Value: "elsewhere"}).Version
	if got := d.do(command{Op: "get", ID: "killed/c", MinVersion: *version}); got.Value != "elsewhere" {
		s.Errorf("got %q", got.Value)
	}
}
