package admin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/conflicts"
)

// resolveTimeout bounds a call that applies or discards conflicts.
const resolveTimeout = 10 * time.Minute

func (a *Admin) desk() conflicts.Desk {
	names := map[int]string{a.Config.Home().Number: a.Config.Home().Name}
	for _, region := range a.Config.Regions {
		names[region.Number] = region.Name
	}
	return conflicts.Desk{DB: a.DB, Regions: names}
}

// read has the primary answer, since that is where a conflict is resolved. Failing that, this region does.
func read[In, Out any](ctx context.Context, a *Admin, path string, here func(context.Context, In) (Out, error), arg In) (Out, error) {
	if primary := a.primary(); primary != a.Config.Home().Name {
		if out, err := ask(ctx, a, primary, path, here, arg); err == nil || peer.Refused(err) {
			return out, err
		}
	}
	return here(ctx, arg)
}

// Conflicts lists a page of conflicts.
func (a *Admin) Conflicts(ctx context.Context, page conflicts.Page) (wire.Conflicts, error) {
	return read(ctx, a, pathList, a.desk().List, page)
}

// Conflict shows a part of one conflict.
func (a *Admin) Conflict(ctx context.Context, part conflicts.Part) (wire.ConflictDetail, error) {
	return read(ctx, a, pathShow, a.desk().Show, part)
}

// Resolve has the primary apply or discard conflicts.
func (a *Admin) Resolve(ctx context.Context, order conflicts.Order) (wire.Resolved, error) {
	table, epoch := a.Table()
	if table.Primary == "" {
		return wire.Resolved{}, noPrimary("this node knows of no primary; check that the controllers are up")
	}
	// A primary that is cut off would keep the order waiting for long, and leave its outcome unknown.
	if err := a.reach(ctx, table.Primary); err != nil {
		return wire.Resolved{}, noPrimary("the primary region, %s, cannot be reached: %v", table.Primary, err)
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	defer context.AfterFunc(epoch, cancel)()
	done, err := in(ctx, a, table.Primary, pathResolve, a.desk().Resolve, order)
	if _, answered := errors.AsType[*wire.Problem](err); err == nil || answered {
		return done, err
	}
	return done, wire.Problemf(http.StatusServiceUnavailable, wire.CodeOutcomeUnknown,
		"the primary region, %s, did not answer (%v); roskva conflicts list shows what is still parked", table.Primary, err)
}
