// Package observer hands dirty objects to workers, and commits their runs.
//
// Claims and the operators' orders go to the leader of the primary region, which alone hears of new work at once. A run
// commits through any node, since its claim holds all that is needed.
package observer

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/writer"
	"github.com/roskva/roskva/replication/observers"
	"github.com/roskva/roskva/replication/store"
)

// pathOrder is on the peer port. It takes an order, and answers with a reply.
const pathOrder = "/observers"

const (
	// longestWait bounds one wait at the leader, so that a node which has frozen keeps no worker for long.
	longestWait = 10 * time.Second
	// orderTimeout is what an order may take, beyond its wait.
	orderTimeout = 10 * time.Second
	askAgain     = 50 * time.Millisecond
)

// Config is what a Service needs.
type Config struct {
	Node    config.Node
	Index   observers.Index
	Objects *store.Store
	Writer  *writer.Writer
	Peers   *peer.Client
	// Table returns the routing table, and a context that ends with its epoch.
	Table func() (routing.Table, context.Context)
	// Leader returns the name of its cell's Raft leader, or "".
	Leader func() string
	Log    *slog.Logger
}

// Service is one node's part in observers. Its errors are all *wire.Problem.
type Service struct {
	cfg     Config
	desk    atomic.Pointer[desk] // set while this node leads its region
	turn    atomic.Int64         // picks the primary's node that orders go to
	reads   singleflight.Group   // of definitions
	staying context.Context      //nolint:containedctx // It stands for the node's life, not for a call.
	leave   context.CancelFunc
}

// New returns a service.
func New(cfg Config) *Service {
	s := &Service{cfg: cfg}
	s.staying, s.leave = context.WithCancel(context.Background())
	return s
}

// Leave ends the waits for work, which would hold up a node that is stopping.
func (s *Service) Leave() { s.leave() }

// Verb is what an order does.
type Verb string

// The orders that name an observer and nothing else.
const (
	Show   Verb = "show"
	Pause  Verb = "pause"
	Resume Verb = "resume"
	Rerun  Verb = "rerun"
	Delete Verb = "delete"
)

const (
	list    Verb = "list"
	define  Verb = "define"
	retry   Verb = "retry"
	take    Verb = "claim"
	release Verb = "release"
)

type order struct {
	Verb   Verb             `json:"verb"`
	Name   string           `json:"name"`
	Prefix string           `json:"prefix,omitempty"`
	IDs    []string         `json:"ids,omitempty"`
	Held   []observers.Held `json:"held,omitempty"`
	Max    int              `json:"max,omitempty"`
	Wait   time.Duration    `json:"wait,omitempty"`
	Lease  time.Duration    `json:"lease,omitempty"`
	// From is the region at which a worker asks for claims.
	From string `json:"from,omitempty"`
	// Last says that the sender takes the receiver for the leader.
	Last bool `json:"last,omitempty"`
}

type reply struct {
	Observers []wire.Observer `json:"observers,omitempty"`
	Claims    []wire.Claim    `json:"claims,omitempty"`
}

// Mount serves the other nodes' orders.
func (s *Service) Mount(mux *http.ServeMux) { peer.Handle(mux, pathOrder, s.atHome) }

// ask has the primary's leader carry out an order. While there is none, it tries for write_wait.
func (s *Service) ask(ctx context.Context, o order) (reply, error) {
	var refused time.Time // first
	for {
		r, err := s.attempt(ctx, o)
		if err == nil {
			return r, nil
		}
		if refused.IsZero() {
			refused = time.Now()
		}
		problem := wire.AsProblem(err)
		if problem.Status != http.StatusServiceUnavailable || ctx.Err() != nil || time.Since(refused) > s.cfg.Node.WriteWait {
			return r, problem
		}
		// A second wait for work would use up write_wait, and outlast the worker's own. The caller waits for the rest.
		o.Wait = 0
		time.Sleep(askAgain)
	}
}

func (s *Service) attempt(ctx context.Context, o order) (reply, error) {
	table, epoch := s.cfg.Table()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(epoch, cancel)()
	chief := table.CellsOf(table.Primary).Chief()
	if table.Primary == s.cfg.Node.Home().Name && chief == s.cfg.Node.Cell() {
		return s.atHome(ctx, o)
	}
	turn := s.turn.Load()
	nodes := s.cfg.Node.NodesOfCell(table.Primary, chief, int(turn))
	if len(nodes) == 0 {
		return reply{}, noPrimary("this node knows of no primary; check that the controllers are up")
	}
	r, err := s.call(ctx, nodes[0], o)
	if err != nil && wire.AsProblem(err).Status == http.StatusServiceUnavailable {
		s.turn.CompareAndSwap(turn, turn+1)
	}
	return r, err
}

// atHome has this region's leader carry out an order.
func (s *Service) atHome(ctx context.Context, o order) (reply, error) {
	home, leader := s.cfg.Node.Home(), s.cfg.Leader()
	table, epoch := s.cfg.Table()
	if table.Primary != home.Name {
		return reply{}, noPrimary("region %s is not primary", home.Name)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(epoch, cancel)()
	if o.Wait > 0 {
		defer context.AfterFunc(s.staying, cancel)()
	}
	if d := s.desk.Load(); d != nil {
		return d.carryOut(ctx, o)
	}
	i := slices.IndexFunc(home.Nodes, func(n config.NodeAddress) bool { return n.Name == leader })
	if i < 0 || o.Last || leader == s.cfg.Node.Name {
		return reply{}, wire.Unavailablef("region %s has no leader at this moment", home.Name)
	}
	o.Last = true
	return s.call(ctx, home.Nodes[i], o)
}

func (s *Service) call(ctx context.Context, node config.NodeAddress, o order) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, o.Wait+orderTimeout)
	defer cancel()
	r, err := peer.Call[reply](ctx, s.cfg.Peers, node.Peer, pathOrder, o)
	if problem, answered := errors.AsType[*wire.Problem](err); err != nil && (!answered || problem.Status == http.StatusUnauthorized) {
		err = wire.Unavailablef("node %s of the primary region cannot be reached", node.Name)
	}
	return r, err
}

func noPrimary(format string, args ...any) error {
	return wire.Problemf(http.StatusServiceUnavailable, wire.CodeNoPrimary, format, args...)
}

func unknown(name string) error {
	return wire.Problemf(http.StatusNotFound, wire.CodeNotFound, "there is no observer %q; PUT /v1/observers/%[1]s makes one", name)
}
