// Package links keeps a region linked with every other in the routing table, and knows how the links stand. It says which
// links there are to be; replication/follow and replication/link do the work in the databases.
package links

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/region/keeper"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/follow"
	"github.com/roskva/roskva/replication/link"
)

const (
	// A link is looked at every tendInterval, or sooner when the table has changed. One that has failed at costly work rests
	// for twice as long each time, up to longestRest.
	tendInterval = 500 * time.Millisecond
	longestRest  = 8 * time.Second
	tablePoll    = 100 * time.Millisecond
	boundTimeout = 30 * time.Second
)

// Tender looks after one region's links. Every node has one, and the region's leader runs it.
type Tender struct {
	Config config.Node
	DB     *database.DB
	Ledger *keeper.Ledger
	// Table returns the routing table that the node knows.
	Table func() (routing.Table, context.Context)
	Log   *slog.Logger

	mu     sync.Mutex // guards the rest
	states map[string]linkState
	survey link.Survey
}

type linkState struct {
	follow.State
	epoch int64 // of the table that it was found under
}

func (t *Tender) ends() *link.Links { return link.New(t.DB, t.Config.Home().Number) }

// others returns the other regions in the config.
func (t *Tender) others() []config.Region {
	home := t.Config.Home().Name
	return slices.DeleteFunc(slices.Clone(t.Config.Regions), func(r config.Region) bool { return r.Name == home })
}

// Check says what keeps the database from being linked. It writes nothing.
func (t *Tender) Check(ctx context.Context) error {
	if len(t.others()) == 0 {
		return nil
	}
	return t.ends().Check(ctx, len(t.others()))
}

// Publish lets the other regions subscribe.
func (t *Tender) Publish(ctx context.Context) error {
	if len(t.others()) == 0 {
		return nil
	}
	return t.ends().Publish(ctx)
}

// Following says how the links stand in epoch. Only the node that tends them knows.
func (t *Tender) Following(epoch int64) routing.Following {
	t.mu.Lock()
	defer t.mu.Unlock()
	following := routing.Following{Replication: routing.Replication{
		Conflicts: t.survey.Conflicts, Unreplicated: t.survey.Unreplicated, UnreplicatedCount: t.survey.UnreplicatedCount,
		LongWrite: t.survey.LongWrite,
	}}
	for _, region := range t.others() {
		state, tended := t.states[region.Name]
		retained, exists := t.survey.Retained[region.Number]
		if tended || exists {
			following.Links = append(following.Links, routing.Link{
				Peer: region.Name, RetainedBytes: retained, Waiting: state.Reason, Cause: routing.Cause(state.Cause),
			})
		}
		following.Unsettled += state.Unsettled
		if state.Blocked && state.epoch == epoch {
			following.Blocked = state.Reason
		}
		if state.Resync != nil {
			following.Resync = new(routing.Resync(*state.Resync))
		}
	}
	return following
}

// Run tends the links until ctx ends.
func (t *Tender) Run(ctx context.Context) {
	t.mu.Lock()
	t.states = map[string]linkState{}
	t.mu.Unlock()
	var all sync.WaitGroup
	for _, region := range t.others() {
		all.Go(func() { t.tend(ctx, region) })
	}
	duty.Every(ctx, t.Log, "keep the slots within bounds", time.Second, boundTimeout, t.bound)
	all.Wait()
	t.mu.Lock()
	t.states, t.survey = nil, link.Survey{}
	t.mu.Unlock()
}

// role is what the table says of the link from one region.
type role struct {
	deployment      string
	epoch           int64
	linked, primary bool
}

func (t *Tender) role(peer string) role {
	table, _ := t.Table()
	return role{table.Deployment, table.Epoch, table.Has(peer) && table.Has(t.Config.Home().Name), table.Primary == peer}
}

// tend looks after the link from one region. Whatever it is doing ends when the link's role changes.
func (t *Tender) tend(ctx context.Context, region config.Region) {
	for ctx.Err() == nil {
		role := t.role(region.Name)
		term, end := context.WithCancel(ctx)
		var tending sync.WaitGroup
		if role.linked {
			tending.Go(func() { t.follow(term, region, role) })
		}
		for _, epoch := t.Table(); t.role(region.Name) == role && ctx.Err() == nil; _, epoch = t.Table() {
			select {
			case <-ctx.Done():
			case <-epoch.Done():
			case <-duty.Tick(tablePoll):
			}
		}
		end()
		tending.Wait()
		t.mu.Lock()
		delete(t.states, region.Name)
		t.mu.Unlock()
	}
}

func (t *Tender) follow(ctx context.Context, region config.Region, role role) {
	var last follow.State
	follower := &follow.Follower{
		DB: t.DB, Number: t.Config.Home().Number, Peer: link.Peer{Name: region.Name, Number: region.Number, DSN: region.Database, Subscription: region.Subscription}, Log: t.Log,
		Report: func(state follow.State) {
			t.mu.Lock()
			defer t.mu.Unlock()
			last, t.states[region.Name] = state, linkState{state, role.epoch}
		},
	}
	defer follower.Close()
	view := follow.View{Refuses: func(ledger json.RawMessage) error { return t.refuses(ledger, role) }}
	if role.primary {
		view.Epoch = role.epoch
	}
	trouble := duty.Trouble{Log: t.Log, Duty: "follow " + region.Name}
	for pause := tendInterval; ctx.Err() == nil; duty.Sleep(ctx, pause) {
		err := follower.Tend(ctx, view)
		trouble.Note(ctx, err)
		if pause = min(2*pause, longestRest); !errors.Is(err, follow.ErrCostly) {
			pause = tendInterval
		}
		if !role.primary && last == (follow.State{}) {
			pause = 4 * tendInterval // Nothing comes by this link.
		}
	}
}

// refuses says why a database with that ledger is not to be linked with.
func (t *Tender) refuses(ledger json.RawMessage, role role) error {
	switch theirs, err := keeper.DecodeLedger(ledger); {
	case err != nil:
		return fmt.Errorf("has a ledger that cannot be read: %w", err)
	case theirs.Table.Deployment != "" && theirs.Table.Deployment != role.deployment:
		return errors.New("belongs to another deployment; check its `database` in `regions`")
	case !theirs.Table.Has(t.Config.Home().Name):
		return errors.New("has not heard that this region is in the routing table") // Its nodes would drop the slot.
	}
	return nil
}

// bound drops the links with regions that have left the table, and the slots that hold too much.
func (t *Tender) bound(ctx context.Context) error {
	db, err := t.Ledger.Read(ctx)
	if err != nil {
		return err
	}
	table, home := db.Ledger.Table, t.Config.Home().Name
	var members, needed []int
	for _, region := range t.others() {
		if table.Has(region.Name) && table.Has(home) {
			members = append(members, region.Number)
		}
		if table.Primary == home && slices.Contains(db.Ledger.Counted(), region.Name) {
			needed = append(needed, region.Number)
		}
	}
	// A node whose config lacks a region cannot tell whose a slot is, so it counts every number that a region may have.
	if table.Has(home) && len(members) < len(table.Regions)-1 {
		members = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	}
	if table.Epoch > 0 {
		dropped, err := t.ends().Bound(ctx, members, needed, t.Config.Replication.MaxRetainedBytes)
		if len(dropped) > 0 {
			t.Log.Warn("dropped slots that were lost, or held more than replication.max_retained_bytes", "slots", dropped)
		}
		if err != nil {
			return err
		}
	}
	survey, err := t.ends().Survey(ctx)
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.survey = survey
	}
	return err
}
