package region

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/httpserve"
	"github.com/roskva/roskva/internal/peer"
)

// pathStaying is on the peer port, and answers with a staying.
const pathStaying = "/staying"

const (
	// roundEvery is how often a node that is stopping looks at its siblings and its clients.
	roundEvery = 100 * time.Millisecond
	askTimeout = time.Second
	// lastMove is how long the last client has to take its move and close.
	lastMove = time.Second
)

// staying is a node's answer to a sibling that is stopping. The controllers' findings come too late for that, when
// several nodes stop at once, and one region needs no controllers.
type staying struct {
	Stays bool `json:"stays"`
	Ready bool `json:"ready"`
}

// exit runs the parts of a node that others reach, and closes them in an order that fails no request.
type exit struct {
	*Node
	stop          <-chan struct{}
	api, peerPort *httpserve.Server
}

func (n *Node) newExit(stop <-chan struct{}, public http.Handler, private *http.ServeMux) *exit {
	peer.Handle(private, pathStaying, func(context.Context, struct{}) (staying, error) {
		select {
		case <-stop:
			return staying{}, nil
		default:
			return staying{Stays: true, Ready: n.standing.Health().Ready}, nil
		}
	})
	abroad := n.gate.Handler(private, "/raft/", routing.PathProbe)
	return &exit{
		Node: n, stop: stop,
		api:      httpserve.NewServer(public, n.log).Capped(n.cfg.Admission.Connections + 2*n.cfg.Admission.Requests),
		peerPort: httpserve.NewServer(n.peers.Guard(abroad), n.log),
	}
}

// serve runs until ctx ends. After stop, it hands the node's work on, and then calls end.
func (e *exit) serve(ctx context.Context, end func()) error {
	group, ctx := errgroup.WithContext(ctx)
	connected, disconnect := context.WithCancel(ctx)
	defer disconnect()
	group.Go(func() error { return e.clients.Run(connected) })
	group.Go(func() error { return e.api.Run(ctx, e.tls.Public(e.public)) })
	if e.private != nil {
		group.Go(func() error { return e.peerPort.Run(ctx, e.tls.Peer(e.private)) })
	}
	select {
	case <-ctx.Done():
		e.gate.Close()
	case <-e.stop:
		e.gate.Close()
		e.leave(ctx, disconnect)
		end()
	}
	return group.Wait()
}

func (e *exit) leave(ctx context.Context, disconnect func()) {
	e.log.Info("stopping; a second signal ends the node at once", "clients", e.clients.Clients(), "timeout", e.cfg.Stop.Timeout)
	bounded, cancel := context.WithTimeout(ctx, e.cfg.Stop.Timeout)
	defer cancel()
	e.api.Part()
	e.handOn(bounded)
	disconnect()
	e.observers.Leave()
	// The sessions are passed on after the last request, but one that hangs must not use up their time.
	passOn := sync.OnceFunc(func() { e.sessions.Leave(bounded) })
	deadline, _ := bounded.Deadline()
	defer time.AfterFunc(time.Until(deadline)/2, passOn).Stop()
	e.api.Finish(bounded)
	passOn()
	e.peerPort.Finish(bounded) // The requests that have just ended may have needed it.
	if bounded.Err() != nil && ctx.Err() == nil {
		e.log.Warn("stop.timeout has passed, so the requests still in flight are cut off")
	}
}

// handOn returns when the node's role and clients are with others, and DNS has had its time; or when there is
// nobody to take them.
func (e *exit) handOn(ctx context.Context) {
	began := time.Now()
	movedBy := began.Add(e.cfg.Stop.Timeout / 2)
	trouble := duty.Trouble{Log: e.log, Duty: "hand over the lead of the region"}
	for heirs := []string(nil); ctx.Err() == nil; {
		heirs = e.heirs(ctx, heirs)
		e.standing.Leave(movedBy, heirs)
		trouble.Note(ctx, e.group.Resign(ctx, heirs))

		relieving := len(heirs) > 0 && (time.Since(began) < e.cfg.Stop.Linger || e.group.Leader() == e.cfg.Name && time.Now().Before(movedBy))
		moving := e.clients.Clients() > 0 && len(e.standing.Move().To) > 0 && time.Since(movedBy) < min(lastMove, e.cfg.Stop.Timeout/4)
		if !relieving && !moving {
			return
		}
		duty.Sleep(ctx, roundEvery)
	}
}

// heirs returns the other nodes of the cell that stay, and are ready. One of the earlier heirs need not be ready
// at this moment, since none is while the lead changes hands.
func (e *exit) heirs(ctx context.Context, earlier []string) (heirs []string) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	nodes := e.cfg.Fellows()
	answers := make([]staying, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		if node.Name != e.cfg.Name {
			// One that does not answer does not stay.
			calls.Go(func() { answers[i], _ = peer.Call[staying](ctx, e.peers, node.Peer, pathStaying, struct{}{}) })
		}
	}
	calls.Wait()
	for i, node := range nodes {
		if answers[i].Stays && (answers[i].Ready || slices.Contains(earlier, node.Name)) {
			heirs = append(heirs, node.Name)
		}
	}
	return withVoter(heirs, e.group.HasVoter)
}

// withVoter returns heirs if one of them votes. Non-voters take clients too, but by themselves are about to have no leader.
func withVoter(heirs []string, votes func(name string) bool) []string {
	if !slices.ContainsFunc(heirs, votes) {
		return nil
	}
	return heirs
}
