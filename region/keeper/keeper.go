package keeper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/replication/fence"
)

const (
	ticksPerLease = 10
	// maxSteps bounds the steps that follow each other without an event.
	maxSteps = 8
)

// Keeper carries out what rules.Keeper decides. The region's leader runs it.
type Keeper struct {
	Config config.Node
	Ledger *Ledger
	Peers  *peer.Client
	Log    *slog.Logger
}

// run is one term of a Keeper. Only its loop touches state and turn.
type run struct {
	Keeper
	state    rules.Keeper
	turn     int // spreads requests for promises over a region's nodes, so that a frozen one holds up only some
	promises chan rules.Promised
	calls    sync.WaitGroup
}

// Run keeps the region's fence, until ctx ends.
func (k Keeper) Run(ctx context.Context) {
	r := &run{Keeper: k, state: rules.Keeper{Region: k.Config.Home().Name, Timing: k.Ledger.timing}, promises: make(chan rules.Promised)}
	defer r.calls.Wait()
	ticker := time.NewTicker(r.Ledger.timing.Lease / ticksPerLease)
	defer ticker.Stop()
	trouble := duty.Trouble{Log: k.Log, Duty: "keep the fence"}
	for event := rules.Event(rules.Tick{}); ; {
		trouble.Note(ctx, r.handle(ctx, event))
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			event = rules.Tick{}
			r.turn++
		case event = <-r.promises:
		case <-k.Ledger.learned:
			event = nil
		}
	}
}

func (r *run) handle(ctx context.Context, event rules.Event) error {
	dbCtx, cancel := context.WithTimeout(ctx, r.Ledger.timing.Lease/2)
	defer cancel()
	for range maxSteps {
		db, err := r.Ledger.Read(dbCtx)
		if err == nil && rules.InDoubt(db, r.state.Region) {
			db, err = r.Ledger.read(dbCtx, true)
		}
		if err != nil {
			return err
		}
		var actions []rules.Action
		r.state, actions = r.state.Step(db, event)
		event = nil
		again := false
		for _, action := range actions {
			switch action := action.(type) {
			case rules.Ask:
				nodes := r.Config.PeersOf(action.Region, r.turn)
				r.calls.Go(func() { r.ask(ctx, action, nodes) })
			case rules.Request:
				r.calls.Go(func() { r.request(ctx, action.Change) })
			case rules.Seal:
				again = true
				if err := r.Ledger.seal(dbCtx, db, action); err == nil {
					r.Log.Info("sealed the epoch, to hand it over", "to", db.Ledger.Table.Handover.To)
				} else if !errors.Is(err, fence.ErrChanged) {
					event = rules.Obstructed{Handover: db.Ledger.Table.Handover.ID, Why: fmt.Sprintf("in %s, %v", r.state.Region, err)}
				}
			default:
				again, err = true, r.apply(dbCtx, db, action)
			}
		}
		if err != nil && !errors.Is(err, fence.ErrChanged) {
			return err
		}
		if !again {
			break
		}
	}
	return nil
}

// apply carries out an action on the database.
func (r *run) apply(ctx context.Context, db rules.Reading, action rules.Action) (err error) {
	switch action := action.(type) {
	case rules.Store:
		if err = r.Ledger.store(ctx, db, action); err == nil && !db.Ledger.Fence.Admits(db.Now) && action.Ledger.Fence.Admits(db.Now) {
			r.Log.Info("admitting writes", "epoch", db.Progress.Epoch, "counted", action.Ledger.Counted())
		}
	case rules.BeginEpoch:
		if err = r.Ledger.fence.BeginEpoch(ctx, db.Revision, db.Run, action.Epoch, action.Whole); err == nil {
			r.Log.Info("recorded the cut", "epoch", action.Epoch)
		}
	case rules.CloseEpoch:
		if err = r.Ledger.fence.CloseEpoch(ctx, action.Epoch); err == nil && action.Epoch == db.Ledger.Table.Epoch {
			r.Log.Warn("closed the epoch: the database has gone back in time, and another region has what it lost", "epoch", action.Epoch)
		} else if err == nil {
			r.Log.Info("closed the epoch", "epoch", action.Epoch, "primary", db.Ledger.Table.Primary)
		}
	}
	return err
}

// ask asks a region for a promise. The rules cope with one that gets no answer.
func (r *run) ask(ctx context.Context, ask rules.Ask, nodes []string) {
	ctx, cancel := context.WithTimeout(ctx, r.Ledger.timing.Lease/2)
	defer cancel()
	reply, err := peer.CallAny[routing.PromiseReply](ctx, r.Peers, nodes, routing.PathPromise, ask.Request)
	if err == nil && reply.Table.Supersedes(ask.Request.Table) {
		err = r.Ledger.Learn(ctx, reply.Table)
	}
	if err != nil {
		r.Log.Debug("no promise", "region", ask.Region, "error", err)
	} else if reply.Granted {
		select {
		case r.promises <- rules.Promised{Ask: ask, Progress: reply.Progress, Unsure: reply.Unsure}:
		case <-ctx.Done():
		}
	}
}

// request asks all controllers at once, since some may be silent. At most one of the requests can succeed.
func (r *run) request(ctx context.Context, change routing.Change) {
	ctx, cancel := context.WithTimeout(ctx, r.Ledger.timing.Lease/2)
	defer cancel()
	var calls sync.WaitGroup
	for _, controller := range r.Config.Controllers {
		calls.Go(func() {
			table, err := peer.Call[routing.Table](ctx, r.Peers, controller.Peer, routing.PathChange, change)
			if err == nil {
				err = r.Ledger.Learn(ctx, table)
			}
			r.Log.Debug("asked for a change", "controller", controller.Name, "change", change.Kind, "region", change.Region, "error", err)
		})
	}
	calls.Wait()
}
