package operator

import (
	"context"
	"errors"
	"net/http"

	"github.com/roskva/roskva/internal/wire"
)

// Group sends a request about the controllers' Raft group to each in turn, until one that knows a leader answers or one
// refuses. It needs no routing table. If none knows a leader, it returns the first answer.
func (c Controllers) Group(ctx context.Context, method, path string) (wire.Group, error) {
	var leaderless []wire.Group
	var errs []error
	for _, url := range c.URLs {
		group, err := fetch[wire.Group](ctx, c, method, url+path, nil)
		switch {
		case err == nil && group.Leader == "" && method == http.MethodGet:
			leaderless = append(leaderless, group)
		case err == nil || wire.AsProblem(err).Status < http.StatusInternalServerError:
			return group, err
		default:
			errs = append(errs, err)
		}
	}
	if len(leaderless) > 0 {
		return leaderless[0], nil
	}
	return wire.Group{}, errors.Join(errs...)
}
