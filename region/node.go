// Package region is one node: it joins the database, its cell's Raft group, the notifier and the HTTP API.
package region

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/httpserve"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/raftgroup"
	"github.com/roskva/roskva/internal/tlsconf"
	"github.com/roskva/roskva/region/admin"
	"github.com/roskva/roskva/region/admission"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/region/durable"
	"github.com/roskva/roskva/region/early"
	"github.com/roskva/roskva/region/keeper"
	"github.com/roskva/roskva/region/links"
	"github.com/roskva/roskva/region/notifier"
	"github.com/roskva/roskva/region/observer"
	"github.com/roskva/roskva/region/session"
	"github.com/roskva/roskva/region/session/seal"
	"github.com/roskva/roskva/region/silence"
	"github.com/roskva/roskva/region/standing"
	"github.com/roskva/roskva/region/state"
	"github.com/roskva/roskva/region/switches"
	"github.com/roskva/roskva/region/writer"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/fence"
	"github.com/roskva/roskva/replication/observers"
	"github.com/roskva/roskva/replication/store"
)

// Node is one `roskva serve`.
type Node struct {
	cfg   config.Node
	log   *slog.Logger
	peers *peer.Client
	state *state.State
	gate  *silence.Gate

	seals        atomic.Pointer[seal.Keys]
	toldOfCommit atomic.Int64 // when another node last told of one, in Unix nanoseconds

	// Open sets these.
	public, private net.Listener // private is nil if the node has no peers
	tls             *tlsconf.Set
	auth            *auth.Credentials
	drawn           drawn
	db              *database.DB
	group           *raftgroup.Group
	ledger          *keeper.Ledger
	links           *links.Tender
	standing        *standing.Monitor

	// Run sets these, before it starts anything.
	objects   *store.Store
	door      *admission.Door
	admit     switches.Admit
	writes    *writer.Writer
	waiter    *durable.Waiter
	relay     *early.Relay
	clients   *notifier.Notifier
	sessions  *session.Service
	observers *observer.Service
	operator  *admin.Admin
	requests  *httpserve.Observer
}

// Open binds the node's ports, opens its folder and sets up its database. All that can be wrong with the config
// is found before anything is written to the database. ctx must last as long as the node.
func Open(ctx context.Context, cfg config.Node, log *slog.Logger) (*Node, error) {
	n := &Node{cfg: cfg, log: log, peers: peer.NewClient(cfg.PeerSecret...), state: state.New(), gate: silence.New(log)}
	n.peers.HoldBy(n.gate.Calls(cfg.PeersOf(cfg.Home().Name, 0)))
	err := n.acquire(ctx)
	if err == nil {
		err = n.install(ctx)
	}
	if err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *Node) acquire(ctx context.Context) (err error) {
	if n.auth, err = auth.New(ctx, n.cfg.JWT, n.log); err != nil {
		return err
	}
	if n.tls, err = tlsconf.Open(n.cfg.TLS, n.log); err != nil {
		return err
	}
	n.peers.Secure(n.tls.PeerClient())
	if n.public, err = httpserve.Listen("listen", n.cfg.Listen); err != nil {
		return err
	}
	n.cfg.Listen, n.public = n.public.Addr().String(), n.gate.Listener(admission.Turnstile(n.public))
	if n.cfg.PeerListen != "" {
		if n.private, err = httpserve.Listen("peer_listen", n.cfg.PeerListen); err != nil {
			return err
		}
	}
	if n.db, err = database.Connect(ctx, n.cfg.Database); err != nil {
		return err
	}
	n.ledger = keeper.NewLedger(fence.New(n.db), rules.Timing(n.cfg.Failover))
	n.links = &links.Tender{Config: n.cfg, DB: n.db, Ledger: n.ledger, Log: n.log}
	if err := n.links.Check(ctx); err != nil {
		return err
	}
	var members []raftgroup.Member
	for _, node := range n.cfg.Fellows() {
		members = append(members, raftgroup.Member{Name: node.Name, Addr: node.Peer, NonVoter: node.Voter != nil && !*node.Voter})
	}
	// A node that is put into another cell must not go on in the group of the old one.
	dir := n.cfg.Dir
	if cell := n.cfg.Cell(); cell > 1 {
		dir = filepath.Join(dir, fmt.Sprintf("cell-%d", cell))
	}
	n.group, err = raftgroup.Open(raftgroup.Config{
		Name: n.cfg.Name, Members: members, Dir: dir, Peers: n.peers, Logger: n.log, Rebuildable: true,
	}, n.state)
	return err
}

func (n *Node) install(ctx context.Context) (err error) {
	home := n.cfg.Home()
	if err := n.db.Install(ctx, home.Name, home.Number); err != nil {
		return err
	}
	if err := n.db.Configure(ctx, n.cfg.Limits.IDBytes, n.cfg.Replication.SequenceGap); err != nil {
		return err
	}
	if err := n.drawSecrets(ctx); err != nil {
		return err
	}
	if err := n.links.Publish(ctx); err != nil {
		return err
	}
	if len(n.cfg.Controllers) == 0 {
		if err := n.ledger.Learn(ctx, rules.Alone(home.Name, time.Now().UTC())); err != nil {
			return fmt.Errorf("run without `controllers` in the config: %w", err)
		}
	}
	n.standing, err = standing.New(ctx, n.cfg, standing.Sources{
		Ledger: n.ledger, Leader: n.group.Leader, Pulse: n.state.Pulse, Following: n.following,
		Committed: n.committed, Sessions: n.state.Sessions,
	})
	return err
}

