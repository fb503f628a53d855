package api

import (
	"net/http"
	"slices"
	"time"

	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/httpserve"
	"github.com/roskva/roskva/internal/profiles"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/replication/doctor"
	"github.com/roskva/roskva/replication/tables"
	"github.com/roskva/roskva/replication/verify"
)

// operating lets a request through if it has an operator token, or an API key that may operate or has one of the rights
// also, whether or not this region serves clients. With an operator token, the request's who is nil.
func (a *API) operating(next func(http.ResponseWriter, request) error, also ...config.Right) httpserve.Handler {
	return func(w http.ResponseWriter, r *http.Request) (err error) {
		var who auth.Identity
		if _, operator := a.Config.Operator(wire.Bearer(r)); !operator {
			if who, err = a.Auth.Authenticate(r.Context(), wire.Bearer(r)); err != nil {
				return err
			}
			if !who.May(config.Operate) && !slices.ContainsFunc(also, who.May) {
				return wire.Problemf(http.StatusForbidden, wire.CodeForbidden,
					"this route needs an API key that may %q, or an operator token", append(slices.Clip(also), config.Operate)[0])
			}
		}
		return next(w, request{Request: r, who: who, query: r.URL.Query()})
	}
}

// profile takes no API key, since every plain key may operate, and a profile is no business of an application's.
func (a *API) profile(w http.ResponseWriter, r *http.Request) error {
	if _, operator := a.Config.Operator(wire.Bearer(r)); operator {
		return profiles.Serve(w, r)
	}
	const need = "profiles need one of the node's operator_tokens, as a Bearer token"
	if _, err := a.Auth.Authenticate(r.Context(), wire.Bearer(r)); err != nil {
		return wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthorized, need)
	}
	return wire.Problemf(http.StatusForbidden, wire.CodeForbidden, need)
}

func (a *API) track(w http.ResponseWriter, r request) error { return a.runJob(w, r, tables.Job{}) }

func (a *API) untrack(w http.ResponseWriter, r request) error {
	return a.runJob(w, r, tables.Job{Untrack: true})
}

func (a *API) runJob(w http.ResponseWriter, r request, job tables.Job) error {
	if err := a.decode(w, r, &job.Track); err != nil {
		return err
	}
	if err := job.Check(); err != nil {
		return wire.BadRequestf("%v", err)
	}
	done, err := a.Admin.Tables(r.Context(), job)
	return answer(w, wire.Tracked{Tables: done}, err)
}

func (a *API) doctor(w http.ResponseWriter, r request) error {
	long, err := r.number("long_ms", doctor.DefaultLong.Milliseconds(), 0, 1<<40)
	if err == nil {
		wire.WriteJSON(w, http.StatusOK, wire.Diagnosis{Findings: a.Admin.Doctor(r.Context(), time.Duration(long)*time.Millisecond)})
	}
	return err
}

func (a *API) verify(w http.ResponseWriter, r request) error {
	wait, err := r.number("wait_ms", verify.DefaultWait.Milliseconds(), 0, verify.MaxWait.Milliseconds())
	if err != nil {
		return err
	}
	found, err := a.Admin.Verify(r.Context(), time.Duration(wait)*time.Millisecond)
	return answer(w, found, err)
}
