package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/roskva/roskva/failover/routing"
)

// AddRegion has the controllers enter a region in the table, unless it is there already.
func (c Controllers) AddRegion(ctx context.Context, request routing.Membership) (routing.Status, error) {
	return c.order(ctx, routing.PathAddRegion, request, func(now routing.Status) bool { return now.Has(request.Region) })
}

// AwaitJoined waits until the region could take over, or has. It shows progress each status before that.
func (c Controllers) AwaitJoined(ctx context.Context, decided routing.Table, region string, progress func(routing.Status)) (routing.Status, error) {
	status, ok := c.await(ctx, decided, func(s routing.Status) bool {
		if !s.Has(region) || s.Primary == region || s.IsSuccessor(region) && s.Reachable(region) {
			return true
		}
		progress(s)
		return false
	})
	switch {
	case !ok:
		return status, fmt.Errorf("%[1]s cannot take over yet; it goes on joining, and `dnsctl region add %[1]s` shows how far it is: %[2]w", region, context.Cause(ctx))
	case !status.Has(region):
		return status, fmt.Errorf("%s was removed while it joined; see `dnsctl status`", region)
	}
	return status, nil
}

// RemoveRegion has the controllers take a region out of the table, unless it is out already.
func (c Controllers) RemoveRegion(ctx context.Context, request routing.Membership) (routing.Status, error) {
	return c.order(ctx, routing.PathRemoveRegion, request, func(now routing.Status) bool { return !request.DryRun && !now.Has(request.Region) })
}

// AwaitUnlinked waits until no region that can be reached has a link with the removed one. It also returns the names
// of those that cannot be reached.
func (c Controllers) AwaitUnlinked(ctx context.Context, decided routing.Table, region string) (_ routing.Status, silent []string, _ error) {
	linked := []string{"the other regions"}
	status, ok := c.await(ctx, decided, func(s routing.Status) bool {
		linked, silent = linkedWith(s, region)
		return s.Has(region) || len(linked) == 0
	})
	switch {
	case !ok:
		return status, nil, fmt.Errorf("%s is out of the routing table, but links are left in %s; they go on being dropped, see `dnsctl status`: %w",
			region, strings.Join(linked, ", "), context.Cause(ctx))
	case status.Has(region):
		return status, nil, fmt.Errorf("%s was added again meanwhile; see `dnsctl status`", region)
	}
	return status, silent, nil
}

// linkedWith returns the regions that may still have a link with the removed one, and those with no ready node.
func linkedWith(status routing.Status, removed string) (linked, silent []string) {
	note := func(name string, nodes []routing.NodeStatus, hasLink bool) {
		switch {
		case !slices.ContainsFunc(nodes, func(n routing.NodeStatus) bool { return n.Ready }):
			silent = append(silent, name)
		case hasLink || !slices.ContainsFunc(nodes, func(n routing.NodeStatus) bool { return n.Leader }): // Only the leader knows.
			linked = append(linked, name)
		}
	}
	for _, row := range status.Regions {
		note(row.Name, row.Nodes, slices.ContainsFunc(row.Links, func(l routing.Link) bool { return l.Peer == removed }))
	}
	for _, outsider := range status.Outside {
		if outsider.Name == removed {
			note(removed, outsider.Nodes, len(outsider.Links) > 0)
		}
	}
	return linked, silent
}
