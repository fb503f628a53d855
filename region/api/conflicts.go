package api

import (
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/replication/conflicts"
)

func (a *API) listConflicts(w http.ResponseWriter, r request) error {
	limit, err := r.number("limit", conflicts.MaxPage, 1, conflicts.MaxPage)
	if err != nil {
		return err
	}
	page := conflicts.Page{After: r.query.Get("after"), Limit: int(limit)}
	if r.query.Has("all") {
		if page.All, err = strconv.ParseBool(r.query.Get("all")); err != nil {
			return wire.BadRequestf("all is %q; it must be true or false", r.query.Get("all"))
		}
	}
	list, err := a.Admin.Conflicts(r.Context(), page)
	return answer(w, list, err)
}

func (a *API) showConflict(w http.ResponseWriter, r request) error {
	limit, err := r.number("limit", conflicts.MaxPage, 1, conflicts.MaxPage)
	if err != nil {
		return err
	}
	after, err := r.number("after", 0, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	detail, err := a.Admin.Conflict(r.Context(), conflicts.Part{ID: strings.TrimPrefix(r.URL.Path, conflictPath), After: int(after), Limit: int(limit)})
	return answer(w, detail, err)
}

func (a *API) applyConflicts(w http.ResponseWriter, r request) error { return a.resolve(w, r, true) }

func (a *API) discardConflicts(w http.ResponseWriter, r request) error { return a.resolve(w, r, false) }

func (a *API) resolve(w http.ResponseWriter, r request, apply bool) error {
	var body wire.Resolve
	if err := a.decode(w, r, &body); err != nil {
		return err
	}
	if len(body.IDs) == 0 {
		return wire.BadRequestf(`the body names no conflict; send {"ids": ["ID", …]}`)
	} else if len(body.IDs) > conflicts.MaxPage {
		return tooLarge("the request has %d ids; the limit is %d", len(body.IDs), conflicts.MaxPage)
	}
	who, operator := a.Config.Operator(wire.Bearer(r.Request))
	if !operator {
		who = "an API key"
		if r.who.Subject() != auth.ServerSubject {
			who = r.who.Account()
		}
	}
	done, err := a.Admin.Resolve(r.Context(), conflicts.Order{IDs: body.IDs, Apply: apply, Who: who})
	return answer(w, done, err)
}
