package dialog

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/state"
)

// Stream takes the place of hello and register for an SSE stream, whose client sends no frames. cursor is its
// Last-Event-ID, or "". Unlike a register frame, the request is refused whole if any id is.
func (d *Dialog) Stream(ctx context.Context, now time.Time, credential string, ids []string, cursor string) *wire.Problem {
	identity, problem := d.authenticate(ctx, credential)
	if problem == nil {
		problem = d.refusal(identity)
	}
	if problem != nil {
		return problem
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	if problem := d.checkStream(ids); problem != nil {
		return problem
	}
	forbidden, problem := d.refused(ctx, identity, ids)
	if problem != nil {
		return problem
	}
	if len(forbidden) > 0 {
		return wire.Problemf(http.StatusForbidden, wire.CodeForbidden,
			"the credential has no grant to watch %q; leave it out, or get a credential that covers it", forbidden[0])
	}

	if problem := d.sit(identity); problem != nil {
		return problem
	}
	d.stream = true
	d.begin(identity, d.localToken(identity.Subject()))
	var change state.Change
	for _, id := range ids {
		change.Register = append(change.Register, state.Version{ID: id, Version: state.NoVersion})
	}
	d.propose(now, change, func(context.Context, time.Time) {
		if at, ok := d.parseCursor(cursor); ok && at.index > 0 {
			d.rewind(at)
		}
	})
	return nil
}

func (d *Dialog) checkStream(ids []string) *wire.Problem {
	limits := d.cfg.Limits
	tooMany := func(name string, limit int) *wire.Problem {
		return wire.Problemf(http.StatusBadRequest, wire.CodeLimitExceeded,
			"the request has %d ids; the limit (%s) is %d, so open several streams", len(ids), name, limit)
	}
	switch {
	case len(ids) == 0:
		return wire.BadRequestf("the request names no object; add ?id=ID for each")
	case len(ids) > limits.Objects:
		return tooMany("limits.objects", limits.Objects)
	case len(ids) > limits.Registrations:
		return tooMany("limits.registrations", limits.Registrations)
	}
	for _, id := range ids {
		if err := wire.CheckID(id, limits.IDBytes); err != nil {
			return wire.Problemf(http.StatusBadRequest, wire.CodeBadID, "%v", err)
		}
	}
	return nil
}
