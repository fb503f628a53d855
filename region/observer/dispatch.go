package observer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/observers"
	"github.com/roskva/roskva/replication/store"
)

// fencedPause is how often a worker that waits looks whether the region admits writes again.
const fencedPause = 100 * time.Millisecond

// dispatch leases work to one worker, and waits for some for as long as the order says.
func (d *desk) dispatch(ctx context.Context, o order) ([]wire.Claim, error) {
	end := time.Now().Add(o.Wait)
	// The worker may have written an object a moment ago.
	if err := d.mark(ctx, false); err != nil {
		return nil, d.databaseFailed(ctx, err)
	}
	news, leave := d.listen(o.Name)
	defer leave()
	for {
		if on, err := d.switchedOn(ctx, o, end); !on {
			return nil, err
		}
		lease, err := d.lease(ctx, o)
		if errors.Is(err, observers.ErrUnknown) {
			return nil, unknown(o.Name)
		} else if err != nil {
			return nil, d.databaseFailed(ctx, err)
		}
		if len(lease.Work) > 0 {
			if claims := d.issue(ctx, o.Name, lease); len(claims) > 0 {
				return claims, nil
			}
			continue
		}
		wait := time.Until(end)
		switch {
		case wait <= 0:
			return nil, nil
		case lease.Epoch == 0:
			wait = min(wait, fencedPause)
		case lease.NextMS > 0:
			wait = min(wait, time.Duration(lease.NextMS)*time.Millisecond)
		}
		select {
		case <-news:
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, wire.Unavailablef("the leader of %s has changed", d.cfg.Node.Home().Name)
		}
	}
}

// issue returns a claim for each leased object, but for those at the end of a chain that is too deep.
func (d *desk) issue(ctx context.Context, name string, lease *observers.Lease) (claims []wire.Claim) {
	var stopped []store.Change
	for _, work := range lease.Work {
		if work.Trail.Depth >= d.cfg.Node.Observers.MaxDepth {
			stopped = append(stopped, d.stop(name, lease.Observer.Definition, work))
			continue
		}
		c := claim{Work: work, Life: lease.Observer.Life, Round: lease.Observer.Round, Defined: lease.Observer.Version, Epoch: lease.Epoch, IssuedMS: lease.NowMS}
		claims = append(claims, wire.Claim{Claim: c.token(name), ID: work.ID, Version: work.Version, Deleted: work.Deleted, Attempts: work.Attempts})
	}
	// One that cannot be written now comes up again when its lease ends.
	if len(stopped) > 0 && d.writeEach(ctx, stopped) == nil {
		d.cfg.Log.Warn("stopped a chain of observers at observers.max_depth; `roskva observers show` has its path", "observer", name, "objects", len(stopped))
	}
	return claims
}

// stop returns the change that sets an object aside, with the chain that led to it.
func (d *desk) stop(name string, observer observers.Definition, work observers.Work) store.Change {
	path := append(work.Trail.Path, wire.Step{Observer: name, ID: work.ID})
	names := make([]string, len(path))
	for i, step := range path {
		names[i] = step.Observer
	}
	// One turn of a cycle says it all.
	for i := range slices.Backward(names[:len(names)-1]) {
		if names[i] == name {
			names = names[i:]
			break
		}
	}
	why := fmt.Sprintf("a chain of %d runs, each woken by the one before, has reached observers.max_depth: %s", work.Trail.Depth, strings.Join(names, " -> "))
	failure := observers.Failure{Failed: work.Version, Error: why, Aside: true, Path: path}
	return observers.Replace(observers.AckID(observer.Life, work.ID), work.Ack, observers.Ack{Round: observer.Round, Failure: &failure})
}
