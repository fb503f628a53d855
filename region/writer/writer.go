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
	"github.com/roskva/roskva/internal/circuit"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/admission"
	"github.com/roskva/roskva/region/durable"
	"github.com/roskva/roskva/replication/store"
)

// PathWrite is on a node's peer port. It takes a Request and answers with a Reply.
const PathWrite = "/write"

const (
	// commitTimeout bounds the wait for this region's database.
	commitTimeout = 10 * time.Second
	firstPause    = 5 * time.Millisecond
	longestPause  = 100 * time.Millisecond
	// briefPause is the longest at first, since a handover takes only moments.
	briefPause = 10 * time.Millisecond
)

// Standing is what the node knows of its place.
type Standing interface {
	// Table returns the routing table, and a context that ends with its epoch.
	Table() (routing.Table, context.Context)
	// CutOff says that no primary is to be expected soon.
	CutOff() bool
}

// Request is a write, with the durability that it asks for.
type Request struct {
	store.Request
	Regions bool `json:"regions,omitempty"`
	// Account is whose turn it takes. Roskva's own writes have none, and the switch writes does not apply to them.
	Account string `json:"account,omitempty"`
}

// Result is the new versions of a write, and the durability that it got.
type Result struct {
	Versions   []int64 `json:"versions"`
	Durability string  `json:"durability"`
}

// Reply is the primary's answer about a write that it has made.
type Reply struct {
	Result
	// Unconfirmed is set if the wait for the successors failed. It is not sent as an error, which would be tried again.
	Unconfirmed *wire.Problem `json:"unconfirmed,omitempty"`
}

// Writer writes objects. Its errors are all *wire.Problem.
type Writer struct {
	cfg       config.Node
	home      string
	store     *store.Store
	gate      *admission.Gate
	peers     *peer.Client
	standing  Standing
	regions   *durable.Waiter
	breakers  map[string]*circuit.Breaker
	lobby     lobby
	committed atomic.Pointer[time.Time]
	turn      atomic.Int64 // picks the primary's node that writes go to; it moves on when that one fails
}

// New returns a writer.
func New(cfg config.Node, s *store.Store, gate *admission.Gate, peers *peer.Client, standing Standing, regions *durable.Waiter) *Writer {
	home := cfg.Home()
	w := &Writer{cfg: cfg, home: home.Name, store: s, gate: gate, peers: peers, standing: standing, regions: regions, breakers: newBreakers(cfg, peers)}
	w.turn.Store(int64(slices.IndexFunc(home.Nodes, func(n config.NodeAddress) bool { return n.Name == cfg.Name })))
	return w
}

// Write is Submit with local durability, whatever the config's default is.
func (w *Writer) Write(ctx context.Context, request store.Request) ([]int64, error) {
	result, err := w.Submit(ctx, Request{Request: request})
	return result.Versions, err
}

// Submit commits request in the primary region. While there is none that takes it, it tries for write_wait; during a
// handover, for twice that.
func (w *Writer) Submit(ctx context.Context, request Request) (Result, error) {
	var (
		refused  time.Time // first
		patience = w.cfg.WriteWait
		unknown  *wire.Problem // of an attempt that may have committed
		doubted  []int64       // the epochs of such attempts
	)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		under, epoch := w.standing.Table()
		reply, err := w.attempt(ctx, epoch, under, &request)
		if reply.Unconfirmed != nil {
			return Result{}, reply.Unconfirmed
		}
		if err == nil {
			if !refused.IsZero() {
				w.lobby.open()
			}
			return reply.Result, nil
		}
		problem := wire.AsProblem(err)
		if problem.Code == wire.CodeOverloaded || problem.Code == wire.CodeWritesOff {
			return Result{}, cmp.Or(unknown, problem) // Trying again here would defeat their purpose.
		}
		if problem.Status != http.StatusServiceUnavailable || problem.Code == wire.CodeNoSuccessor {
			// After a handover the new primary has every receipt, so it would have answered with that of an earlier attempt.
			settled := problem.Code == wire.CodePreconditionFailed && under.HandedBy != "" &&
				!slices.ContainsFunc(doubted, func(epoch int64) bool { return epoch != under.Epoch-1 })
			if request.Regions && unknown != nil && !settled {
				// The earlier attempt may have been made, and its reply lost during the wait.
				return Result{}, unknown
			}
			return Result{}, problem
		}
		if problem.Code == wire.CodeOutcomeUnknown {
			if unknown, doubted = problem, append(doubted, under.Epoch); request.Key == "" {
				return Result{}, unknown
			}
		}
		if refused.IsZero() {
			refused = time.Now()
		}
		table, _ := w.standing.Table()
		if table.Handover != nil {
			patience = 2 * w.cfg.WriteWait
		}
		if time.Since(refused) < 5*longestPause {
			pause = min(pause, briefPause)
		}
		// A restart of the database is waited through, but writes do not pile up behind one that stays dead.
		dead := table.Primary == w.home && w.store.DeadFor() > patience
		if ctx.Err() != nil || time.Since(refused) > patience || dead || w.standing.CutOff() {
			return Result{}, cmp.Or(unknown, problem)
		}
		w.lobby.wait(ctx, pause, patience-time.Since(refused))
	}
}

