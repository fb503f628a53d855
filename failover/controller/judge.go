package controller

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
)

// pathView, on a controller's peer port, answers with its rules.View.
const pathView = "/view"

// arbitrate is the leader's work: it founds the table, and then makes the changes that health calls for.
func (c *Controller) arbitrate(ctx context.Context) {
	ticker := time.NewTicker(c.probeInterval() / 2)
	defer ticker.Stop()
	trouble := duty.Trouble{Log: c.log, Duty: "decide"}
	for {
		trouble.Note(ctx, c.judge(ctx))
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// judge makes the next change that a majority of the controllers' views calls for, if there is one.
func (c *Controller) judge(ctx context.Context) error {
	table := c.machine.Table()
	if table.Version == 0 {
		return c.found(ctx)
	}
	// The other controllers are asked at once when this one's view calls for a change, or has a region unhealthy or
	// not at all. Else they are asked now and then, since this one may be alone in reaching a region.
	own := c.view()
	_, suspect := rules.Judge(table, c.panel(1, own), c.timing)
	for _, region := range table.Regions {
		suspect = suspect || !own[region.Name].Healthy || region.Name == table.Primary && own[region.Name].Ailing
	}
	if !suspect && time.Since(c.polled) < c.timing.DownAfter/4 {
		return nil
	}
	c.polled = time.Now()
	var change routing.Change
	if !c.poll(ctx, table, func(panel rules.Panel) (ok bool) {
		change, ok = rules.Judge(table, panel, c.timing)
		return ok
	}) {
		return nil
	}
	if change.Kind == routing.Propose {
		if obstacles := rules.Obstacles(c.status(table), change.Region, c.timing); len(obstacles) > 0 {
			return fmt.Errorf("%s, but %s", change.Why, strings.Join(obstacles, "; and "))
		}
	}
	_, err := c.decide(ctx, change)
	return err
}

// view returns this controller's opinion of each region.
func (c *Controller) view() rules.View {
	view := c.probes.view()
	for name, opinion := range view {
		found := c.checks.of(name)
		opinion.Ailing, opinion.AilingFor = len(found.failures) > 0, time.Since(found.since)
		view[name] = opinion
	}
	return view
}

func (c *Controller) panel(size int, views ...rules.View) rules.Panel {
	return rules.Panel{Views: views, Size: size, Now: time.Now(), Pending: c.machine.Age(), Unkept: c.unkept()}
}

// poll gathers the controllers' views of the table's regions until enough is true of them, so that a dead one delays no verdict.
func (c *Controller) poll(ctx context.Context, table routing.Table, enough func(rules.Panel) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, c.probeInterval())
	defer cancel()
	views := make(chan rules.View, len(c.cfg.Controllers))
	for _, other := range c.cfg.Controllers {
		if other.Name == c.cfg.Name {
			views <- c.view()
			continue
		}
		go func() {
			view, _ := peer.Call[rules.View](ctx, c.peers, other.Peer, pathView, struct{}{}) // No answer is no vote.
			views <- view
		}()
	}
	panel := c.panel(len(c.cfg.Controllers))
	for range panel.Size {
		if panel.Views = append(panel.Views, (<-views).Of(table)); enough(panel) {
			return true
		}
	}
	return false
}
