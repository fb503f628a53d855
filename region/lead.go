package region

import (
	"context"
	"sync"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/region/keeper"
	"github.com/roskva/roskva/region/pump"
	"github.com/roskva/roskva/region/standing"
	"github.com/roskva/roskva/replication/feed"
	"github.com/roskva/roskva/replication/tables"
	"github.com/roskva/roskva/replication/touches"
)

// lead does the duties that a region has once, for as long as this node leads its Raft group.
func (n *Node) lead(ctx context.Context) {
	n.log.Info("leading the region")
	log := feed.New(n.db, n.cfg.PollInterval)
	prune := func(ctx context.Context) error { return log.Prune(ctx, n.cfg.LogRetention, n.cfg.IdempotencyRetention) }

	var duties sync.WaitGroup
	duties.Go(func() { keeper.Keeper{Config: n.cfg, Ledger: n.ledger, Peers: n.peers, Log: n.log}.Run(ctx) })
	duties.Go(func() { n.links.Run(ctx) })
	duties.Go(func() {
		pump.Run(ctx, pump.Config{State: n.state, Proposer: n.group, Source: log, ForgetAfter: n.cfg.ForgetAfter, Logger: n.log})
	})
	duties.Go(func() { n.waiter.AnswerTickets(ctx, n.log) })
	duties.Go(func() { duty.Every(ctx, n.log, "hear of commits", time.Second, 0, log.Listen) })
	duties.Go(func() {
		duty.Every(ctx, n.log, "keep a pulse", standing.PulseInterval(n.cfg), n.cfg.Failover.DownAfter, log.Pulse)
	})
	duties.Go(func() { duty.Every(ctx, n.log, "prune the log", n.cfg.LogRetention/4, 0, prune) })
	duties.Go(func() {
		publisher := touches.New(touches.Config{DB: n.db, Write: n.writes.Write, IDBytes: n.cfg.Limits.IDBytes, Log: n.log})
		duty.Every(ctx, n.log, "publish the application's changes", n.cfg.PollInterval, 0, publisher.Drain)
	})
	duties.Go(func() {
		duty.Every(ctx, n.log, "look after the tracked tables", time.Second, time.Minute,
			func(ctx context.Context) error { return tables.CheckShapes(ctx, n.db) })
	})
	duties.Wait()
}
