package controller

import (
	"context"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/wire"
)

func (c *Controller) setSwitch(ctx context.Context, order routing.SwitchOrder, operator string) (routing.Table, error) {
	set, err := rules.ParseSwitch(order)
	if err != nil {
		return routing.Table{}, wire.BadRequestf("%v", err)
	}
	table := c.machine.Table()
	change := because(ordered(table, routing.Set, set.Region, operator, ""), order.Why)
	set.Operator = operator
	change.Switch = &set
	return c.alter(ctx, table, change, false)
}
