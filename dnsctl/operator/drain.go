package operator

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

// lastClientsWait ends the wait for a drained region's clients once no more of them leave.
const lastClientsWait = 10 * time.Second

// Drain has the controllers take a region out of service, or give its drain a new deadline.
func (c Controllers) Drain(ctx context.Context, request routing.Service) (routing.Status, error) {
	return c.order(ctx, routing.PathDrain, request, repeatable)
}

// Restore has the controllers bring a region back into service, unless it is.
func (c Controllers) Restore(ctx context.Context, request routing.Service) (routing.Status, error) {
	return c.order(ctx, routing.PathRestore, request, repeatable)
}

// AwaitDrained waits until a region is draining no more, and its clients have gone. It shows
// progress each status of the region before that.
func (c Controllers) AwaitDrained(ctx context.Context, decided routing.Table, region string, progress func(routing.RegionStatus)) (routing.Status, error) {
	fewest, fell := math.MaxInt, time.Now()
	status, ok := c.await(ctx, decided, func(s routing.Status) bool {
		row := s.Row(region)
		if row.State == routing.Draining || row.Clients < fewest {
			fewest, fell = row.Clients, time.Now()
		}
		// A drained region's last sessions would be lost with it until they have moved.
		left := row.Sessions > 0 || row.Clients > 0 && time.Since(fell) < lastClientsWait
		waiting := row.State == routing.Draining || row.State == routing.Drained && left
		if waiting {
			progress(row)
		}
		return !waiting
	})
	switch row := status.Row(region); {
	case !ok:
		return status, fmt.Errorf("%s goes on draining; see `dnsctl status`: %w", region, context.Cause(ctx))
	case row.State != routing.Drained:
		return status, fmt.Errorf("%s did not finish draining: it is %s: %s", region, cmp.Or(row.State, "removed"), row.Reason)
	}
	return status, nil
}
