package controller

import (
	"slices"
	"sync"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
)

// probes is what this controller has last found of every node.
type probes struct {
	wake    map[string]chan struct{} // by node; fixed
	changed chan struct{}            // see Controller.Changed

	mu      sync.Mutex
	regions map[string]*findings // the findings are guarded by mu
	latest  routing.Table        // of those that nodes have sent; guarded by mu
}

// findings are those of one region. Its spell is that of the region as a whole.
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

// hurry has every node probed at once, which also brings it the table, and wakes the reader of changed.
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

func (f findings) statuses() (nodes []routing.NodeStatus) {
	for _, node := range f.nodes {
		nodes = append(nodes, node.NodeStatus)
	}
	return nodes
}