// following is what the node knows of its region's data, if it leads.
func (n *Node) following(epoch int64) routing.Following {
	following := n.links.Following(epoch)
	following.Observers = n.observers.Backlogs()
	return following
}

func (n *Node) table() routing.Table {
	table, _ := n.standing.Table()
	return table
}

// Addr returns the address of the public API.
func (n *Node) Addr() string { return n.cfg.Listen }

// Run serves until ctx ends, and closes the node. Once stop is closed, it hands its work on and returns by itself.
// library serves the browser's module.
func (n *Node) Run(ctx context.Context, stop <-chan struct{}, library http.Handler) error {
	defer n.close()
	ctx, end := context.WithCancel(ctx)
	defer end()
	n.assemble()
	exit := n.newExit(stop, n.publicRoutes(library), n.peerRoutes())

	group, ctx := errgroup.WithContext(ctx)
	go n.cfg.Keyring.Follow(ctx, n.log, func(secrets config.Secrets) { n.useSecrets(secrets); n.clients.Recheck() })
	group.Go(func() error { return n.group.Run(ctx) })
	group.Go(func() error { return n.objects.Run(ctx) })
	group.Go(func() error { return n.db.WatchSchema(ctx) })
	group.Go(func() error { n.relay.Run(ctx); return nil })
	group.Go(func() error { n.writes.Run(ctx); return nil })
	group.Go(func() error { n.tls.Run(ctx); return nil })
	group.Go(func() error { n.waiter.Run(ctx); return nil })
	group.Go(func() error { n.sessions.Run(ctx); return nil })
	group.Go(func() error { return exit.serve(ctx, end) })
	group.Go(func() error { n.standing.Run(ctx, n.clients, n.log); return nil })
	group.Go(func() error { n.operator.Watch(ctx, n.log, n.standing.SetProblems); return nil })
	group.Go(func() error { n.group.Lead(ctx, n.lead); return nil })
	return group.Wait()
}

// assemble makes the parts that serve requests. It does no I/O, and starts none of them.
func (n *Node) assemble() {
	n.links.Table = n.standing.Table
	n.objects, n.door = store.New(n.db), admission.NewDoor(n.cfg)
	usersLedger := keeper.NewLedger(fence.ForUsers(n.db), rules.Timing(n.cfg.Failover))
	n.waiter = durable.New(durable.Config{Node: n.cfg, DB: n.db, Peers: n.peers, Ledger: usersLedger.Read, Table: n.standing.Table})
	n.writes = writer.New(n.cfg, n.objects, n.door.Writes, n.peers, n.standing, n.waiter)
	n.sessions = session.New(session.Config{
		Node: n.cfg, State: n.state, Proposer: n.group, Standing: n.standing, Objects: n.objects, Writer: n.writes, Peers: n.peers, Log: n.log,
		Keys: n.seals.Load,
	})
	n.observers = observer.New(observer.Config{
		Node: n.cfg, Index: observers.NewIndex(n.db), Objects: n.objects, Writer: n.writes, Peers: n.peers, Table: n.standing.Table, Leader: n.group.Leader, Log: n.log,
	})
	n.admit = switches.Admit{Region: n.cfg.Home().Name, Table: n.table, Holds: n.sessions.Holds}
	n.clients = notifier.New(notifier.Config{
		State: n.state, Proposer: n.group, Auth: n.auth, Region: n.cfg.Home().Name, Regions: n.standing.URLs, Limits: n.cfg.Limits,
		Heartbeat: n.cfg.Heartbeat, ForgetAfter: n.cfg.ForgetAfter, StaleAfter: n.cfg.StaleAfter, Logger: n.log,
		MoveRate: n.cfg.MoveRate, Holds: n.sessions.Holds, Refusal: n.admit.Refusal, Door: n.door, FrameBytes: n.cfg.Admission.RequestBytes,
	})
	n.operator = &admin.Admin{Config: n.cfg, DB: n.db, Peers: n.peers, Table: n.standing.Table}
	n.requests = httpserve.NewObserver(n.log, "GET /readyz", "GET /v1/primary")
	n.relay = n.newRelay()
}

// close releases whatever the node has acquired.
func (n *Node) close() {
	for _, listener := range []net.Listener{n.public, n.private} {
		if listener != nil {
			_ = listener.Close() // One that was served is closed already.
		}
	}
	if n.group != nil {
		if err := n.group.Close(); err != nil {
			n.log.Warn("cannot close the Raft folder", "error", err)
		}
	}
	if n.db != nil {
		n.db.Close()
	}
	n.peers.Close()
}
