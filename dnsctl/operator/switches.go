package operator

import (
	"context"

	"github.com/roskva/roskva/failover/routing"
)

// SetSwitch sets a switch, or unsets it.
func (c Controllers) SetSwitch(ctx context.Context, request routing.SwitchOrder) (routing.Status, error) {
	return c.order(ctx, routing.PathSwitch, request, repeatable)
}
