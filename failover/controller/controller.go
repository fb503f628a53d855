// Package controller is one of the processes that hold the routing table in Raft, probe the regions, and arbitrate.
//
// A failover goes through its files in this order: probes.go asks the nodes, and findings.go keeps their answers. On the
// leader, judge.go gathers the controllers' views for rules.Judge, and decide.go commits the table that rules.Decide
// makes of the change. machine.go applies that on every controller, and status.go shows it to DNS. An operator's
// order enters at orders.go, and takes the same way from decide.go on.
package controller

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/httpserve"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/raftgroup"
	"github.com/roskva/roskva/internal/tlsconf"
)

// Controller is one controller.
type Controller struct {
	cfg     config.Controller
	timing  rules.Timing
	log     *slog.Logger
	peers   *peer.Client
	tls     *tlsconf.Set
	group   *raftgroup.Group
	machine *machine
	probes  *probes
	checks  *checks
	fellows *fellows
	pulse   atomic.Pointer[pulse] // the last of a drill
	polled  time.Time             // when it last asked for the others' views; arbitrate owns it

	public, private net.Listener
	extra           map[string]httpserve.Handler
	collectors      []prometheus.Collector
	metrics         http.Handler // set by Run
}

// Open binds the controller's ports, and opens its Raft folder.
func Open(cfg config.Controller, log *slog.Logger) (*Controller, error) {
	c := &Controller{cfg: cfg, timing: rules.Timing(cfg.Failover), log: log, peers: peer.NewClient(cfg.PeerSecret...)}
	c.probes, c.checks, c.fellows = newProbes(cfg.Regions), newChecks(), newFellows(cfg)
	c.machine = &machine{changed: c.probes.hurry, keepsake: keepsake{dir: cfg.Dir, log: log}}
	var err error
	if c.tls, err = tlsconf.Open(cfg.TLS, log); err != nil {
		return nil, err
	}
	c.peers.Secure(c.tls.PeerClient())
	if c.public, err = httpserve.Listen("listen", cfg.Listen); err != nil {
		return nil, err
	}
	if c.private, err = httpserve.Listen("peer_listen", cfg.PeerListen); err != nil {
		return nil, errors.Join(err, c.public.Close())
	}
	members := make([]raftgroup.Member, len(cfg.Controllers))
	for i, other := range cfg.Controllers {
		members[i] = raftgroup.Member{Name: other.Name, Addr: other.Peer}
	}
	c.group, err = raftgroup.Open(raftgroup.Config{Name: cfg.Name, Members: members, Dir: cfg.Dir, Peers: c.peers, Logger: log}, c.machine)
	if err != nil {
		return nil, errors.Join(err, c.public.Close(), c.private.Close())
	}
	c.machine.keepsake.load()
	return c, nil
}

// Close releases a controller that is not going to run.
func (c *Controller) Close() error {
	return errors.Join(c.group.Close(), c.public.Close(), c.private.Close())
}

// Mount adds routes, as httpserve.Routes takes them, to the operators' port. It is called once, before Run.
func (c *Controller) Mount(routes map[string]httpserve.Handler) { c.extra = routes }

// Lead runs work whenever this controller leads the others, under a context that ends with that role. It returns when ctx ends.
func (c *Controller) Lead(ctx context.Context, work func(context.Context)) { c.group.Lead(ctx, work) }

// Run serves until ctx ends, and closes the controller.
func (c *Controller) Run(ctx context.Context) error {
	defer c.peers.Close()
	private := http.NewServeMux()
	c.group.Mount(private)
	peer.Handle(private, routing.PathChange, c.request)
	peer.Handle(private, pathView, func(context.Context, struct{}) (rules.View, error) { return c.view(), nil })
	peer.Handle(private, pathNews, func(context.Context, struct{}) (news, error) { return c.news(), nil })
	requests := httpserve.NewObserver(c.log)
	c.metrics = c.newMetrics(requests.Collector())
	public := requests.Observe(httpserve.Routes(c.Routes()))

	group, ctx := errgroup.WithContext(ctx)
	go c.cfg.Keyring.Follow(ctx, c.log, func(secrets config.Secrets) { c.peers.SetSecrets(secrets.Peer) })
	group.Go(func() error { return c.group.Run(ctx) })
	group.Go(func() error { return httpserve.Run(ctx, c.tls.Peer(c.private), c.peers.Guard(private), c.log) })
	group.Go(func() error { return httpserve.Run(ctx, c.tls.Public(c.public), public, c.log) })
	group.Go(func() error { c.tls.Run(ctx); return nil })
	group.Go(func() error { c.group.Lead(ctx, c.arbitrate); return nil })
	for _, region := range c.cfg.Regions {
		for _, node := range region.Nodes {
			group.Go(func() error { c.watch(ctx, region.Name, node); return nil })
		}
		if len(region.Checks) > 0 {
			group.Go(func() error { c.checks.watch(ctx, region, c.timing.ChecksDownAfter/checksPerVerdict); return nil })
		}
	}
	for _, other := range c.cfg.Controllers {
		if other.Name != c.cfg.Name {
			group.Go(func() error { c.listenTo(ctx, other); return nil })
		}
	}
	return group.Wait()
}
