package libraries

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/internal/await"
)

func (d *driver) begin(session, state string) client.Ticket {
	d.t.Helper()
	return d.do(command{Op: "begin", Session: session, Value: state}).Ticket
}

func (d *driver) save(session, state string) client.Ticket {
	d.t.Helper()
	return d.do(command{Op: "save", Session: session, Value: state}).Ticket
}

// reads fails unless a session has a state, and is in a region.
func (d *driver) reads(session, state, region string) {
	d.t.Helper()
	if got := d.do(command{Op: "read", Session: session}); got.Value != state || got.Ticket.Region != region {
		d.t.Fatalf("the session %s has %q in %s, want %q in %s", session, got.Value, got.Ticket.Region, state, region)
	}
}

// findsEnded fails unless a ticket is of no more use.
func (d *driver) findsEnded(ticket client.Ticket) {
	d.t.Helper()
	for _, op := range []string{"read", "save"} {
		d.do(command{Op: "import", Session: "ended", Ticket: ticket})
		d.fails(command{Op: op, Session: "ended"}, http.StatusGone, "session_ended")
	}
}

func sessionAPI(s *stage) {
	d := s.start("", s.nodes()[0].URL)
	first := d.begin("a", "booked")
	if first.ID == "" || first.Sealed == "" || !first.ExpiresAt.After(time.Now()) {
		s.Errorf("the ticket is %+v", first)
	}
	d.reads("a", "booked", "east")

	// Saves that overlap take turns, so each has the token of the one before.
	var saves []int
	for range 10 {
		saves = append(saves, d.send(command{Op: "save", Session: "a", Value: "riding"}))
	}
	for _, n := range saves {
		d.success(n)
	}
	d.fails(command{Op: "save", Session: "a", Value: strings.Repeat("x", 65<<10)}, http.StatusRequestEntityTooLarge, "limit_exceeded")
	d.reads("a", "riding", "east")

	last := d.save("a", "arrived")
	d.do(command{Op: "end", Session: "a"})
	d.do(command{Op: "end", Session: "a"})
	d.fails(command{Op: "read", Session: "a"}, http.StatusGone, "session_ended")
	d.do(command{Op: "put", Session: "a", ID: "sessions/receipt"})
	d.findsEnded(last)
}

func sessionInNewProcess(s *stage) {
	d := s.start("", s.nodes()[0].URL)
	outdated := d.begin("a", "one")
	ticket := d.save("a", "two")
	d.kill()

	d = s.start("", s.nodes()[1].URL)
	d.do(command{Op: "import", Session: "a", Ticket: ticket})
	d.reads("a", "two", "east")
	// The ticket is the same in both libraries.
	session := must(s.other.ImportSession(d.save("a", "three")))
	var state string
	if s.must(session.Read(s.Context(), &state)); state != "three" {
		s.Errorf("the state is %q", state)
	}

	// A process that had not kept the last tickets overwrites nothing unawares, and is not stuck.
	d.do(command{Op: "import", Session: "a", Ticket: outdated})
	d.fails(command{Op: "save", Session: "a", Value: "blind"}, http.StatusConflict, "conflict")
	d.reads("a", "three", "east")
	d.save("a", "four")
}

// Every first try is carried out, and its reply is lost.
func sessionLosesReplies(s *stage) {
	p := s.tap(s.nodes()[0].URL)
	var tries atomic.Int32
	p.setInterceptor(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if tries.Add(1)%2 == 0 {
			node.ServeHTTP(w, r)
			return
		}
		node.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	})
	d := s.start("", p.url)
	ticket := d.begin("a", "0")
	for _, state := range []string{"1", "2"} {
		ticket = d.save("a", state)
		d.reads("a", state, "east")
	}
	d.do(command{Op: "end", Session: "a"})
	d.findsEnded(ticket)
}

func sessionRunsOut(s *stage) {
	d := s.start("", s.nodes()[0].URL)
	d.do(command{Op: "begin", Session: "a", Value: "brief", TTL: 1})
	await.That(s, "the session has run out", func() bool {
		err := d.result(d.send(command{Op: "read", Session: "a"})).Error
		if err != nil && err.Code != "session_ended" {
			s.Fatalf("the read gave %+v", *err)
		}
		return err != nil
	})
}

