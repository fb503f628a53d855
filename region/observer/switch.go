package observer

import (
	"context"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/wire"
)

// switchedOn waits while the switch observers is off for an order, and says whether it came on before end.
func (d *desk) switchedOn(ctx context.Context, o order, end time.Time) (bool, error) {
	off := func() bool {
		table, _ := d.cfg.Table()
		return table.OffFor(routing.Observers, o.From) != ""
	}
	if !off() {
		return true, nil
	}
	d.ring(o.Name) // The news may be for a worker of another region.
	if found, err := d.definition(ctx, o.Name); err != nil {
		return false, err
	} else if found.Life == "" {
		return false, unknown(o.Name)
	}
	for time.Now().Before(end) {
		if !duty.Sleep(ctx, min(time.Until(end), fencedPause)) {
			return false, wire.Unavailablef("the leader of %s has changed", d.cfg.Node.Home().Name)
		}
		if !off() {
			return true, nil
		}
	}
	return false, nil
}
