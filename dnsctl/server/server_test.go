package server

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/goleak"

	"github.com/roskva/roskva/dnsctl/zone"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const nodesInEast = 50

type fixture struct {
	*Server
	table atomic.Pointer[routing.Table]
}

func listen(t *testing.T) *Server {
	t.Helper()
	var err error
	for range 10 { // The free TCP port may be taken on UDP.
		var s *Server
		if s, err = Listen("127.0.0.1:0"); err == nil {
			return s
		}
	}
	t.Fatal(err)
	return nil
}

func start(t *testing.T) *fixture {
	t.Helper()
	cfg := config.Controller{Zone: "z.test.", TTL: 5 * time.Second}
	cfg.Controllers = []config.ControllerAddress{{Name: "c", Peer: "10.0.0.1:1"}}
	cfg.Regions = []config.Region{{Name: "east"}, {Name: "west", Nodes: []config.NodeAddress{{Name: "w", URL: "http://10.2.0.1"}}}}
	for i := range nodesInEast {
		cfg.Regions[0].Nodes = append(cfg.Regions[0].Nodes, config.NodeAddress{Name: fmt.Sprint("e", i), URL: fmt.Sprint("http://10.1.0.", i)})
	}
	z, err := zone.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{Server: listen(t)}
	f.table.Store(&routing.Table{Version: 1, Primary: "west"})
	done := make(chan error)
	go func() {
		done <- f.Serve(t.Context(), z, func() routing.Status { return routing.Status{Table: *f.table.Load()} })
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return f
}

func (f *fixture) ask(t *testing.T, network string, query *dns.Msg) *dns.Msg {
	t.Helper()
	reply, _, err := (&dns.Client{Net: network, Timeout: 10 * time.Second}).Exchange(query, f.Addr())
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func question(name string, kind uint16) *dns.Msg { return new(dns.Msg).SetQuestion(name, kind) }

func TestReplyCodes(t *testing.T) {
	f := start(t)
	chaos, newerEDNS := question("z.test.", dns.TypeA), question("z.test.", dns.TypeA).SetEdns0(1232, false)
	chaos.Question[0].Qclass = dns.ClassCHAOS
	newerEDNS.IsEdns0().SetVersion(1)
	for _, c := range []struct {
		query                     *dns.Msg
		rcode, answers, authority int
	}{
		{question("Z.tEsT.", dns.TypeA), dns.RcodeSuccess, 1, 0},
		{question("z.test.", dns.TypeA).SetEdns0(4096, true), dns.RcodeSuccess, 1, 0},
		{question("z.test.", dns.TypeMX), dns.RcodeSuccess, 0, 1},
		{question("nope.z.test.", dns.TypeA), dns.RcodeNameError, 0, 1},
		{question("xz.test.", dns.TypeA), dns.RcodeRefused, 0, 0},
		{question(".", dns.TypeNS), dns.RcodeRefused, 0, 0},
		{question("z.test.", dns.TypeAXFR), dns.RcodeRefused, 0, 0},
		{chaos, dns.RcodeRefused, 0, 0},
		{newerEDNS, dns.RcodeBadVers, 0, 0},
		{question("z.test.", dns.TypeA).SetEdns0(512, false).SetEdns0(512, false), dns.RcodeFormatError, 0, 0},
		{new(dns.Msg).SetNotify("z.test."), dns.RcodeNotImplemented, 0, 0},
	} {
		for _, network := range []string{"udp", "tcp"} {
			r := f.ask(t, network, c.query)
			if r.Rcode != c.rcode || len(r.Answer) != c.answers || len(r.Ns) != c.authority || r.Authoritative != (c.answers+c.authority > 0) ||
				r.RecursionAvailable || r.Question[0] != c.query.Question[0] || (r.IsEdns0() == nil) != (c.query.IsEdns0() == nil) {
				t.Errorf("over %s,\n%v\ngot\n%v", network, c.query, r)
			}
		}
	}
}

func TestAHeaderWithoutItsQuestionIsAFormatError(t *testing.T) {
	conn, err := dns.Dial("tcp", start(t).Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write([]byte{0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0}); err != nil {
		t.Fatal(err)
	}
	if reply, err := conn.ReadMsg(); err != nil || reply.Rcode != dns.RcodeFormatError {
		t.Errorf("got %v, %v", reply, err)
	}
}

func TestAnswersFollowTheTable(t *testing.T) {
	f := start(t)
	f.table.Store(&routing.Table{})
	if r := f.ask(t, "udp", question("z.test.", dns.TypeA)); r.Rcode != dns.RcodeServerFailure {
		t.Errorf("with no table, got %v", r)
	}
	f.table.Store(&routing.Table{Version: 2, Primary: "west"})
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, f.Addr())
	}}
	if got := fmt.Sprint(resolver.LookupHost(t.Context(), "east.z.test.")); got != "[10.2.0.1] <nil>" {
		t.Error(got)
	}
}

func TestALargeAnswerIsTruncatedOnUDPAndWholeOnTCP(t *testing.T) {
	f := start(t)
	f.table.Store(&routing.Table{Version: 2, Primary: "east"})
	srv := question("_roskva._tcp.z.test.", dns.TypeSRV)
	for _, query := range []*dns.Msg{question("z.test.", dns.TypeA), srv.Copy().SetEdns0(4096, false)} {
		if r := f.ask(t, "udp", query); !r.Truncated {
			t.Errorf("TC is not set: %v", r)
		}
	}
	if r := f.ask(t, "udp", question("z.test.", dns.TypeA).SetEdns0(1232, false)); r.Truncated || len(r.Answer) != nodesInEast {
		t.Errorf("with EDNS, got %v", r)
	}
	if r := f.ask(t, "tcp", srv); r.Truncated || len(r.Answer) != nodesInEast || len(r.Extra) != nodesInEast {
		t.Errorf("over TCP, got %v", r)
	}
}

func TestAPortInUseIsNamed(t *testing.T) {
	s := listen(t)
	defer s.Close()
	if _, err := Listen(s.Addr()); err == nil || !strings.Contains(err.Error(), s.Addr()) {
		t.Errorf("got %v", err)
	}
}
