package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
)

// probesPerVerdict is how many probes of each node fit into failover.down_after.
const probesPerVerdict = 8

func (c *Controller) probeInterval() time.Duration { return c.timing.DownAfter / probesPerVerdict }

// probeTimeout is how long a node has to answer. It also bounds the calls on other controllers that no verdict waits for.
func (c *Controller) probeTimeout() time.Duration { return c.timing.DownAfter / 4 }

// watch probes one node until ctx ends, also while the table omits its region: that is how the node learns so.
func (c *Controller) watch(ctx context.Context, region string, node config.NodeAddress) {
	for {
		tick := duty.Tick(c.probeInterval())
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
	table, timeout := c.machine.Table(), c.probeTimeout()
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

// answered tells a node's own answer, which names at least its region, from the record of a probe that failed.
func answered(node routing.Health) bool { return len(node.Configured) > 0 }
