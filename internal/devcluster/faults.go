package devcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/roskva/roskva/internal/devcluster/postgres"
	"github.com/roskva/roskva/internal/devcluster/proc"
)

// Kill sends SIGKILL to a region (its nodes, database and controller), a node, a database or a controller, and returns
// when the processes are gone. Killing what is down is no error.
func (c *Cluster) Kill(target string) error {
	return c.change(target, func(members []*member) error {
		var ids []proc.ID
		for _, m := range members {
			p := m.process.Load()
			m.ending.Store(p)
			ids = append(ids, p.ID())
		}
		if err := proc.Kill(ids...); err != nil {
			return fmt.Errorf("kill %s: %w", target, err)
		}
		// They have all ended in one stroke. What is left is to wait for each, and to clear up after a database.
		var err error
		for _, m := range members {
			if m.kind == database {
				err = errors.Join(err, m.server.Kill())
			} else {
				err = errors.Join(err, m.process.Load().Kill())
			}
		}
		return errors.Join(err, c.record())
	})
}

// Terminate sends SIGTERM to one node or controller, and waits for it to exit. Any status but 0 is an error.
func (c *Cluster) Terminate(ctx context.Context, target string) error {
	return c.change(target, func(members []*member) error {
		m := members[0]
		if len(members) > 1 || m.kind == database {
			return usagef("%s is not a node or a controller", target)
		}
		return errors.Join(m.terminate(ctx), c.record())
	})
}

// Start starts a target again, and returns when its processes listen. Starting what runs is no error.
func (c *Cluster) Start(ctx context.Context, target string) error {
	return c.change(target, func(members []*member) error {
		ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("gave up after %v", startTimeout))
		defer cancel()
		defer context.AfterFunc(c.life, cancel)()
		return c.startAll(ctx, members)
	})
}

// AwaitServing waits until the target's nodes are past their start, which they do not outlast without their database.
func (c *Cluster) AwaitServing(ctx context.Context, target string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("gave up after %v", startTimeout))
	defer cancel()
	members, err := c.resolve(target)
	for _, m := range members {
		if p := m.process.Load(); err == nil && m.kind == node && p != nil {
			err = p.Await(ctx, func(ctx context.Context) error { return c.get(ctx, m, "/healthz", nil) })
		}
	}
	return err
}

func (c *Cluster) change(target string, do func([]*member) error) error {
	members, err := c.resolve(target)
	if err != nil {
		return err
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	if err := context.Cause(c.life); err != nil {
		return err
	}
	return do(members)
}

// Database returns the server of one of the cluster's regions, for a backup or a restore. Only Kill and Start may end and start it.
func (c *Cluster) Database(region string) *postgres.Server { return c.databaseOf(region).server }

// Cut silently drops every link between a region, its controller included, and the rest. Clients still reach it.
func (c *Cluster) Cut(region string) error { return c.onLinks(region, c.network.Cut) }

// Heal undoes Cut.
func (c *Cluster) Heal(region string) error { return c.onLinks(region, c.network.Heal) }

func (c *Cluster) onLinks(region string, do func(site string)) error {
	if !slices.Contains(c.regions(), fold(region)) {
		return usagef("there is no region %q; the regions are: %s", region, strings.Join(c.regions(), ", "))
	}
	do(fold(region))
	return context.Cause(c.life)
}
