package devcluster

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/devcluster/proc"
	"github.com/roskva/roskva/internal/wire"
)

func TestReadiness(t *testing.T) {
	running, err := proc.Start(proc.Spec{Name: "sleep", Path: "sleep", Args: []string{"300"}, Log: filepath.Join(t.TempDir(), "log")})
	must(t, err)
	t.Cleanup(func() { must(t, running.Kill()) })
	stranded := func(s *routing.Status) {
		s.Successors, s.Regions[1].State, s.Regions[1].Reason = nil, routing.Recovering, "it holds stranded writes"
	}
	rerun := waiting{excuseRecovering: true, patience: time.Millisecond}

	for _, test := range []struct {
		name    string
		change  func(*routing.Status)
		unready string // the node whose /readyz fails
		waiting waiting
		missing string // in the error, if one is due
		said    string
	}{
		{name: "ready"},
		{name: "no table", change: func(s *routing.Status) { *s = routing.Status{} }, missing: "no primary"},
		{name: "fenced", change: func(s *routing.Status) { s.Regions[0].Writable = false }, waiting: rerun, missing: "takes no writes"},
		{name: "no successor", change: func(s *routing.Status) { s.Successors = nil }, missing: "west cannot take over"},
		{name: "down", change: func(s *routing.Status) { s.Regions[1].State = routing.Down }, waiting: rerun, missing: "west is down"},
		{name: "a node", unready: "west-1", missing: "west-1 answers /readyz"},
		{name: "recovering", change: stranded, missing: "it holds stranded writes"},
		{name: "removed", change: func(s *routing.Status) { s.Successors, s.Regions = nil, s.Regions[:1] }, unready: "west-1"},
		{name: "joining on a second run", change: stranded, waiting: waiting{excuseRecovering: true, joining: []string{"west"}}, missing: "west is recovering"},
		{name: "recovering on a second run", change: stranded, unready: "west-1", waiting: rerun, said: "it holds stranded writes"},
	} {
		t.Run(test.name, func(t *testing.T) {
			table := routing.Status{
				Table: routing.Table{Primary: "east", Successors: []string{"west"}},
				Regions: []routing.RegionStatus{
					{Region: routing.Region{Name: "east", State: routing.Up}, Writable: true},
					{Region: routing.Region{Name: "west", State: routing.Up}},
				},
			}
			if test.change != nil {
				test.change(&table)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var said string
			c := &Cluster{life: t.Context(), client: newClient(time.Minute), progress: func(line string) { said += line }}
			c.identity.shape = shape{Regions: []string{"east", "west"}, Nodes: 1}
			c.members = c.identity.members()
			rounds := 0
			for _, m := range c.members {
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					if m.name == "ctl-east" && test.missing != "" {
						if rounds++; rounds == 3 {
							cancel()
						}
					}
					if m.name == test.unready {
						w.WriteHeader(http.StatusServiceUnavailable)
						return
					}
					wire.WriteJSON(w, http.StatusOK, table)
				}))
				defer server.Close()
				m.listen = server.Listener.Addr().String()
				m.process.Store(running)
			}
			if err := c.await(ctx, test.waiting); test.missing != "" {
				wantError(t, err, test.missing)
			} else if err != nil || !strings.Contains(said, test.said) {
				t.Errorf("got %v, and it said %q", err, said)
			}
		})
	}
}
