package devcluster

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/roskva/roskva/internal/duty"
)

// Grow takes the steps that come before `dnsctl region add`: it starts a further region, and gives the running
// nodes and controllers the new config, one at a time. Processes that are down stay so.
func (c *Cluster) Grow(ctx context.Context, region string) error {
	return c.grow(ctx, Options{Regions: append(c.regions(), region)})
}

// GrowCells gives each region that many cells, by the same steps.
func (c *Cluster) GrowCells(ctx context.Context, cells int) error {
	return c.grow(ctx, Options{Cells: cells})
}

func (c *Cluster) grow(ctx context.Context, to Options) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if err := context.Cause(c.life); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("gave up after %v", startTimeout))
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	running := c.where(func(m *member) bool { return m.kind != database && m.pid() != 0 })
	added, err := c.extend(ctx, to)
	if err != nil {
		return err
	}
	if err := c.startAll(ctx, added); err != nil {
		return err
	}
	for _, m := range running {
		if err := c.restart(ctx, m); err != nil {
			return err
		}
	}
	for _, m := range added {
		if m.kind == controller {
			if err := c.awaitWorking(ctx, m); err != nil {
				return err
			}
		}
	}
	return nil
}

// extend gives the cluster and its folder a larger shape, and returns the new members.
func (c *Cluster) extend(ctx context.Context, to Options) (added []*member, err error) {
	s, err := shapeOf(to, c.identity.shape)
	if err != nil {
		return nil, err
	}
	s.Joining = nil // That is left to the caller.
	members := s.members()
	for i, m := range members {
		if j := slices.IndexFunc(c.members, func(old *member) bool { return old.name == m.name }); j >= 0 {
			members[i] = c.members[j]
		} else {
			added = append(added, m)
		}
	}
	if err := place(members, c.basePort, manyLoopbacks(), &c.pool); err != nil {
		return nil, err
	}
	if err := c.prepare(ctx, added); err != nil {
		return nil, err
	}
	c.growing.Lock()
	c.identity.shape, c.members = s, members
	c.growing.Unlock()
	if err := c.folder.write(identityFile, c.identity); err != nil {
		return nil, err
	}
	return added, c.configure()
}

func (c *Cluster) restart(ctx context.Context, m *member) error {
	if err := m.terminate(ctx); ctx.Err() != nil { // How it has exited does not matter.
		return err
	}
	if err := c.startOne(ctx, m); err != nil {
		return err
	}
	return c.awaitWorking(ctx, m)
}

// awaitWorking waits until a node is ready, or a controller has the table.
func (c *Cluster) awaitWorking(ctx context.Context, m *member) error {
	path := "/readyz"
	if m.kind == controller {
		path = "/v1/status"
	}
	return m.process.Load().Await(ctx, func(ctx context.Context) error { return c.get(ctx, m, path, nil) })
}

// enrol adds the regions that this run has appended to the routing table, as an operator would.
func (c *Cluster) enrol(ctx context.Context) error {
	if len(c.identity.Joining) == 0 {
		return nil
	}
	for _, region := range c.identity.Joining {
		c.say("Adding " + region)
		// Each controller is asked, so that none is still on a table in which the region looks removed.
		for _, m := range c.all(controller) {
			if err := c.add(ctx, m, region); err != nil {
				return err
			}
		}
	}
	c.identity.Joining = nil
	return c.folder.write(identityFile, c.identity)
}

// add asks a controller until it has the region in its table.
func (c *Cluster) add(ctx context.Context, ctl *member, region string) error {
	for {
		err := c.call(ctx, ctl, http.MethodPost, "/v1/regions/add", strings.NewReader(fmt.Sprintf(`{"region": %q}`, region)), nil)
		if err == nil {
			return nil
		}
		if err := c.exited(); err != nil {
			return err
		}
		if !duty.Sleep(ctx, pollEvery) {
			return fmt.Errorf("add %s (%w): %w; the logs are in %s", region, err, context.Cause(ctx), c.folder.path(logFolder))
		}
	}
}
