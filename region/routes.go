package region

import (
	"context"
	"errors"
	"net/http"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/metric"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/raftgroup"
	"github.com/roskva/roskva/internal/tlsconf"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/api"
	"github.com/roskva/roskva/region/durable"
	"github.com/roskva/roskva/region/metrics"
	"github.com/roskva/roskva/region/standing"
	"github.com/roskva/roskva/region/writer"
)

// publicRoutes returns what the public port serves.
func (n *Node) publicRoutes(library http.Handler) http.Handler {
	public := &api.API{
		Config: n.cfg, Auth: n.auth, Door: n.door, Store: n.objects, Writer: n.writes, Notifier: n.clients, Standing: n.standing, Admit: n.admit,
		Sessions: n.sessions, Observers: n.observers, Admin: n.operator, Group: n.group, Library: library, Log: n.log,
		Metrics: n.metrics(),
	}
	return n.requests.Observe(public.Handler())
}

// metrics serves /metrics.
func (n *Node) metrics() http.Handler {
	return metric.Handler(
		n.requests.Collector(),
		tlsconf.Metrics().Of(n.tls),
		raftgroup.Metrics().From(n.group.Vitals),
		metrics.Standing().From(func() (standing.Vitals, bool) { return n.standing.Vitals(), true }),
		metrics.Load().Of(metrics.Parts{Config: &n.cfg, State: n.state, Notifier: n.clients, Sessions: n.sessions, Door: n.door}),
		metrics.Replication().From(n.standing.Replication),
	)
}

// peerRoutes returns what the peer port serves, but for pathStaying, which the exit adds.
func (n *Node) peerRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	n.group.Mount(mux)
	n.relay.Mount(mux)
	n.operator.Mount(mux)
	n.sessions.Mount(mux)
	n.observers.Mount(mux)
	peer.Handle(mux, routing.PathProbe, n.probed)
	peer.Handle(mux, routing.PathPromise, n.ledger.Promise)
	peer.Handle(mux, writer.PathAlive, writer.Alive)
	peer.Handle(mux, durable.PathConfirm, n.waiter.Confirm)

	// Forwarded writes alone of the peers' calls are clients' requests, and are observed as such.
	forwarded := http.NewServeMux()
	peer.Handle(forwarded, writer.PathWrite, n.forwarded)
	mux.Handle("POST "+writer.PathWrite, n.requests.Observe(forwarded))
	return mux
}

// probed takes a controller's status, and answers with the node's health.
func (n *Node) probed(ctx context.Context, probe routing.Probe) (routing.Health, error) {
	n.gate.Ask(probe.From, min(probe.Silence, routing.DrillLease))
	if err := n.gate.Hold(ctx); err != nil {
		return routing.Health{}, err
	}
	err := n.standing.Tell(probe)
	health := n.standing.Health()
	health.Clients = n.clients.Clients()
	if table := n.table(); table.Version > 0 && table.Supersedes(probe.Status.Table) {
		health.Table = &table
		// A controller that has been replaced may still be asked for DNS, so its refusal comes with the table.
		if refusal, ok := errors.AsType[*wire.Problem](err); ok && table.Deployment == probe.Status.Deployment {
			return routing.Health{NodeStatus: routing.NodeStatus{Reason: refusal.Detail}, Table: &table}, nil
		}
	}
	return health, err
}

// forwarded takes a write from another region. A refusal makes the sender turn to the next node, and keep to that.
func (n *Node) forwarded(ctx context.Context, request writer.Request) (writer.Reply, error) {
	if n.standing.Relieved() {
		return writer.Reply{}, wire.Unavailablef("node %s is stopping", n.cfg.Name)
	}
	return n.writes.Local(ctx, request)
}