func sessionStaysWhileDraining(s *stage) {
	old, next := s.roles()
	d, bystander := s.start("", old.Nodes[0].URL), s.start("", old.Nodes[0].URL)
	d.begin("trip", "booked")
	d.do(command{Op: "watch", Session: "trip", Objects: map[string]*int64{"draining/a": nil}})
	d.hears("draining/a", 0)
	bystander.follow("draining/a")

	s.dnsctl("failover", "--to", next.Name, "--yes")
	bystander.is("live", next.Name)
	d.begin("later", "new")
	for i := range 3 {
		// A call outside the session is sent away, and must not take the session with it.
		d.do(command{Op: "put", ID: "draining/b"})
		version := *d.do(command{Op: "put", Session: "trip", ID: "draining/c", Value: "forwarded"}).Version
		d.do(command{Op: "get", Session: "trip", ID: "draining/c", MinVersion: version})
		d.save("trip", fmt.Sprint(i))
		d.reads("trip", fmt.Sprint(i), old.Name)
		d.reads("later", "new", next.Name)
	}
	version := s.put("draining/a")
	d.hears("draining/a", version)
	bystander.hears("draining/a", version)
	d.is("live", old.Name)

	d.do(command{Op: "end", Session: "trip"})
	d.is("live", next.Name)
	d.hears("draining/a", s.put("draining/a"))

	// On the way back the deadline passes, and the server moves the session.
	s.dnsctl("failover", "--to", old.Name, "--yes", "--deadline", "1ms", "--wait")
	d.save("later", "moved")
	d.reads("later", "moved", old.Name)
	d.do(command{Op: "end", Session: "later"})
	s.dnsctl("restore", next.Name)
}

// The client still reaches the region, which takes saves until it notices.
func sessionLeavesCutOffRegion(s *stage) {
	lost, heir := s.roles()
	d := s.start("", lost.Nodes[0].URL)
	d.is("live", lost.Name)
	d.begin("a", "0")
	s.must(s.cluster.Cut(lost.Name))
	step := 0
	await.That(s, "the session goes on in "+heir.Name, func() bool {
		if got := d.do(command{Op: "read", Session: "a"}).Value; got != fmt.Sprint(step) {
			s.Fatalf("the state is %q after %d was saved", got, step)
		}
		step++
		return d.save("a", fmt.Sprint(step)).Region == heir.Name
	})
	s.must(s.cluster.Heal(lost.Name))
	s.settle()
	d.reads("a", fmt.Sprint(step), heir.Name)
}

func sessionOutlivesRegion(s *stage) {
	lost, heir := s.roles()
	d := s.start("", lost.Nodes[0].URL)
	d.is("live", lost.Name)
	before := map[string]client.Ticket{}
	for _, name := range []string{"read", "saved", "ended", "ended before"} {
		d.begin(name, "first")
		before[name] = d.save(name, "acknowledged")
	}
	d.do(command{Op: "end", Session: "ended before"})

	s.must(s.cluster.Kill(lost.Name))
	calls := []int{
		d.send(command{Op: "read", Session: "read"}),
		d.send(command{Op: "save", Session: "saved", Value: "elsewhere"}),
		d.send(command{Op: "end", Session: "ended"}),
	}
	for _, n := range calls {
		d.success(n)
	}
	d.reads("read", "acknowledged", heir.Name)
	d.reads("saved", "elsewhere", heir.Name)
	d.findsEnded(before["ended"])
	d.findsEnded(before["ended before"])

	// A process that has slept through it all comes back to the region that it knew, with the tickets that it had.
	s.must(s.cluster.Start(s.Context(), lost.Name))
	s.settle()
	sleeper := s.start("", lost.Nodes[0].URL)
	sleeper.is("live", lost.Name)
	sleeper.findsEnded(before["ended"])
	sleeper.findsEnded(before["ended before"])
	sleeper.do(command{Op: "import", Session: "saved", Ticket: before["saved"]})
	if got := sleeper.do(command{Op: "read", Session: "saved"}).Value; got != "elsewhere" {
		s.Errorf("the old ticket reads %q", got)
	}
	sleeper.do(command{Op: "import", Session: "read", Ticket: before["read"]})
	if region := sleeper.save("read", "awake").Region; region != heir.Name {
		s.Errorf("the old ticket has saved in %s", region)
	}
}
