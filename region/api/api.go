// Package api is a node's public HTTP API.
package api

import (
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/httpserve"
	"github.com/roskva/roskva/internal/profiles"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/admin"
	"github.com/roskva/roskva/region/admission"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/region/notifier"
	"github.com/roskva/roskva/region/observer"
	"github.com/roskva/roskva/region/session"
	"github.com/roskva/roskva/region/standing"
	"github.com/roskva/roskva/region/switches"
	"github.com/roskva/roskva/region/writer"
	"github.com/roskva/roskva/replication/store"
)

const (
	objectPath   = "/v1/objects/"
	conflictPath = "/v1/conflicts/"
	// viaParam names the region that redirected a request, so that two regions never send it back and forth.
	viaParam = "roskva_via"
)

// API serves the routes of one node.
type API struct {
	Config    config.Node
	Auth      auth.Authenticator
	Door      *admission.Door
	Store     *store.Store
	Writer    *writer.Writer
	Notifier  *notifier.Notifier
	Sessions  *session.Service
	Observers *observer.Service
	Standing  *standing.Monitor
	Admin     *admin.Admin
	Group     Group
	Admit     switches.Admit
	// Library serves the browser's module.
	Library http.Handler
	// Metrics serves Prometheus.
	Metrics http.Handler
	Log     *slog.Logger

	reads   singleflight.Group
	replies sync.Pool // of *[]byte, for the replies about sessions
}

// Handler serves the routes.
func (a *API) Handler() http.Handler { return cors(a.Config.CORSOrigins, httpserve.Routes(a.Routes())) }

// Routes returns each route's handler, by method and path.
func (a *API) Routes() map[string]httpserve.Handler {
	return map[string]httpserve.Handler{
		"PUT " + objectPath:    a.writing(a.put),
		"GET " + objectPath:    a.serving(a.get),
		"DELETE " + objectPath: a.writing(a.delete),
		"GET /v1/objects":      a.serving(a.list),
		"POST /v1/publish":     a.writing(a.publish),
		"POST /v1/read":        a.serving(a.readMany),
		"POST /v1/txn":         a.writing(a.txn),

		"POST " + sessionsPath:              a.serving(holding(a.openSession)),
		"POST " + sessionsPath + "/restore": a.serving(holding(a.restoreSession)),
		"GET /v1/session":                   a.serving(holding(a.readSession)),
		"PUT /v1/session":                   a.serving(holding(a.writeState)),
		"DELETE /v1/session":                a.serving(holding(a.endSession)),

		"GET /v1/observers":                 a.operating(a.listObservers),
		"PUT " + observerPath:               a.operating(named(a.defineObserver), config.Observe),
		"GET " + observerPath:               a.order(observer.Show),
		"DELETE " + observerPath:            a.order(observer.Delete),
		"POST " + observerPath + "/pause":   a.order(observer.Pause),
		"POST " + observerPath + "/resume":  a.order(observer.Resume),
		"POST " + observerPath + "/rerun":   a.order(observer.Rerun),
		"POST " + observerPath + "/retry":   a.operating(named(a.retryRuns)),
		"POST " + observerPath + "/claim":   a.working(a.claim),
		"POST " + observerPath + "/commit":  a.working(a.commitRun),
		"POST " + observerPath + "/fail":    a.working(a.failRun),
		"POST " + observerPath + "/release": a.working(a.release),

		"GET /v1/watch":   a.watch,
		"GET /v1/connect": a.connect,

		"GET /healthz":              httpserve.Alive,
		"GET /readyz":               a.ready,
		"GET /metrics":              a.metrics,
		"GET /v1/primary":           a.primary,
		"GET " + routing.PathStatus: a.operating(a.status),
		"GET " + profiles.Path:      a.profile,

		"GET " + wire.PathMembers: a.operating(a.listMembers),
		"DELETE " + memberPath:    a.operating(a.removeMember),

		"POST /v1/track":   a.operating(a.track),
		"POST /v1/untrack": a.operating(a.untrack),
		"GET /v1/doctor":   a.operating(a.doctor),
		"GET /v1/verify":   a.operating(a.verify),
		"GET /roskva.js":   a.library,

		"GET /v1/conflicts":          a.operating(a.listConflicts),
		"GET " + conflictPath:        a.operating(a.showConflict),
		"POST /v1/conflicts/apply":   a.operating(a.applyConflicts),
		"POST /v1/conflicts/discard": a.operating(a.discardConflicts),
	}
}

// request is one that has a valid credential.
type request struct {
	*http.Request
	who   auth.Identity
	query url.Values
	pass  *admission.Pass // nil on an operator's route
}

// serving lets a request through if it has a credential and this region serves it.
func (a *API) serving(next func(http.ResponseWriter, request) error) httpserve.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		who, err := a.Auth.Authenticate(r.Context(), wire.Bearer(r))
		if err != nil {
			return err
		}
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return wire.BadRequestf("the query string is malformed: %v", err)
		}
		if target := a.elsewhere(r); target != "" && !a.stays(r, who) {
			return a.redirect(w, r, target)
		}
		if err := a.letIn(r, who); err != nil {
			return err
		}
		return a.admitted(w, request{Request: r, who: who, query: query}, next)
	}
}

// elsewhere returns where a request is to go, or "". One that was sent to a region which is only out of service stays:
// the role has moved on while it came, or this node has yet to hear that the role has come.
func (a *API) elsewhere(r *http.Request) string {
	target := a.Standing.Elsewhere()
	if target != "" && r.URL.Query().Has(viaParam) {
		// It may have been restored this moment, too.
		if state := a.Standing.State(); state == routing.Draining || state == routing.Drained || state == routing.Up {
			return ""
		}
	}
	return target
}

func (a *API) redirect(w http.ResponseWriter, r *http.Request, target string) error {
	query, home := r.URL.Query(), a.Config.Home().Name
	if query.Has(viaParam) {
		return wire.Unavailablef(
			"region %q sent this request to %s, which does not serve either; the primary is moving, so try again", query.Get(viaParam), home)
	}
	query.Set(viaParam, home)
	w.Header().Set("Location", target+r.URL.EscapedPath()+"?"+query.Encode())
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusTemporaryRedirect)
	return nil
}

func (a *API) watch(w http.ResponseWriter, r *http.Request) error {
	if target := a.elsewhere(r); target != "" && !a.Notifier.Keeps(r) {
		return a.redirect(w, r, target)
	}
	a.Notifier.ServeSSE(w, r)
	return nil
}

// connect is never redirected, since browsers do not follow that on a WebSocket. The notifier sends `move`.
func (a *API) connect(w http.ResponseWriter, r *http.Request) error {
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return wire.Problemf(http.StatusUpgradeRequired, wire.CodeBadRequest,
			"this route takes a WebSocket over HTTP/1.1; a proxy in between must pass the Upgrade and Connection headers on")
	}
	a.Notifier.ServeWebSocket(w, r)
	return nil
}

func (a *API) library(w http.ResponseWriter, r *http.Request) error {
	a.Library.ServeHTTP(w, r)
	return nil
}

// answer writes the result of a call that has succeeded.
func answer[Reply any](w http.ResponseWriter, reply Reply, err error) error {
	if err == nil {
		wire.WriteJSON(w, http.StatusOK, reply)
	}
	return err
}
