package operator

import (
	"context"
	"fmt"

	"github.com/roskva/roskva/failover/routing"
)

// Failover asks the controllers to move the primary, and returns the table that they decided on.
func (c Controllers) Failover(ctx context.Context, request routing.Failover) (routing.Status, error) {
	return c.order(ctx, routing.PathFailover, request, func(now routing.Status) bool {
		return !request.DryRun && (now.Primary == request.To || now.Handover != nil && now.Handover.To == request.To)
	})
}

// AwaitHandover waits until the handover that decided proposes is committed, and its target admits writes. It fails if the
// handover is aborted.
func (c Controllers) AwaitHandover(ctx context.Context, decided routing.Table) (routing.Status, error) {
	proposed := decided.Handover
	if proposed == nil {
		return c.AwaitWritable(ctx, decided) // The reply was lost, and it is committed already.
	}
	status, ok := c.await(ctx, decided, func(s routing.Status) bool { return s.Handover == nil || s.Handover.ID != proposed.ID })
	switch {
	case !ok:
		return status, fmt.Errorf("the handover is neither committed nor aborted yet; it takes a majority of controllers, see `dnsctl status`: %w", context.Cause(ctx))
	case status.Aborted != nil && status.Aborted.ID == proposed.ID:
		return status, fmt.Errorf("the soft failover was aborted, and %s is primary: %s", status.Primary, status.Aborted.Why)
	case status.Primary != proposed.To:
		return status, fmt.Errorf("another failover has followed this one, and %s is primary; see `dnsctl status`", status.Primary)
	}
	return c.AwaitWritable(ctx, status.Table)
}

// AwaitWritable waits until the primary of decided admits writes, or ctx ends.
func (c Controllers) AwaitWritable(ctx context.Context, decided routing.Table) (routing.Status, error) {
	status, ok := c.await(ctx, decided, func(s routing.Status) bool { return s.Primary != decided.Primary || s.Row(s.Primary).Writable })
	switch {
	case !ok:
		return status, fmt.Errorf("%s is primary but does not admit writes yet; the failover goes on, see `dnsctl status`: %w", decided.Primary, context.Cause(ctx))
	case status.Primary != decided.Primary:
		return status, fmt.Errorf("the primary moved on to %s before %s admitted writes; see `dnsctl status`", status.Primary, decided.Primary)
	}
	return status, nil
}
