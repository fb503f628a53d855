package region

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/region/keeper"
	"github.com/roskva/roskva/region/pump"
	"github.com/roskva/roskva/region/standing"
	"github.com/roskva/roskva/region/switches"
	"github.com/roskva/roskva/replication/feed"
	"github.com/roskva/roskva/replication/stranded"
	"github.com/roskva/roskva/replication/tables"
	"github.com/roskva/roskva/replication/touches"
)

const (
	settleInterval = 500 * time.Millisecond
	flagsInterval  = 100 * time.Millisecond
)

// lead does the duties that each cell has, for as long as this node leads its Raft group; and the region's, while
// the cell is chief.
func (n *Node) lead(ctx context.Context) {
	log := feed.New(n.db, n.cfg.PollInterval)
	log.Seen = n.observers.Changed

	var duties sync.WaitGroup
	defer duties.Wait()
	duties.Go(func() {
		pump.Run(ctx, pump.Config{State: n.state, Proposer: n.group, Source: log, ForgetAfter: n.cfg.ForgetAfter, Logger: n.log})
	})
	duties.Go(func() { n.sessions.Lead(ctx) })
	duties.Go(func() { duty.Every(ctx, n.log, "hear of commits", time.Second, 0, log.Listen) })
	for ctx.Err() == nil {
		chief, rank := n.standing.Chief()
		term, end := context.WithCancel(ctx)
		stop := context.AfterFunc(rank, end)
		if chief {
			n.leadRegion(term, log)
		} else {
			// A heartbeat would tell clients that they are current, even while no chief publishes the application's changes.
			n.log.Info("leading the cell", "cell", n.cfg.Cell())
			n.keepPulse(term, log.Probe)
		}
		stop()
		end()
	}
}

func (n *Node) keepPulse(ctx context.Context, pulse func(context.Context) error) {
	duty.Every(ctx, n.log, "keep a pulse", standing.PulseInterval(n.cfg), n.cfg.Failover.DownAfter, pulse)
}

// leadRegion does the duties that a region has once, until ctx ends. The node that does them is called the region's leader.
func (n *Node) leadRegion(ctx context.Context, log *feed.Feed) {
	n.log.Info("leading the region")
	prune := func(ctx context.Context) error {
		return errors.Join(log.Prune(ctx, n.cfg.LogRetention, n.cfg.IdempotencyRetention), stranded.Prune(ctx, n.db))
	}
	collect := func(ctx context.Context) error { return log.CollectTombstones(ctx, n.cfg.TombstoneRetention) }

	var duties sync.WaitGroup
	duties.Go(func() { keeper.Keeper{Config: n.cfg, Ledger: n.ledger, Peers: n.peers, Log: n.log}.Run(ctx) })
	duties.Go(func() { n.links.Run(ctx) })
	duties.Go(func() { n.observers.Lead(ctx) })
	duties.Go(func() { n.waiter.AnswerTickets(ctx, n.log) })
	duties.Go(func() { n.keepPulse(ctx, log.Pulse) })
	duties.Go(func() { duty.Every(ctx, n.log, "prune the log", n.cfg.LogRetention/4, 0, prune) })
	duties.Go(func() {
		duty.Every(ctx, n.log, "collect tombstones", min(n.cfg.TombstoneRetention/4, time.Hour), 0, collect)
	})
	duties.Go(func() { duty.Every(ctx, n.log, "log the sequences", time.Second, time.Minute, log.NoteSequences) })
	duties.Go(func() { duty.Every(ctx, n.log, "settle stranded transactions", settleInterval, 0, n.settle) })
	duties.Go(func() {
		publisher := touches.New(touches.Config{DB: n.db, Write: n.writes.Write, IDBytes: n.cfg.Limits.IDBytes, Log: n.log})
		duty.Every(ctx, n.log, "publish the application's changes", n.cfg.PollInterval, 0, publisher.Drain)
	})
	duties.Go(func() {
		duty.Every(ctx, n.log, "look after the tracked tables", time.Second, time.Minute,
			func(ctx context.Context) error { return tables.CheckShapes(ctx, n.db) })
	})
	duties.Go(func() {
		flags := &switches.Flags{Region: n.cfg.Home().Name, Table: n.table, Objects: n.objects}
		duty.Every(ctx, n.log, "publish the flags", flagsInterval, 10*time.Second, flags.Publish)
	})
	duties.Wait()
}

func (n *Node) settle(ctx context.Context) error {
	// A transaction whose receipt or tombstone may be gone could be made twice, or bring a deleted object back.
	age := min(n.cfg.Replication.ReplayAge, n.cfg.IdempotencyRetention, n.cfg.TombstoneRetention)
	outcomes, err := stranded.Settle(ctx, n.db, stranded.Policy{Age: age, SQL: n.cfg.Replication.ReplaySQL})
	if len(outcomes) > 0 {
		n.log.Warn("settled stranded transactions; `roskva conflicts list` shows those that are parked",
			"replayed", outcomes["replayed"], "superseded", outcomes["superseded"], "parked", outcomes["parked"])
	}
	return err
}