func (w *Writer) attempt(ctx, epoch context.Context, table routing.Table, request *Request) (Reply, error) {
	if table.Primary == w.home {
		return w.Local(ctx, *request)
	}
	if err := w.switchedOff(table, *request); err != nil {
		return Reply{}, err
	}
	turn := w.turn.Load()
	nodes := w.cfg.NodesOf(table.Primary, int(turn))
	if len(nodes) == 0 {
		return Reply{}, unavailable(wire.CodeNoPrimary, "this node knows of no primary; check that the controllers are up")
	}
	if request.Key == "" {
		// With a key, a write whose reply is lost can be sent again.
		request.Key, request.Fingerprint = rand.Text(), []byte{0}
	}
	patience := w.cfg.WriteWait
	if request.Regions {
		patience += w.cfg.DurabilityWait
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(epoch, cancel)()
	reply, err := w.forward(ctx, nodes, request)
	if err == nil {
		return reply, nil
	}
	problem, answered := errors.AsType[*wire.Problem](err)
	if answered && (problem.Code == wire.CodePreconditionFailed || problem.Code == wire.CodeKeyReused || problem.Code == wire.CodeNoSuccessor) {
		return Reply{}, problem
	}
	w.turn.CompareAndSwap(turn, turn+1)
	if answered && problem.Status == http.StatusServiceUnavailable {
		return Reply{}, problem
	}
	if opErr, ok := errors.AsType[*net.OpError](err); answered || ok && opErr.Op == "dial" {
		return Reply{}, unavailable(wire.CodeNoPrimary, "the primary region, %s, cannot be reached: %v", table.Primary, err)
	}
	return Reply{}, unavailable(wire.CodeOutcomeUnknown, "the primary region, %s, did not answer, so the write may have been made; "+
		"a request with an Idempotency-Key can be repeated safely", table.Primary)
}

// Committed returns when a write last committed in this region's database through this node, or the zero time.
func (w *Writer) Committed() time.Time { return *cmp.Or(w.committed.Load(), &time.Time{}) }

// commit writes request in this region's database, whose fence decides whether it may.
func (w *Writer) commit(ctx context.Context, request Request) (versions []int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	err = w.gate.Do(ctx, request.Account, func() (err error) {
		versions, err = w.store.Write(ctx, request.Request)
		return err
	})
	switch {
	case err == nil:
		w.committed.Store(new(time.Now()))
		return versions, nil
	case errors.Is(err, admission.ErrOverloaded):
		return nil, err
	case errors.Is(err, store.ErrCondition):
		return nil, wire.Problemf(http.StatusPreconditionFailed, wire.CodePreconditionFailed, "%v; read it again", err)
	case errors.Is(err, store.ErrKeyReused):
		return nil, wire.Problemf(http.StatusUnprocessableEntity, wire.CodeKeyReused, "%v; use a new key for each request", err)
	case errors.Is(err, store.ErrFenced):
		return nil, unavailable(wire.CodeNoPrimary, "region %s is fenced: it is not primary, or cannot show that it still is", w.home)
	case errors.Is(err, store.ErrUnavailable):
		return nil, wire.Unavailablef("region %s: %v", w.home, store.ErrUnavailable)
	default:
		return nil, unavailable(wire.CodeOutcomeUnknown, "the database of %s did not answer, so the write may have been made; "+
			"a request with an Idempotency-Key can be repeated safely", w.home)
	}
}

func unavailable(code, format string, args ...any) *wire.Problem {
	return wire.Problemf(http.StatusServiceUnavailable, code, format, args...)
}
