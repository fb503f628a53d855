package observer

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
)

func TestAWaitingClaimOutlastsTwoChangesOfLeader(t *testing.T) {
	const writeWait = 500 * time.Millisecond
	var waits atomic.Int64
	mux := http.NewServeMux()
	peer.Handle(mux, pathOrder, func(ctx context.Context, o order) (reply, error) {
		switch {
		case o.Wait == 0:
			return reply{}, nil
		case waits.Add(1) > 2:
			return reply{Claims: []wire.Claim{{ID: "a"}}}, nil
		}
		duty.Sleep(ctx, writeWait)
		return reply{}, wire.Unavailablef("the leader has changed")
	})
	east := httptest.NewServer(mux)
	defer east.Close()
	cfg := config.DefaultNode()
	cfg.Name, cfg.WriteWait, cfg.Regions = "west-1", writeWait, []config.Region{
		{Name: "east", Nodes: []config.NodeAddress{{Name: "east-1", Peer: east.Listener.Addr().String()}}},
		{Name: "west", Nodes: []config.NodeAddress{{Name: "west-1"}}},
	}
	s := New(Config{Node: cfg, Peers: peer.NewClient("secret"), Table: func() (routing.Table, context.Context) {
		return routing.Table{Epoch: 1, Primary: "east"}, t.Context()
	}})
	if claims, err := s.Claim(t.Context(), "totals", wire.ClaimRequest{WaitMS: 30_000}); len(claims) != 1 {
		t.Fatalf("got %v after %d waits: %v", claims, waits.Load(), err)
	}
}
