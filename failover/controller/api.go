package controller

import (
	"maps"
	"net/http"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/httpserve"
	"github.com/roskva/roskva/internal/profiles"
	"github.com/roskva/roskva/internal/wire"
)

// Routes returns each handler of the operators' API, by method and path.
func (c *Controller) Routes() map[string]httpserve.Handler {
	routes := map[string]httpserve.Handler{
		"GET /healthz":                     httpserve.Alive,
		"GET /metrics":                     c.serveMetrics,
		"GET " + routing.PathStatus:        c.operator(c.serveStatus),
		"GET " + routing.PathHistory:       c.operator(c.serveHistory),
		"GET " + profiles.Path:             c.operator(serveProfile),
		"GET " + wire.PathMembers:          c.operator(c.listMembers),
		"DELETE " + memberPath:             c.operator(c.removeMember),
		"POST " + routing.PathSwitch:       order(c, c.setSwitch),
		"POST " + routing.PathBeginDrill:   order(c, c.beginDrill),
		"POST " + routing.PathKeepDrill:    order(c, c.keepDrill),
		"POST " + routing.PathEndDrill:     order(c, c.endDrill),
		"POST " + routing.PathRecover:      order(c, c.recover),
		"POST " + routing.PathFailover:     order(c, c.failover),
		"POST " + routing.PathDrain:        order(c, c.drain),
		"POST " + routing.PathRestore:      order(c, c.restore),
		"POST " + routing.PathAddRegion:    order(c, c.addRegion),
		"POST " + routing.PathRemoveRegion: order(c, c.removeRegion),
	}
	maps.Copy(routes, c.extra)
	return routes
}

func (c *Controller) serveStatus(w http.ResponseWriter, _ *http.Request, _ string) error {
	status := c.Status()
	if status.Version == 0 {
		return c.tableless()
	}
	wire.WriteJSON(w, http.StatusOK, shown(status))
	return nil
}

func serveProfile(w http.ResponseWriter, r *http.Request, _ string) error {
	return profiles.Serve(w, r)
}

func (c *Controller) tableless() error {
	remedy := "it waits for the other controllers, and for a node of each region"
	switch status := c.Status(); {
	case status.Borrowed && status.Leader() == c.cfg.Name:
		remedy = "the controllers are new, and wait for `dnsctl recover`"
	case status.Borrowed:
		remedy = "it waits for a majority of controllers; if that is lost for good, see `dnsctl recover --help`"
	}
	return wire.Unavailablef("controller %s has no routing table in Raft yet; %s", c.cfg.Name, remedy)
}

// operator lets through requests that have an operator token.
func (c *Controller) operator(next func(w http.ResponseWriter, r *http.Request, operator string) error) httpserve.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		name, ok := c.cfg.Operator(wire.Bearer(r))
		if !ok {
			return wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthorized, "this needs one of the controller's operator_tokens, as a Bearer token")
		}
		return next(w, r, name)
	}
}
