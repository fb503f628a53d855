package operator

import (
	"context"
	"fmt"

	"github.com/roskva/roskva/failover/routing"
)

// Failover asks the controllers to move the primary, and returns the table that they decided on.
func (c Controllers) Failover(ctx context.Context, request routing.Failover) (routing.Status, error) {
	return c.order(ctx, routing.PathFailover, request, func(now routing.Status) bool { return !request.DryRun && now.Primary == request.To })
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
