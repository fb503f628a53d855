package controller

import (
	"context"
	"net/http"
	"sort"
	"strconv"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/wire"
)

const defaultDecisions = 100

func (c *Controller) serveHistory(w http.ResponseWriter, r *http.Request, _ string) error {
	query, state := r.URL.Query(), c.machine.load()
	if state.Table.Version == 0 {
		return c.tableless()
	}
	limit, history := defaultDecisions, state.History
	if query.Has("limit") {
		var err error
		if limit, err = strconv.Atoi(query.Get("limit")); err != nil || limit < 1 || limit > routing.HistoryLimit {
			return wire.BadRequestf("limit must be a number from 1 to %d", routing.HistoryLimit)
		}
	}
	if query.Has("after") {
		version, err := strconv.ParseUint(query.Get("after"), 10, 64)
		if err != nil {
			return wire.BadRequestf("after must be a version of the routing table")
		}
		history = after(history, version)
		history = history[:min(limit, len(history))]
	}
	wire.WriteJSON(w, http.StatusOK, routing.History{Decisions: history[max(0, len(history)-limit):]})
	return nil
}

func after(history []routing.Decision, version uint64) []routing.Decision {
	return history[sort.Search(len(history), func(i int) bool { return history[i].Version > version }):]
}

// Unposted returns the decisions that the webhook has not taken yet, oldest first. The caller must not change them.
func (c *Controller) Unposted() []routing.Decision {
	state := c.machine.load()
	return after(state.History, state.Posted)
}

// Posted records that the webhook has taken the decisions up to version, so that another leader goes on from there.
func (c *Controller) Posted(ctx context.Context, version uint64) error {
	_, err := c.propose(ctx, record{Posted: version})
	return err
}
