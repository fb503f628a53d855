package follow

import (
	"context"
	"errors"

	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/resync"
	"github.com/roskva/roskva/replication/stranded"
)

// rebase brings the database to the cut of the primary's epoch.
func (f *Follower) rebase(ctx context.Context, view View) error {
	workCtx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	var found int64
	err := stranded.Rebase(workCtx, f.DB, f.remote, view.Epoch, func(n int64) {
		// The region must not seem settled in the moment after it has entered the epoch.
		found, f.unsettled = n, f.unsettled+n
		f.report(State{})
	})
	switch {
	case errors.Is(err, stranded.ErrResync):
		return f.resync(ctx, view, err.Error())
	case err != nil:
		return failed(Failing, true, "it cannot reach the cut of epoch %d: %v", view.Epoch, err)
	case found > 0:
		f.Log.Warn("took back stranded transactions, which the primary will settle", "commits", found, "epoch", view.Epoch)
	}
	f.stall = stall{}
	return f.handOver(ctx)
}

func (f *Follower) handOver(ctx context.Context) error {
	if f.unsettled == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	handed, err := stranded.HandOver(ctx, f.DB, f.remote)
	if handed > 0 {
		f.Log.Info("handed stranded transactions over", "transactions", handed, "to", f.Peer.Name)
	}
	return err
}

// fit says why the database cannot take the primary's rows.
func (f *Follower) fit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	misfit, err := resync.Misfit(ctx, f.DB, f.remote)
	if misfit != "" {
		return waiting(Schema, true, "%s, unlike %s; mend that, and it goes on", misfit, f.Peer.Name)
	}
	return err
}

// ready says why a resync would fail.
func (f *Follower) ready(ctx context.Context) error {
	if err := f.fit(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	obstacle, err := resync.Obstacle(ctx, f.DB, f.remote)
	if obstacle != "" {
		return waiting(Schema, true, "it cannot take the data of %s: %s", f.Peer.Name, obstacle)
	}
	return err
}

// resync copies the primary's data. Until the copy can begin, the database keeps its place in the history.
func (f *Follower) resync(ctx context.Context, view View, why string) error {
	if err := f.ready(ctx); err != nil {
		return err
	}
	// Whoever finds the new link must not take it for one that has missed nothing.
	if _, err := f.DB.Control.Exec(ctx, "UPDATE roskva.epoch SET linked = false WHERE NOT ours"); err != nil {
		return err
	}
	if err := f.make(ctx, true); err != nil {
		return err
	}
	f.Log.Info("copying the primary's data", "from", f.Peer.Name, "why", why)
	var reached resync.Progress
	err := resync.Run(ctx, f.DB, f.remote, view.Epoch, func(progress resync.Progress) {
		reached = progress
		f.report(State{Cause: Resync, Blocked: true, Reason: "it is copying the data of " + f.Peer.Name, Resync: &progress})
	})
	if err != nil {
		cause := Resync
		if database.SQLState(err) == database.LostWrites {
			cause = Rewound
		} else if errors.Is(err, resync.ErrUnlike) || database.Mismatch(err) {
			cause = Schema
		}
		return failed(cause, true, "it cannot take the data of %s: %v", f.Peer.Name, database.Explain(err))
	}
	f.Log.Info("copied the primary's data", "compared", reached.Rows, "copied", reached.Copied)
	f.stall, f.addressed = stall{}, true
	if err := f.links().Enable(ctx, f.Peer, true); err != nil {
		return err
	}
	if f.unsettled, err = stranded.Unsettled(ctx, f.DB); err != nil {
		return err
	}
	return f.handOver(ctx)
}
