package writer

import (
	"context"
	"errors"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/durable"
)

// Local commits request in this region's database, and waits for the durability that it asks for. It serves PathWrite.
func (w *Writer) Local(ctx context.Context, request Request) (Reply, error) {
	// A node that is no longer primary must not answer for the one that is.
	if table, _ := w.standing.Table(); table.Primary == w.home {
		if err := w.switchedOff(table, request); err != nil {
			return Reply{}, err
		}
	}
	if !request.Regions {
		versions, err := w.commit(ctx, request)
		return Reply{Result: Result{Versions: versions, Durability: wire.DurabilityLocal}}, err
	}
	admission, err := w.regions.Admit(ctx)
	switch {
	case errors.Is(err, durable.ErrNoSuccessor):
		return Reply{}, unavailable(wire.CodeNoSuccessor, "region %s has no successor to hold the write, so it was not made; "+
			"repeat it once `dnsctl status` shows one, ask for durability=local, or set durability_fallback", w.home)
	case errors.Is(err, durable.ErrNotPrimary):
		return Reply{}, unavailable(wire.CodeNoPrimary, "region %s is not primary", w.home)
	case err != nil:
		return Reply{}, wire.Unavailablef("the database of %s did not answer, so the write was not made", w.home)
	}
	var reply Reply
	if reply.Versions, err = w.commit(ctx, request); err != nil {
		return Reply{}, err
	}
	if reply.Durability, err = w.regions.Await(ctx, admission); err != nil {
		reply.Unconfirmed = unavailable(wire.CodeOutcomeUnknown, "the write was made in %s, but may not outlive that region, since %v; "+
			"a request with an Idempotency-Key can be repeated safely", w.home, err)
	}
	return reply, nil
}
