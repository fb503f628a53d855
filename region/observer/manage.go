package observer

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/writer"
	"github.com/roskva/roskva/replication/observers"
	"github.com/roskva/roskva/replication/store"
)

const (
	// maxObservers bounds what each change costs to mark, and the names in status and metrics.
	maxObservers  = 100
	lifeLength    = 10
	shownFailures = 100
	retryPage     = 1000
)

// carryOut does what an order says, as long as this node leads.
func (d *desk) carryOut(ctx context.Context, o order) (r reply, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.term, cancel)()
	switch o.Verb {
	case take:
		r.Claims, err = d.dispatch(ctx, o)
		return r, err
	case release:
		if _, err = d.existing(ctx, o.Name); err == nil {
			err = d.databaseFailed(ctx, d.cfg.Index.Release(ctx, o.Held))
			d.ring(o.Name)
		}
		return r, err
	case retry:
		err = d.retry(ctx, o)
	case define, Pause, Resume, Rerun, Delete:
		for err = d.redefine(ctx, o); refused(err); { // Workers that start together all define their observer.
			err = d.redefine(ctx, o)
		}
	case list, Show:
	default:
		err = wire.BadRequestf("this node does not know the order %q; run the same release on all nodes", o.Verb)
	}
	if err == nil {
		err = d.databaseFailed(ctx, d.mark(ctx, true))
	}
	if err != nil || o.Verb == Delete {
		return r, err
	}
	return d.describe(ctx, o.Name)
}

func (d *desk) existing(ctx context.Context, name string) (defined, error) {
	was, err := d.definition(ctx, name)
	if err == nil && was.Life == "" {
		err = unknown(name)
	}
	return was, err
}

// describe returns the named observer with its failures, or with "" all without.
func (d *desk) describe(ctx context.Context, name string) (r reply, err error) {
	if r.Observers, err = d.cfg.Index.Backlogs(ctx, name); err != nil || name == "" {
		return r, d.databaseFailed(ctx, err)
	}
	observer, err := d.existing(ctx, name)
	if err != nil || len(r.Observers) == 0 {
		return reply{}, cmp.Or(err, unknown(name))
	}
	failed, err := d.cfg.Index.Failures(ctx, observer.Life, "", nil, shownFailures)
	for _, f := range failed {
		f.At = f.At.UTC()
		r.Observers[0].Failures = append(r.Observers[0].Failures, f.Failure)
	}
	return r, d.databaseFailed(ctx, err)
}

func (d *desk) redefine(ctx context.Context, o order) error {
	was, err := d.definition(ctx, o.Name)
	if err != nil {
		return err
	}
	stamp, err := d.cfg.Index.Stamp(ctx)
	if err != nil {
		return d.databaseFailed(ctx, err)
	}
	next := was.Definition
	switch {
	case was.Life == "" && o.Verb != define:
		return unknown(o.Name)
	case was.Life == "":
		if all, err := d.cfg.Index.Backlogs(ctx, ""); err != nil {
			return d.databaseFailed(ctx, err)
		} else if len(all) >= maxObservers {
			return wire.Problemf(http.StatusConflict, wire.CodeLimitExceeded, "there are %d observers, which is the limit; delete one first", maxObservers)
		}
		next = observers.Definition{Life: rand.Text()[:lifeLength], Prefix: o.Prefix, Since: stamp, Round: stamp}
	case o.Verb == define:
		next.Prefix = o.Prefix
	case o.Verb == Rerun:
		next.Round = max(stamp, next.Round+1)
	default:
		next.Paused = o.Verb == Pause
	}
	change := observers.Replace(observers.Definitions+o.Name, was.version, next)
	switch {
	case o.Verb == Delete:
		change.Kind, change.Value = store.Delete, nil
	case next != was.Definition:
	case o.Verb == define:
		// The order that made it may still wait for the successors, or have failed to.
		change.Kind, change.Value = store.Check, nil
	default:
		return nil
	}
	// To its workers, an observer that a failover has stranded would look deleted.
	request := writer.Request{Request: store.Request{Changes: []store.Change{change}}, Regions: o.Verb == define}
	if _, err = d.cfg.Writer.Submit(ctx, request); err != nil && wire.AsProblem(err).Code == wire.CodeNoSuccessor {
		_, err = d.cfg.Writer.Write(ctx, request.Request)
	}
	return err
}

func (d *desk) retry(ctx context.Context, o order) error {
	observer, err := d.existing(ctx, o.Name)
	if err != nil {
		return err
	}
	if err := d.mark(ctx, false); err != nil {
		return d.databaseFailed(ctx, err)
	}
	for after := ""; ; {
		failed, err := d.cfg.Index.Failures(ctx, observer.Life, after, o.IDs, max(retryPage, len(o.IDs)))
		if err != nil {
			return d.databaseFailed(ctx, err)
		}
		for _, id := range o.IDs {
			if _, found := slices.BinarySearchFunc(failed, id, func(f observers.Failed, id string) int { return cmp.Compare(f.ID, id) }); !found {
				return wire.Problemf(http.StatusNotFound, wire.CodeNotFound, "%q is not among the failed objects of %s, so nothing was retried", id, o.Name)
			}
		}
		changes := make([]store.Change, len(failed))
		for i, f := range failed {
			changes[i], after = observers.Replace(observers.AckID(observer.Life, f.ID), f.Ack, observers.Ack{}), f.ID
		}
		if err := d.writeEach(ctx, changes); err != nil || len(failed) < retryPage || o.IDs != nil {
			return err
		}
	}
}

// writeEach writes acknowledgements one by one, and passes over those that a run has replaced meanwhile.
func (d *desk) writeEach(ctx context.Context, changes []store.Change) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(256) // They share commits.
	for _, change := range changes {
		group.Go(func() error {
			if _, err := d.cfg.Writer.Write(ctx, store.Request{Changes: []store.Change{change}}); !refused(err) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
