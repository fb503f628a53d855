package keeper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/replication/fence"
	"github.com/roskva/roskva/replication/link"
)

// PathOffer is on a node's peer port. It takes a region's number and answers with an Offer.
const PathOffer = "/offer"

const (
	linkInterval = 500 * time.Millisecond
	linkTimeout  = 5 * time.Second
)

// Offer is what a region that does not follow the primary needs, to tell why.
type Offer struct {
	Cut fence.Cut `json:"cut"`
	// Slot says that the database holds its entries for the region that asks.
	Slot bool `json:"slot"`
}

// Links keeps the region subscribed to every other, and knows why it does not follow the primary.
type Links struct {
	Config config.Node
	Ends   *link.Links
	Ledger *Ledger
	Peers  *peer.Client
	Log    *slog.Logger

	mu       sync.Mutex
	obstacle obstacle // guarded by mu
}

// obstacle is what keeps the region from following the primary of one epoch.
type obstacle struct {
	epoch  int64
	reason string
}

// Following says how the links stand in epoch. Only the node that tends them knows.
func (l *Links) Following(epoch int64) routing.Following {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.obstacle.epoch != epoch {
		return routing.Following{}
	}
	return routing.Following{Blocked: l.obstacle.reason}
}

func (l *Links) block(found obstacle) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if found != l.obstacle && found.reason != "" {
		l.Log.Warn("this region cannot follow the primary", "reason", found.reason)
	}
	l.obstacle = found
}

// Others returns the other regions.
func (l *Links) Others() []config.Region {
	home := l.Config.Home().Name
	return slices.DeleteFunc(slices.Clone(l.Config.Regions), func(r config.Region) bool { return r.Name == home })
}

// Publish makes this region's entries available to all others. Every node does it before it can begin an epoch.
func (l *Links) Publish(ctx context.Context) error {
	for _, region := range l.Others() {
		if err := l.Ends.Publish(ctx, peerOf(region)); err != nil {
			return err
		}
	}
	return nil
}

// Offer serves PathOffer.
func (l *Links) Offer(ctx context.Context, number int) (Offer, error) {
	cut, cutErr := l.Ledger.fence.Cut(ctx)
	slot, slotErr := l.Ends.Serves(ctx, link.Peer{Number: number})
	return Offer{Cut: cut, Slot: slot}, errors.Join(cutErr, slotErr)
}

// Run tends the links until ctx ends. The region's Raft leader runs it.
func (l *Links) Run(ctx context.Context) {
	var all sync.WaitGroup
	for _, region := range l.Others() {
		t := &tender{Links: l, region: region}
		all.Go(func() { duty.Every(ctx, l.Log, "follow "+region.Name, linkInterval, linkTimeout, t.tend) })
	}
	all.Wait()
	l.block(obstacle{})
}

// tender looks after the link from one region. Its fields belong to one goroutine.
type tender struct {
	*Links
	region     config.Region
	subscribed bool
	paused     *bool // nil until it has been set
	progress   routing.Progress
	turn       int
}

func (t *tender) tend(ctx context.Context) error {
	db, err := t.Ledger.Read(ctx)
	if err != nil {
		return err
	}
	table := db.Ledger.Table
	primary := table.Primary == t.region.Name
	if !t.subscribed {
		// A node answers only once its region has published. Subscribing earlier would make PostgreSQL log the DSN.
		if _, err := t.offer(ctx); err != nil {
			return err
		}
		if err := t.Ends.Subscribe(ctx, peerOf(t.region)); err != nil {
			if primary && db.Progress.Epoch == 0 {
				t.block(obstacle{table.Epoch, fmt.Sprintf("its database cannot subscribe to that of %s: %v", t.region.Name, err)})
			}
			return err
		}
		t.subscribed = true
	}
	reason := ""
	if primary {
		if reason, err = t.diagnose(ctx, db); err != nil {
			return err
		}
		t.block(obstacle{table.Epoch, reason})
	}
	// A link that cannot go on would fail, and log that, for ever.
	if paused := reason != ""; t.paused == nil || *t.paused != paused {
		if err := t.Ends.Enable(ctx, peerOf(t.region), !paused); err != nil {
			return err
		}
		t.paused = &paused
	}
	return nil
}

// diagnose says why nothing can come from the primary, if nothing has come since it last looked.
func (t *tender) diagnose(ctx context.Context, db rules.Reading) (string, error) {
	moved := db.Progress != t.progress && db.Progress.Epoch == db.Ledger.Table.Epoch
	if t.progress = db.Progress; moved || db.Ours {
		return "", nil
	}
	offer, err := t.offer(ctx)
	if err != nil {
		return "", err
	}
	gap, err := t.Ledger.fence.Compare(ctx, offer.Cut)
	switch {
	case err != nil:
		return "", err
	case gap.Stranded > 0:
		return fmt.Sprintf("its database holds %d stranded write(s), which %s did not have when it took over", gap.Stranded, t.region.Name), nil
	case !offer.Slot:
		return fmt.Sprintf("the database of %s has no replication slot for it, so changes are missing", t.region.Name), nil
	case gap.Short && offer.Cut.Epoch == db.Ledger.Table.Epoch:
		return fmt.Sprintf("its database lacks writes that %s had when it took over", t.region.Name), nil
	}
	return "", nil
}

func (t *tender) offer(ctx context.Context) (Offer, error) {
	t.turn++
	offer, err := peer.CallAny[Offer](ctx, t.Peers, t.Config.PeersOf(t.region.Name, t.turn), PathOffer, t.Config.Home().Number)
	if err != nil {
		return offer, fmt.Errorf("ask a node of %s: %w", t.region.Name, err)
	}
	return offer, nil
}

func peerOf(region config.Region) link.Peer {
	return link.Peer{Number: region.Number, DSN: region.Database}
}
