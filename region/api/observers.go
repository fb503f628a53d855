package api

import (
	"crypto/sha256"
	"net/http"

	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/httpserve"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/observer"
)

const observerPath = "/v1/observers/{name}"

type observerHandler func(w http.ResponseWriter, r request, name string) error

func named(next observerHandler) func(http.ResponseWriter, request) error {
	return func(w http.ResponseWriter, r request) error {
		name, err := observer.Name(r.PathValue("name"))
		if err != nil {
			return err
		}
		return next(w, r, name)
	}
}

// working lets a worker's request through.
func (a *API) working(next observerHandler) httpserve.Handler {
	return a.serving(func(w http.ResponseWriter, r request) error {
		if err := may(r.who, config.Observe); err != nil {
			return err
		}
		return named(next)(w, r)
	})
}

func (a *API) listObservers(w http.ResponseWriter, r request) error {
	all, err := a.Observers.List(r.Context())
	return answer(w, wire.Observers{Observers: all}, err)
}

func (a *API) order(verb observer.Verb) httpserve.Handler {
	return a.operating(named(func(w http.ResponseWriter, r request, name string) error {
		now, err := a.Observers.Do(r.Context(), verb, name)
		if err == nil && verb == observer.Delete {
			w.WriteHeader(http.StatusNoContent)
			return nil
		}
		return answer(w, now, err)
	}))
}

func (a *API) defineObserver(w http.ResponseWriter, r request, name string) error {
	var body wire.Observing
	if err := a.decode(w, r, &body); err != nil {
		return err
	}
	if err := a.mayDefine(r, name, body.Prefix); err != nil {
		return err
	}
	now, err := a.Observers.Define(r.Context(), name, body.Prefix)
	return answer(w, now, err)
}

func (a *API) retryRuns(w http.ResponseWriter, r request, name string) error {
	var body wire.Retry
	if err := a.decodeOptional(w, r, &body); err != nil {
		return err
	}
	if err := a.countObjects(len(body.IDs)); err != nil {
		return err
	}
	if body.IDs != nil && len(body.IDs) == 0 {
		return wire.BadRequestf("ids is empty; name the objects, or leave it out to retry all")
	}
	for _, id := range body.IDs {
		if err := wire.CheckID(id, a.Config.Limits.IDBytes); err != nil {
			return wire.Problemf(http.StatusBadRequest, wire.CodeBadID, "%v", err)
		}
	}
	now, err := a.Observers.Retry(r.Context(), name, body.IDs)
	return answer(w, now, err)
}

func (a *API) claim(w http.ResponseWriter, r request, name string) error {
	var body wire.ClaimRequest
	if err := a.decodeOptional(w, r, &body); err != nil {
		return err
	}
	if err := a.mayObserve(r, name); err != nil {
		return err
	}
	claims, err := a.Observers.Claim(r.Context(), name, body)
	if err == nil {
		err = a.handOver(r, name, claims)
	}
	return answer(w, wire.Claims{Claims: claims}, err)
}

func (a *API) commitRun(w http.ResponseWriter, r request, name string) error {
	var body struct {
		Claim string `json:"claim"`
		txnBody
	}
	if err := a.decode(w, r, &body); err != nil {
		return err
	}
	if err := r.mayUse(name, body.Claim); err != nil {
		return err
	}
	changes, err := a.changesOf(r, body.txnBody)
	if err != nil {
		return err
	}
	request, err := a.writeRequest(r, changes)
	if err != nil {
		return err
	}
	if request.Key != "" {
		sum := sha256.Sum256(append(request.Fingerprint, body.Claim...))
		request.Fingerprint = sum[:16]
	}
	result, err := a.Observers.Commit(r.Context(), name, body.Claim, request)
	return answer(w, published(changes, result), err)
}

func (a *API) failRun(w http.ResponseWriter, r request, name string) error {
	var body wire.Failed
	if err := a.decode(w, r, &body); err != nil {
		return err
	}
	if err := r.mayUse(name, body.Claim); err != nil {
		return err
	}
	failure, err := a.Observers.Fail(r.Context(), name, body.Claim, body.Error)
	return answer(w, failure, err)
}

func (a *API) release(w http.ResponseWriter, r request, name string) error {
	var body wire.Release
	err := a.decode(w, r, &body)
	if err == nil {
		err = r.mayUse(name, body.Claims...)
	}
	if err == nil {
		err = a.Observers.Release(r.Context(), name, body.Claims)
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
