// Package writer takes a write to wherever the primary is: this region's database, or a node of another region.
package writer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/store"
)

// PathWrite is on a node's peer port. It takes a store.Request and answers with its versions.
const PathWrite = "/write"

const (
	// commitTimeout bounds the wait for this region's database.
	commitTimeout = 10 * time.Second
	firstPause    = 5 * time.Millisecond
	longestPause  = 100 * time.Millisecond
)

// Standing is what the node knows of its place.
type Standing interface {
	// Table returns the routing table, and a context that ends with its epoch.
	Table() (routing.Table, context.Context)
	// CutOff says that no primary is to be expected soon.
	CutOff() bool
}

// Writer writes objects. Its errors are all *wire.Problem.
type Writer struct {
	cfg      config.Node
	home     string
	store    *store.Store
	peers    *peer.Client
	standing Standing
	turn     atomic.Int64 // picks the primary's node that writes go to; it moves on when that one fails
}

// New returns a writer.
func New(cfg config.Node, s *store.Store, peers *peer.Client, standing Standing) *Writer {
	home := cfg.Home()
	w := &Writer{cfg: cfg, home: home.Name, store: s, peers: peers, standing: standing}
	w.turn.Store(int64(slices.IndexFunc(home.Nodes, func(n config.NodeAddress) bool { return n.Name == cfg.Name })))
	return w
}

// Write commits request in the primary region. While there is none that takes it, it tries for write_wait.
func (w *Writer) Write(ctx context.Context, request store.Request) ([]int64, error) {
	var (
		giveUp  time.Time
		unknown *wire.Problem // of an attempt that may have committed
	)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		versions, err := w.attempt(ctx, &request)
		if err == nil {
			return versions, nil
		}
		problem := wire.AsProblem(err)
		if problem.Status != http.StatusServiceUnavailable {
			return nil, problem
		}
		if problem.Code == wire.CodeOutcomeUnknown {
			if unknown = problem; request.Key == "" {
				return nil, unknown
			}
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(w.cfg.WriteWait)
		}
		if ctx.Err() != nil || time.Now().After(giveUp) || w.standing.CutOff() {
			return nil, cmp.Or(unknown, problem)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (w *Writer) attempt(ctx context.Context, request *store.Request) ([]int64, error) {
	table, epoch := w.standing.Table()
	if table.Primary == w.home {
		return w.Local(ctx, *request)
	}
	turn := w.turn.Load()
	nodes := w.cfg.NodesOf(table.Primary, int(turn))
	if len(nodes) == 0 {
		return nil, unavailable(wire.CodeNoPrimary, "this node knows of no primary; check that the controllers are up")
	}
	if request.Key == "" {
		// With a key, a write whose reply is lost can be sent again.
		request.Key, request.Fingerprint = rand.Text(), []byte{0}
	}
	ctx, cancel := context.WithTimeout(ctx, w.cfg.WriteWait)
	defer cancel()
	defer context.AfterFunc(epoch, cancel)()
	versions, err := peer.Call[[]int64](ctx, w.peers, nodes[0].Peer, PathWrite, request)
	if err == nil {
		return versions, nil
	}
	problem, answered := errors.AsType[*wire.Problem](err)
	if answered && (problem.Code == wire.CodePreconditionFailed || problem.Code == wire.CodeKeyReused) {
		return nil, problem
	}
	w.turn.CompareAndSwap(turn, turn+1)
	if answered && problem.Status == http.StatusServiceUnavailable {
		return nil, problem
	}
	if opErr, ok := errors.AsType[*net.OpError](err); answered || ok && opErr.Op == "dial" {
		return nil, unavailable(wire.CodeNoPrimary, "the primary region, %s, cannot be reached: %v", table.Primary, err)
	}
	return nil, unavailable(wire.CodeOutcomeUnknown, "the primary region, %s, did not answer, so the write may have been made; "+
		"a request with an Idempotency-Key can be repeated safely", table.Primary)
}

// Local commits request in this region's database, whose fence decides whether it may. It serves PathWrite.
func (w *Writer) Local(ctx context.Context, request store.Request) ([]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	versions, err := w.store.Write(ctx, request)
	switch {
	case err == nil:
		return versions, nil
	case errors.Is(err, store.ErrCondition):
		return nil, wire.Problemf(http.StatusPreconditionFailed, wire.CodePreconditionFailed, "%v; read it again", err)
	case errors.Is(err, store.ErrKeyReused):
		return nil, wire.Problemf(http.StatusUnprocessableEntity, wire.CodeKeyReused, "%v; use a new key for each request", err)
	case errors.Is(err, store.ErrFenced):
		return nil, unavailable(wire.CodeNoPrimary, "region %s is fenced: it is not primary, or cannot show that it still is", w.home)
	case errors.Is(err, store.ErrUnavailable):
		return nil, unavailable(wire.CodeUnavailable, "region %s: %v", w.home, store.ErrUnavailable)
	default:
		return nil, unavailable(wire.CodeOutcomeUnknown, "the database of %s did not answer, so the write may have been made; "+
			"a request with an Idempotency-Key can be repeated safely", w.home)
	}
}

func unavailable(code, format string, args ...any) *wire.Problem {
	return wire.Problemf(http.StatusServiceUnavailable, code, format, args...)
}
