package operator

import (
	"context"

	"github.com/roskva/roskva/failover/routing"
)

// Recover has new controllers go on from the nodes' table, which leads to the given generation.
func (c Controllers) Recover(ctx context.Context, request routing.Recovery, generation int) (routing.Status, error) {
	return c.order(ctx, routing.PathRecover, request, func(now routing.Status) bool { return !request.DryRun && now.Generation >= generation })
}
