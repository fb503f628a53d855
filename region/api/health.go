package api

import (
	"net/http"

	"github.com/roskva/roskva/internal/wire"
)

func (a *API) ready(w http.ResponseWriter, _ *http.Request) error {
	health := a.Standing.Health()
	if !health.Ready {
		return wire.Unavailablef("node %s is not ready: %s", health.Name, health.Reason)
	}
	wire.WriteJSON(w, http.StatusOK, health.NodeStatus)
	return nil
}

// primary goes by the fence, so that a primary that is cut off fails the check before another region passes it.
func (a *API) primary(w http.ResponseWriter, _ *http.Request) error {
	home := a.Config.Home().Name
	if !a.Standing.Health().Writable {
		return wire.Problemf(http.StatusServiceUnavailable, wire.CodeNotPrimary, "region %s does not admit writes", home)
	}
	table, _ := a.Standing.Table()
	wire.WriteJSON(w, http.StatusOK, map[string]any{"primary": home, "epoch": table.Epoch})
	return nil
}

func (a *API) status(w http.ResponseWriter, _ request) error {
	status := a.Standing.Status(a.Notifier.Clients())
	if status.Epoch == 0 {
		return wire.Unavailablef("no controller has told this node of a routing table yet")
	}
	wire.WriteJSON(w, http.StatusOK, status)
	return nil
}

func (a *API) metrics(w http.ResponseWriter, r *http.Request) error {
	a.Metrics.ServeHTTP(w, r)
	return nil
}
