package operator

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/roskva/roskva/failover/routing"
)

// BeginDrill has the controllers make their checks and, unless it is a dry run, enter the drill in the table.
func (c Controllers) BeginDrill(ctx context.Context, order routing.DrillOrder) (routing.Status, error) {
	return c.order(ctx, routing.PathBeginDrill, order, func(now routing.Status) bool { return now.Drill != nil && now.Drill.ID == order.ID })
}

// KeepDrill sends a pulse to every controller at once. It fails if none takes it.
func (c Controllers) KeepDrill(ctx context.Context, pulse routing.DrillPulse) error {
	body, err := json.Marshal(pulse)
	if err != nil {
		return err
	}
	errs := make([]error, len(c.URLs))
	var calls sync.WaitGroup
	for i, url := range c.URLs {
		calls.Go(func() { _, errs[i] = c.call(ctx, http.MethodPost, url+routing.PathKeepDrill, body) })
	}
	if calls.Wait(); slices.Contains(errs, nil) {
		return nil
	}
	return errors.Join(errs...)
}

// EndDrill takes a drill out of the table.
func (c Controllers) EndDrill(ctx context.Context, end routing.DrillEnd) (routing.Status, error) {
	return c.order(ctx, routing.PathEndDrill, end, repeatable)
}
