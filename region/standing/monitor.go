// Package standing is what a node knows of its place: the routing table, and whether it is healthy and current.
package standing

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/notifier"
)

// readsPerLease is how often the node reads its database's ledger.
const readsPerLease = 16

// Ledger is the region's ledger in its database.
type Ledger interface {
	Read(ctx context.Context) (rules.Reading, error)
	Learn(ctx context.Context, table routing.Table) error
	// Wake says that another node has recorded a table.
	Wake()
}

// Clients are the node's open connections.
type Clients interface {
	SetStale(stale bool)
	SetMove(move notifier.Move)
}

// Sources are the parts of the node that a Monitor asks.
type Sources struct {
	Ledger Ledger
	// Leader returns the name of its cell's Raft leader, or "".
	Leader func() string
	// Pulse returns the times of the last probe and the last heartbeat that came through the feed and Raft.
	Pulse func() (probe, heartbeat time.Time)
	// Following says how the region's links stand in an epoch. The caller owns the result.
	Following func(epoch int64) routing.Following
	// Committed returns when a write last committed in the region's database.
	Committed func() time.Time
	// Sessions counts the sessions that are open in a life of the cell.
	Sessions func(life uint64) int
}

// Monitor keeps a node's standing up to date. Its methods never wait for the database.
type Monitor struct {
	cfg     config.Node
	home    string
	cell    int
	started time.Time
	sources Sources
	told    chan struct{} // wakes Run when a probe has brought a new table, or the node is leaving

	mu         sync.Mutex // guards the rest
	status     routing.Status
	heard      map[string]time.Time // when each controller last probed
	foundReady map[string]time.Time // when some controller last found each node ready
	epoch      context.Context      //nolint:containedctx // It stands for the table's epoch, not for a call.
	endEpoch   context.CancelFunc
	rank       context.Context //nolint:containedctx // It stands for the time in which the cell is chief, or is not.
	endRank    context.CancelFunc
	db         rules.Reading
	readAt     time.Time // when db was read
	readErr    error     // of the last attempt
	problems   []string
	leaving    leaving
}

// New returns a monitor that has read the database once, however long that took.
func New(ctx context.Context, cfg config.Node, sources Sources) (*Monitor, error) {
	m := &Monitor{cfg: cfg, home: cfg.Home().Name, cell: cfg.Cell(), started: time.Now(), sources: sources, heard: map[string]time.Time{}, foundReady: map[string]time.Time{}, told: make(chan struct{}, 1)}
	m.epoch, m.endEpoch = context.WithCancel(context.Background())
	m.rank, m.endRank = context.WithCancel(context.Background())
	return m, m.refresh(ctx)
}

// Run reads the database, records new tables there, and tells clients when the node is stale or does not serve.
func (m *Monitor) Run(ctx context.Context, clients Clients, log *slog.Logger) {
	trouble := duty.Trouble{Log: log, Duty: "reach the database"}
	refreshed, wasReady := make(chan struct{}, 1), false
	var marker sync.WaitGroup
	defer marker.Wait()
	marker.Go(func() { m.markStale(ctx, clients, refreshed) })
	for {
		tick := duty.Tick(m.cfg.Failover.Lease / readsPerLease)
		bounded, cancel := context.WithTimeout(ctx, m.cfg.Failover.Lease/2)
		trouble.Note(ctx, m.refresh(bounded))
		cancel()
		duty.Nudge(refreshed)
		if health := m.Health(); health.Ready != wasReady {
			if wasReady = health.Ready; !wasReady {
				log.Warn("the node is not ready", "why", health.Reason)
			}
		}
		clients.SetMove(m.Move())
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-m.told:
		}
	}
}

// markStale keeps a time of its own, since a frozen database holds up a refresh for half a lease, which may be far
// longer than stale_after.
func (m *Monitor) markStale(ctx context.Context, clients Clients, refreshed <-chan struct{}) {
	for wasStale := true; ; {
		select {
		case <-ctx.Done():
			return
		case <-refreshed:
		case <-time.After(PulseInterval(m.cfg)):
		}
		if _, stale := m.Stale(); stale != wasStale {
			wasStale = stale
			clients.SetStale(stale)
		}
	}
}

func (m *Monitor) refresh(ctx context.Context) error {
	m.mu.Lock()
	table, recorded := m.status.Table, m.db.Ledger.Table
	m.mu.Unlock()
	var (
		db  rules.Reading
		err error
	)
	if table.Supersedes(recorded) {
		err = m.sources.Ledger.Learn(ctx, table)
	}
	if err == nil {
		db, err = m.sources.Ledger.Read(ctx)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.readErr = err; err == nil {
		m.db, m.readAt = db, time.Now()
		if db.Ledger.Table.Supersedes(m.status.Table) {
			m.adopt(m.status.With(db.Ledger.Table))
		}
		if db.Ledger.Table.Supersedes(recorded) {
			m.sources.Ledger.Wake()
		}
	}
	return err
}

// adopt needs mu.
func (m *Monitor) adopt(status routing.Status) {
	if status.Epoch != m.status.Epoch {
		m.endEpoch()
		m.epoch, m.endEpoch = context.WithCancel(context.Background())
	}
	was := m.chief()
	if m.status = status; m.chief() != was {
		m.endRank()
		m.rank, m.endRank = context.WithCancel(context.Background())
	}
}

// Tell takes a controller's status. It refuses one that contradicts the database.
func (m *Monitor) Tell(probe routing.Probe) error {
	status := probe.Status
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, _, err := rules.Learn(m.db, status.Table, rules.Timing(m.cfg.Failover)); err != nil {
		return wire.Conflictf("%v", err)
	}
	m.heard[probe.From] = time.Now()
	m.noteReady(status)
	if status.Supersedes(m.status.Table) {
		m.wake()
	}
	if !m.status.Supersedes(status.Table) {
		m.adopt(status)
	}
	return nil
}

func (m *Monitor) wake() { duty.Nudge(m.told) }

// Table returns the latest table that the node knows, and a context that ends when it learns of a later epoch.
func (m *Monitor) Table() (routing.Table, context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status.Table, m.epoch
}
