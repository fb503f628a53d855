package libraries

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/roskva/roskva/internal/wire"
)

func objectAPI(s *stage) {
	d := s.start("", s.nodes()[0].URL)
	const id = "api/a b+c?d#e%2F/../Röskva"
	d.fails(command{Op: "get", ID: id}, 404, "not_found")
	first := d.do(command{Op: "put", ID: id, Value: "one"}).Version
	second := d.do(command{Op: "put", ID: id, Value: "två", IfMatch: first}).Version
	d.fails(command{Op: "put", ID: id, Value: "three", IfMatch: first}, 412, "precondition_failed")
	if got := d.do(command{Op: "get", ID: id, MinVersion: *second}); got.Value != "två" || *got.Version != *second {
		s.Errorf("got %q at %d, want version %d", got.Value, *got.Version, *second)
	}
	if object, err := s.other.Get(s.Context(), id); err != nil || object.Version != *second {
		s.Errorf("the id did not arrive as it is: %+v, %v", object, err)
	}
	if deleted := d.do(command{Op: "delete", ID: id}).Version; *deleted <= *second {
		s.Errorf("the delete has version %d, after %d", *deleted, *second)
	}
	d.fails(command{Op: "get", ID: id}, 404, "not_found")

	ids := numbered("api/list/", 1200) // More than a page.
	if versions := d.do(command{Op: "publish", IDs: ids}).Versions; len(versions) != len(ids) {
		s.Errorf("the publish gave %d versions", len(versions))
	}
	if listed := d.do(command{Op: "list", Prefix: "api/list/"}).IDs; !slices.Equal(listed, ids) {
		s.Errorf("%d ids were listed", len(listed))
	}
}

// numbered returns ids in byte order.
func numbered(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprintf("%s%05d", prefix, i))
	}
	return ids
}

func lostReply(s *stage) {
	p := s.tap(s.nodes()[0].URL)
	d := s.start("", p.url)
	before := s.put("lost/a")
	var tries atomic.Int32
	p.setInterceptor(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if tries.Add(1) > 1 {
			node.ServeHTTP(w, r)
			return
		}
		node.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	})
	// Were the second try another write, its condition would fail.
	version := *d.do(command{Op: "put", ID: "lost/a", Value: "once", IfMatch: &before}).Version
	if object, err := s.other.Get(s.Context(), "lost/a"); err != nil || object.Version != version || tries.Load() < 2 {
		s.Errorf("after %d tries the reply has version %d, and the object is %+v, %v", tries.Load(), version, object, err)
	}
}

func concurrentTransfers(s *stage) {
	accounts := numbered("bank/", 3)
	want := map[string]int{}
	var waits []func()
	var drivers []*driver
	for _, node := range s.nodes()[:2] {
		drivers = append(drivers, s.start("", node.URL))
	}
	for i := range 16 {
		d, cmd := drivers[i%2], command{Op: "transfer", From: accounts[i%3], To: accounts[(i+1)%3], Amount: 1 << i}
		want[cmd.From], want[cmd.To] = want[cmd.From]-cmd.Amount, want[cmd.To]+cmd.Amount
		n := d.send(cmd)
		waits = append(waits, func() { d.success(n) })
	}
	for _, wait := range waits {
		wait()
	}
	// Each amount is a bit of its own, so a transfer that was lost or made twice shows.
	objects, err := s.other.Read(s.Context(), accounts...)
	s.must(err)
	for id, object := range objects {
		if string(object.Value) != strconv.Itoa(want[id]) {
			s.Errorf("%s holds %s, want %d", id, object.Value, want[id])
		}
	}
}

func redirectToStranger(s *stage) {
	var visits, redirects atomic.Int32
	stranger := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer stranger.Close()
	p := s.tap(s.nodes()[0].URL)
	p.setInterceptor(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		redirects.Add(1)
		http.Redirect(w, r, stranger.URL+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	})
	d := s.start("", p.url)
	p.await(wire.FrameWelcome, nil)
	if result := d.result(d.send(command{Op: "put", ID: "stranger/a", Value: "secret"})); result.Error == nil || visits.Load() != 0 || redirects.Load() == 0 {
		s.Errorf("after %d redirects the stranger had %d visits, and the error is %+v", redirects.Load(), visits.Load(), result.Error)
	}
}
