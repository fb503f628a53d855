package writer

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
)

type eastLeads struct{}

func (eastLeads) CutOff() bool { return false }

func (eastLeads) Table() (routing.Table, context.Context) {
	return routing.Table{Epoch: 1, Primary: "east"}, context.Background()
}

func TestAForwardedWriteThatMayBeMadeIsNeverReportedAsRefused(t *testing.T) {
	refuse := func(status int, code string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { wire.Problemf(status, code, "refused").Write(w) }
	}
	lose := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	timeOut := func(w http.ResponseWriter, _ *http.Request) {
		wire.WriteJSON(w, http.StatusOK, Reply{Unconfirmed: unavailable(wire.CodeOutcomeUnknown, "late")})
	}
	for name, c := range map[string]struct {
		answers []http.HandlerFunc
		want    string
	}{
		"a refusal is not repeated":       {[]http.HandlerFunc{refuse(503, wire.CodeNoSuccessor)}, wire.CodeNoSuccessor},
		"a failed wait is not repeated":   {[]http.HandlerFunc{timeOut}, wire.CodeOutcomeUnknown},
		"a lost reply, then no successor": {[]http.HandlerFunc{lose, refuse(503, wire.CodeNoSuccessor)}, wire.CodeOutcomeUnknown},
		"a lost reply, then a condition":  {[]http.HandlerFunc{lose, refuse(412, wire.CodePreconditionFailed)}, wire.CodeOutcomeUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			east := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				c.answers[min(int(calls.Add(1)), len(c.answers))-1](w, r)
			}))
			defer east.Close()
			cfg := config.DefaultNode()
			cfg.Name, cfg.WriteWait, cfg.Regions = "west-1", time.Minute, []config.Region{
				{Name: "east", Nodes: []config.NodeAddress{{Name: "east-1", Peer: east.Listener.Addr().String()}}},
				{Name: "west", Nodes: []config.NodeAddress{{Name: "west-1"}}},
			}
			_, err := New(cfg, nil, nil, peer.NewClient("secret"), eastLeads{}, nil).Submit(t.Context(), Request{Regions: true})
			if wire.AsProblem(err).Code != c.want || int(calls.Load()) != len(c.answers) {
				t.Fatalf("got %v after %d calls, want %s after %d", err, calls.Load(), c.want, len(c.answers))
			}
		})
	}
}

// moving is a table that a test replaces.
type moving struct{ atomic.Pointer[routing.Table] }

func (*moving) CutOff() bool { return false }

func (m *moving) Table() (routing.Table, context.Context) { return *m.Load(), context.Background() }

func TestAConditionThatFailsAfterAHandoverIsNoUnknownOutcome(t *testing.T) {
	for handedBy, want := range map[string]string{"east": wire.CodePreconditionFailed, "": wire.CodeOutcomeUnknown} {
		standing := new(moving)
		standing.Store(&routing.Table{Epoch: 1, Primary: "east"})
		east := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			standing.Store(&routing.Table{Epoch: 2, Primary: "north", HandedBy: handedBy})
			panic(http.ErrAbortHandler)
		}))
		t.Cleanup(east.Close)
		north := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			wire.Problemf(http.StatusPreconditionFailed, wire.CodePreconditionFailed, "refused").Write(w)
		}))
		t.Cleanup(north.Close)
		cfg := config.DefaultNode()
		cfg.Name, cfg.WriteWait, cfg.Regions = "west-1", time.Minute, []config.Region{
			{Name: "east", Nodes: []config.NodeAddress{{Name: "east-1", Peer: east.Listener.Addr().String()}}},
			{Name: "north", Nodes: []config.NodeAddress{{Name: "north-1", Peer: north.Listener.Addr().String()}}},
			{Name: "west", Nodes: []config.NodeAddress{{Name: "west-1"}}},
		}
		_, err := New(cfg, nil, nil, peer.NewClient("secret"), standing, nil).Submit(t.Context(), Request{Regions: true})
		if wire.AsProblem(err).Code != want {
			t.Errorf("handed by %q: got %v, want %s", handedBy, err, want)
		}
	}
}
