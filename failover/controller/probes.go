package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
)

// probesPerVerdict is how many probes of each node fit into failover.down_after.
const probesPerVerdict = 8

// watch probes one node until ctx ends, also while the table omits its region: that is how the node learns so.
func (c *Controller) watch(ctx context.Context, region string, node config.NodeAddress) {
	for {
		tick := duty.Tick(c.timing.DownAfter / probesPerVerdict)
		sent := time.Now()
		c.probes.record(region, c.probe(ctx, region, node), sent)
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-c.probes.wake[node.Name]:
		}
	}
}

// probe brings a node the status, and returns its health.
func (c *Controller) probe(ctx context.Context, region string, node config.NodeAddress) routing.Health {
	table, timeout := c.machine.Table(), c.timing.DownAfter/4
	probe := routing.Probe{From: c.cfg.Name, Status: c.status(table), Silence: c.silence(table, region)}
	if probe.Silence > 0 {
		timeout = min(timeout, routing.DrillLease/4) // The node holds this probe, and the next must renew the silence.
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	health, err := peer.Call[routing.Health](ctx, c.peers, node.Peer, routing.PathProbe, probe)
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		health = routing.Health{NodeStatus: routing.NodeStatus{Reason: problem.Detail}}
	} else if err != nil {
		health = routing.Health{NodeStatus: routing.NodeStatus{Reason: routing.NoAnswer}}
	}
	if health.Cell != 0 && health.Cell != node.InCell() {
		health.Ready, health.Spare = false, false
		health.Reason = fmt.Sprintf("its config has it in cell %d, and that of %s in cell %d", health.Cell, c.cfg.Name, node.InCell())
	}
	health.Name, health.Cell = node.Name, node.InCell()
	return health
}

// probes is what this controller has last found of every node.
type probes struct {
	wake    map[string]chan struct{} // by node; fixed
	changed chan struct{}

	mu      sync.Mutex
	regions map[string]*findings // the findings are guarded by mu
	latest  routing.Table        // of those that nodes have sent; guarded by mu
}

type findings struct {
	nodes []routing.Health
	spell
	cells map[int]*spell
}

// spell says whether some nodes are healthy, and from when that has held.
type spell struct {
	healthy bool
	since   time.Time
}

// note takes the finding of a probe. A silent node has been unhealthy since that was sent, not since it timed out.
func (s *spell) note(healthy bool, sent time.Time) {
	if healthy != s.healthy {
		s.healthy, s.since = healthy, sent
	}
}

func newProbes(regions []config.Region) *probes {
	p := &probes{wake: map[string]chan struct{}{}, changed: make(chan struct{}, 1), regions: map[string]*findings{}}
	for _, region := range regions {
		f := &findings{spell: spell{since: time.Now()}, cells: map[int]*spell{}}
		for _, node := range region.Nodes {
			p.wake[node.Name] = make(chan struct{}, 1)
			f.nodes = append(f.nodes, routing.Health{NodeStatus: routing.NodeStatus{Name: node.Name, Cell: node.InCell(), Reason: routing.NoAnswer}})
			f.cells[node.InCell()] = &spell{since: time.Now()}
		}
		p.regions[region.Name] = f
	}
	return p
}

// hurry follows a change of the table, and has every node probed at once.
func (p *probes) hurry() {
	duty.Nudge(p.changed)
	for _, wake := range p.wake {
		duty.Nudge(wake)
	}
}

func (p *probes) record(region string, health routing.Health, sent time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if health.Table != nil && health.Table.Supersedes(p.latest) {
		p.latest = *health.Table
		duty.Nudge(p.changed)
	}
	f := p.regions[region]
	last := &f.nodes[slices.IndexFunc(f.nodes, func(n routing.Health) bool { return n.Name == health.Name })]
	if last.NodeStatus != health.NodeStatus {
		duty.Nudge(p.changed)
	}
	*last = health
	f.note(slices.ContainsFunc(f.nodes, func(n routing.Health) bool { return n.Ready }), sent)
	f.cells[health.Cell].note(slices.ContainsFunc(f.nodes, func(n routing.Health) bool { return n.Cell == health.Cell && (n.Ready || n.Spare) }), sent)
}

func (p *probes) latestTable() routing.Table {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

// summary sums up the nodes' answers as one of the region.
func (f findings) summary() routing.Health {
	var sum routing.Health
	sessions := map[int]int{} // by cell
	for _, node := range f.nodes {
		sum.Clients += node.Clients
		sessions[node.Cell] = max(sessions[node.Cell], node.Sessions)
		sum.Writable = sum.Writable || node.Writable
		if node.Leader {
			sum.Following = node.Following
		}
		if node.Ready && (node.Leader || !sum.Ready) {
			sum.Ready, sum.Progress, sum.LagMS, sum.Problems = true, node.Progress, node.LagMS, node.Problems
		}
	}
	for _, count := range sessions {
		sum.Sessions += count
	}
	return sum
}

func (p *probes) view() rules.View {
	p.mu.Lock()
	defer p.mu.Unlock()
	view := rules.View{}
	for name, f := range p.regions {
		sum, cells := f.summary(), map[int]rules.CellOpinion{}
		for number, cell := range f.cells {
			cells[number] = rules.CellOpinion{Healthy: cell.healthy, For: time.Since(cell.since)}
		}
		view[name] = rules.Opinion{
			Healthy: f.healthy, For: time.Since(f.since), Progress: sum.Progress, Blocked: sum.Blocked != "", Unsettled: sum.Unsettled > 0, Sessions: sum.Sessions,
			Leaderless: !slices.ContainsFunc(f.nodes, func(n routing.Health) bool { return n.Leader }), Cells: cells,
		}
	}
	return view
}

// snapshot returns a copy of the findings, by region.
func (p *probes) snapshot() map[string]findings {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := make(map[string]findings, len(p.regions))
	for name, f := range p.regions {
		all[name] = findings{nodes: slices.Clone(f.nodes), spell: f.spell}
	}
	return all
}
