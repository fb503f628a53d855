package region

import (
	"slices"
	"time"

	"github.com/roskva/roskva/region/early"
	"github.com/roskva/roskva/region/state"
)

// newRelay has the region's nodes told of each commit of objects.
func (n *Node) newRelay() *early.Relay {
	cfg := early.Config{State: n.state, Peers: n.peers, Log: n.log}
	cfg.Wake = func() {
		n.toldOfCommit.Store(time.Now().UnixNano())
		n.db.Wake()
	}
	for _, node := range n.cfg.Home().Nodes {
		if node.InCell() != n.cfg.Cell() {
			cfg.OtherCells = append(cfg.OtherCells, node.Peer)
		} else if node.Name != n.cfg.Name {
			cfg.Others = append(cfg.Others, node.Peer)
		}
	}
	relay := early.New(cfg)
	n.objects.Committed = func(run string, versions []state.Version) { relay.Tell(state.Early{Run: run, Versions: versions}) }
	return relay
}

// committed returns when a write last committed in the region's database, through any of its nodes.
func (n *Node) committed() time.Time {
	return slices.MaxFunc([]time.Time{n.writes.Committed(), time.Unix(0, n.toldOfCommit.Load())}, time.Time.Compare)
}
