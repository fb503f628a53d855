package standing

import (
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/config"
)

// now is the database's clock, which pulses and the fence go by. It needs mu.
func (m *Monitor) now() time.Time { return m.db.Now.Add(time.Since(m.readAt)) }

// age is the time since a heartbeat, or since the node started if it has had none. It needs mu.
func (m *Monitor) age(heartbeat time.Time) time.Duration {
	if heartbeat.IsZero() {
		return time.Since(m.started)
	}
	return max(0, m.now().Sub(heartbeat))
}

// PulseInterval is how often a cell's leader commits a probe or a heartbeat.
func PulseInterval(cfg config.Node) time.Duration {
	return min(cfg.StaleAfter, cfg.Failover.DownAfter, cfg.Failover.Lease) / 8
}

// Stale says whether the node cannot show that it is current, and how long ago it last could.
func (m *Monitor) Stale() (time.Duration, bool) {
	_, heartbeat := m.sources.Pulse()
	m.mu.Lock()
	defer m.mu.Unlock()
	age := m.age(heartbeat)
	return age, heartbeat.IsZero() || age >= m.cfg.StaleAfter || m.readErr != nil
}

// CutOff says that the node hears neither from a majority of the controllers nor from the other side of its links.
// Waiting for a primary is then of no use.
func (m *Monitor) CutOff() bool {
	_, stale := m.Stale()
	m.mu.Lock()
	defer m.mu.Unlock()
	heard := 0
	for _, at := range m.heard {
		if time.Since(at) < m.cfg.Failover.DownAfter/2 {
			heard++
		}
	}
	lapsed := m.status.Primary == m.home && !m.db.Ledger.Fence.Admits(m.now())
	return (stale || lapsed) && 2*heard < len(m.cfg.Controllers)
}

// SetProblems says what is wrong with the region's tracked tables.
func (m *Monitor) SetProblems(problems []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.problems = problems
}

// probePatience is how late a probe may be. A database that is committing users' writes is busy and not broken, and a
// failover would only bring their load to the next.
func (m *Monitor) probePatience() time.Duration {
	patience := m.cfg.Failover.DownAfter / 2
	if time.Since(m.sources.Committed()) < 2*patience {
		return max(patience, m.cfg.Failover.MaxLag)
	}
	return patience
}

// Health is the business check: Raft has a leader, the database commits, and a probe comes back through the feed.
func (m *Monitor) Health() routing.Health {
	leader := m.sources.Leader()
	probe, heartbeat := m.sources.Pulse()
	m.mu.Lock()
	defer m.mu.Unlock()
	life, hasShards := m.status.LifeOf(m.home, m.cell)
	health := routing.Health{
		NodeStatus: routing.NodeStatus{Name: m.cfg.Name, Cell: m.cell, Leader: leader == m.cfg.Name && m.chief()},
		Progress:   m.db.Progress,
		Writable:   m.readErr == nil && m.status.Primary == m.home && m.db.Ledger.Fence.Admits(m.now()),
		Following:  m.sources.Following(m.status.Epoch),
		Problems:   m.problems,
		Configured: m.cfg.RegionNames(),
	}
	if m.status.Primary != m.home {
		// Heartbeats come at intervals, so one that is younger than an interval shows no lag.
		health.LagMS = max(0, m.age(heartbeat)-PulseInterval(m.cfg)).Milliseconds()
		for i, link := range health.Links {
			if link.Peer == m.status.Primary {
				health.Links[i].LagMS = health.LagMS
			}
		}
	}
	switch {
	case len(m.leaving.heirs) > 0, !m.leaving.by.IsZero() && len(m.cells(m.cfg.Home()).URLs) > 0:
		health.Reason = "it is stopping"
	case m.readErr != nil:
		health.Reason = "its database does not answer"
	case leader == "":
		health.Reason = "its Raft group has no leader"
	case m.now().Sub(probe) > m.probePatience():
		health.Reason = "no recent probe has come back through its database and Raft"
	default:
		health.Reason = rules.Unfit(m.db, m.home)
	}
	if hasShards {
		health.Sessions = m.sources.Sessions(life)
	} else if health.Reason == "" {
		health.Spare, health.Reason = true, "the controllers have not given its cell any shards"
	}
	health.Ready = health.Reason == ""
	return health
}

// Status returns the table with what the controllers last found; with no controllers, with what this node finds.
func (m *Monitor) Status(clients int) routing.Status {
	health := m.Health()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.cfg.Controllers) > 0 {
		return m.status
	}
	status := routing.Status{}.With(m.status.Table)
	for i := range status.Regions {
		row := &status.Regions[i]
		if row.Name != m.home {
			status.Warnings = append(status.Warnings, routing.Lacks("node "+m.cfg.Name, row.Name))
			continue
		}
		row.Problems, row.Replication, row.Sessions = health.Problems, health.Replication, health.Sessions
		row.Writable, row.Clients, row.Nodes = health.Writable, clients, []routing.NodeStatus{health.NodeStatus}
	}
	return status
}

// Replication returns how the region's links stand: as this node finds them if it leads, and else as the last probe
// said. It reports whether that is known, which it is not once the probes have stopped.
func (m *Monitor) Replication() (routing.Replication, bool) {
	if health := m.Health(); health.Leader {
		return health.Replication, true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	row := m.status.Row(m.home)
	for _, at := range m.heard {
		if time.Since(at) < m.cfg.Failover.DownAfter {
			return row.Replication, row.Led()
		}
	}
	return routing.Replication{}, false
}
