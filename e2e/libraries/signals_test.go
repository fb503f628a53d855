package libraries

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/wire"
)

func watchAndUnwatch(s *stage) {
	p := s.tap(s.nodes()[0].URL)
	d := s.start("", p.url)
	written := s.put("watch/a")
	d.watch("watch/a", "watch/b")
	d.is("live", "east")
	d.hears("watch/a", written)
	d.hears("watch/b", 0)
	d.follow("watch/last")

	d.do(command{Op: "unwatch", IDs: []string{"watch/a"}})
	latest := s.put("watch/a")
	d.heardOnly(s.puts("watch/b"))
	p.await(wire.FrameUnregister, nil)
	d.watch("watch/a")
	d.heardOnly(map[string]int64{"watch/a": latest})
}

func changeBeforeRegistration(s *stage) {
	d := s.start("", s.nodes()[1].URL)
	s.puts("gap/changed", "gap/same")
	read := map[string]*int64{}
	for _, id := range []string{"gap/changed", "gap/same"} {
		read[id] = d.do(command{Op: "get", ID: id}).Version
	}
	changed := s.puts("gap/changed")
	d.do(command{Op: "watch", Objects: read})
	d.heardOnly(changed)
	d.heardOnly(s.puts("gap/changed"))
}

// A client holds such a version when a failover has stranded it.
func versionThatNeverComes(s *stage) {
	d := s.start("", s.nodes()[2].URL)
	d.do(command{Op: "watch", Objects: map[string]*int64{"ahead/a": new(s.put("ahead/a") + 1)}})
	d.heardOnly(map[string]int64{"ahead/a": unknown})
	d.heardOnly(s.puts("ahead/a"))
}

func refusedID(s *stage) {
	p := s.tap(s.nodes()[0].URL)
	token, long := s.jwt("mine/*", time.Now().Add(time.Hour)), "mine/"+strings.Repeat("x", 2000)
	d := s.startWith(func(int) string { return token }, "", p.url)
	d.watch("mine/a", "theirs/a", long)
	d.await("two ids are refused", func() bool {
		return maps.Equal(d.refused, map[string]string{"theirs/a": "forbidden", long: "bad_id"})
	})
	d.heardOnly(map[string]int64{"mine/a": 0})
	d.fails(command{Op: "put", ID: "theirs/a"}, 403, "forbidden")
	d.heardOnly(s.puts("mine/a"))

	// The refused ids are out of the digest.
	p.route(s.nodes()[0].URL)
	p.wantNoResend()
}

func ownWrites(s *stage) {
	p := s.tap(s.nodes()[0].URL)
	d := s.start("", p.url)
	d.follow("own/a", "own/b", "own/c", "own/last")
	signalled := func(version int64) func(wire.Frame) bool {
		return func(f wire.Frame) bool { return f.Changed["own/a"] == version }
	}

	d.do(command{Op: "put", ID: "own/a", Value: "1"})
	d.do(command{Op: "put", ID: "own/a", Value: "2"})
	d.do(command{Op: "delete", ID: "own/a"})
	d.do(command{Op: "transfer", From: "own/b", To: "own/c", Amount: 1})
	d.heardOnly(s.puts("own/last"))

	// The reply is held back until the write's signal has arrived, as a later one shows.
	made, release := make(chan struct{}, 16), make(chan struct{})
	p.setInterceptor(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		reply := httptest.NewRecorder()
		node.ServeHTTP(reply, r)
		made <- struct{}{}
		select {
		case <-release:
		case <-s.Context().Done():
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // A failure shows as a command with no answer.
	})
	awaitMade := func() {
		await.That(s, "the write is made", func() bool { return len(made) > 0 })
		<-made
	}
	put := d.send(command{Op: "put", ID: "own/a", Value: "3"})
	awaitMade()
	object, err := s.other.Get(s.Context(), "own/a")
	s.must(err)
	p.await(wire.FrameNotify, signalled(object.Version))
	d.heardOnly(s.puts("own/last"))
	release <- struct{}{}
	d.success(put)
	d.heardOnly(s.puts("own/last"))

	// Another's write in that gap is not taken for the client's own.
	put = d.send(command{Op: "put", ID: "own/a", Value: "4"})
	awaitMade()
	later := s.puts("own/a")
	p.await(wire.FrameNotify, signalled(later["own/a"]))
	close(release)
	d.success(put)
	d.heardOnly(later)
}
