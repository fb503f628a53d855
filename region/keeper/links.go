package keeper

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
	"github.com/roskva/roskva/internal/format"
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

// Links keeps the region linked with every other in the table, and knows how the links stand.
type Links struct {
	Config config.Node
	DB     *database.DB
	Ledger *Ledger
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

func (l *Links) ends() *link.Links { return link.New(l.DB, l.Config.Home().Number) }

// others returns the other regions in the config.
func (l *Links) others() []config.Region {
	home := l.Config.Home().Name
	return slices.DeleteFunc(slices.Clone(l.Config.Regions), func(r config.Region) bool { return r.Name == home })
}

// Check says what keeps the database from being linked. It writes nothing.
func (l *Links) Check(ctx context.Context) error {
	if len(l.others()) == 0 {
		return nil
	}
	return l.ends().Check(ctx, len(l.others()))
}

// Publish lets the other regions subscribe.
func (l *Links) Publish(ctx context.Context) error {
	if len(l.others()) == 0 {
		return nil
	}
	return l.ends().Publish(ctx)
}

// Following says how the links stand in epoch. Only the node that tends them knows.
func (l *Links) Following(epoch int64) routing.Following {
	l.mu.Lock()
	defer l.mu.Unlock()
	following := routing.Following{Replication: routing.Replication{
		Conflicts: l.survey.Conflicts, Unreplicated: l.survey.Unreplicated, UnreplicatedCount: l.survey.UnreplicatedCount,
		LongWrite: l.survey.LongWrite,
	}}
	for _, region := range l.others() {
		state, tended := l.states[region.Name]
		retained, exists := l.survey.Retained[region.Number]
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

// Run tends the links until ctx ends. The region's Raft leader runs it.
func (l *Links) Run(ctx context.Context) {
	l.mu.Lock()
	l.states = map[string]linkState{}
	l.mu.Unlock()
	var all sync.WaitGroup
	for _, region := range l.others() {
		all.Go(func() { l.tend(ctx, region) })
	}
	duty.Every(ctx, l.Log, "keep the slots within bounds", time.Second, boundTimeout, l.bound)
	all.Wait()
	l.mu.Lock()
	l.states, l.survey = nil, link.Survey{}
	l.mu.Unlock()
}

// role is what the table says of the link from one region.
type role struct {
	deployment      string
	epoch           int64
	linked, primary bool
}

func (l *Links) role(peer string) role {
	table, _ := l.Table()
	return role{table.Deployment, table.Epoch, table.Has(peer) && table.Has(l.Config.Home().Name), table.Primary == peer}
}

// tend looks after the link from one region. Whatever it is doing ends when the link's role changes.
func (l *Links) tend(ctx context.Context, region config.Region) {
	for ctx.Err() == nil {
		role := l.role(region.Name)
		term, end := context.WithCancel(ctx)
		var tending sync.WaitGroup
		if role.linked {
			tending.Go(func() { l.follow(term, region, role) })
		}
		for _, epoch := l.Table(); l.role(region.Name) == role && ctx.Err() == nil; _, epoch = l.Table() {
			select {
			case <-ctx.Done():
			case <-epoch.Done():
			case <-duty.Tick(tablePoll):
			}
		}
		end()
		tending.Wait()
		l.mu.Lock()
		delete(l.states, region.Name)
		l.mu.Unlock()
	}
}

func (l *Links) follow(ctx context.Context, region config.Region, role role) {
	var last follow.State
	follower := &follow.Follower{
		DB: l.DB, Number: l.Config.Home().Number, Peer: link.Peer{Name: region.Name, Number: region.Number, DSN: region.Database, Subscription: region.Subscription}, Log: l.Log,
		Report: func(state follow.State) {
			l.mu.Lock()
			defer l.mu.Unlock()
			last, l.states[region.Name] = state, linkState{state, role.epoch}
		},
	}
	defer follower.Close()
	view := follow.View{Refuses: func(ledger json.RawMessage) error { return l.refuses(ledger, role) }}
	if role.primary {
		view.Epoch = role.epoch
	}
	trouble := duty.Trouble{Log: l.Log, Duty: "follow " + region.Name}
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
func (l *Links) refuses(ledger json.RawMessage, role role) error {
	var theirs record
	switch err := format.Unmarshal(ledger, recordFormat, &theirs); {
	case err != nil:
		return fmt.Errorf("has a ledger that cannot be read: %w", err)
	case theirs.Table.Deployment != "" && theirs.Table.Deployment != role.deployment:
		return errors.New("belongs to another deployment; check its `database` in `regions`")
	case !theirs.Table.Has(l.Config.Home().Name):
		return errors.New("has not heard that this region is in the routing table") // Its nodes would drop the slot.
	}
	return nil
}

// bound drops the links with regions that have left the table, and the slots that hold too much.
func (l *Links) bound(ctx context.Context) error {
	db, err := l.Ledger.Read(ctx)
	if err != nil {
		return err
	}
	table, home := db.Ledger.Table, l.Config.Home().Name
	var members, needed []int
	for _, region := range l.others() {
		if table.Has(region.Name) && table.Has(home) {
			members = append(members, region.Number)
		}
		if table.Primary == home && slices.Contains(db.Ledger.Counted(), region.Name) {
			needed = append(needed, region.Number)
		}
	}
	// A node whose config lacks a region cannot tell whose a slot is.
	if table.Has(home) && len(members) < len(table.Regions)-1 {
		members = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	}
	if table.Epoch > 0 {
		dropped, err := l.ends().Bound(ctx, members, needed, l.Config.Replication.MaxRetainedBytes)
		if len(dropped) > 0 {
			l.Log.Warn("dropped slots that were lost, or held more than replication.max_retained_bytes", "slots", dropped)
		}
		if err != nil {
			return err
		}
	}
	survey, err := l.ends().Survey(ctx)
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.survey = survey
	}
	return err
}
