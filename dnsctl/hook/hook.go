// Package hook tells the operator's command or URL of each new primary, so that a pooler can reconnect; and a webhook of
// each decision.
package hook

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
)

const (
	// lookEvery is how often the status is read. That keeps the hook out of the controller's own work.
	lookEvery    = 25 * time.Millisecond
	firstPause   = 250 * time.Millisecond
	longestPause = 15 * time.Second
)

// newPauses returns the pauses between the attempts of a hook or a webhook.
func newPauses() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstPause, RandomizationFactor: 0.25, Multiplier: 2, MaxInterval: longestPause}
}

// news is what the hook is told.
type news struct {
	Primary      string `json:"primary"`
	Epoch        int64  `json:"epoch"`
	DatabaseHost string `json:"database_host"`
}

type hook struct {
	cfg  config.Controller
	log  *slog.Logger
	call func(context.Context, news) error // its errors hold no secret
}

// Run calls the config's hook, if it has one, for each primary that status shows admitting writes, until ctx ends.
func Run(ctx context.Context, cfg config.Controller, status func() routing.Status, log *slog.Logger) {
	switch {
	case len(cfg.Hook.Command) > 0:
		hook{cfg, log, command(cfg.Hook.Command).run}.follow(ctx, status)
	case cfg.Hook.URL != "":
		hook{cfg, log, func(ctx context.Context, n news) error { return post(ctx, "hook.url", cfg.Hook.URL, n) }}.follow(ctx, status)
	}
}

func (h hook) follow(ctx context.Context, status func() routing.Status) {
	var (
		told   string // the primary that the hook has been, or is being, told of
		cancel = func() {}
	)
	defer func() { cancel() }()
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for {
		now := status()
		if now.Primary != told {
			cancel()
			if told = ""; now.Row(now.Primary).Writable {
				told, cancel = now.Primary, h.start(ctx, now.Table)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// start tells the hook of the table's primary. cancel returns once that has ended, so that no two calls overlap.
func (h hook) start(ctx context.Context, table routing.Table) (cancel func()) {
	n := news{Primary: table.Primary, Epoch: table.Epoch}
	if i := slices.IndexFunc(h.cfg.Regions, func(r config.Region) bool { return r.Name == n.Primary }); i >= 0 {
		n.DatabaseHost = h.cfg.Regions[i].DatabaseHost
	}
	ctx, stop := context.WithCancel(ctx)
	var telling sync.WaitGroup
	telling.Go(func() { h.tell(ctx, n) })
	return func() { stop(); telling.Wait() }
}

// tell tries until the hook succeeds, or ctx ends.
func (h hook) tell(ctx context.Context, n news) {
	log := h.log.With("primary", n.Primary, "epoch", n.Epoch)
	pauses := newPauses()
	for {
		err := h.attempt(ctx, n)
		if err == nil {
			log.Info("the hook has succeeded")
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		pause := pauses.NextBackOff()
		log.Warn("the hook has failed", "error", err, "again_in", pause.Round(time.Millisecond))
		if !duty.Sleep(ctx, pause) {
			return
		}
	}
}

func (h hook) attempt(ctx context.Context, n news) error {
	ctx, cancel := context.WithTimeout(ctx, h.cfg.Hook.Timeout)
	defer cancel()
	err := h.call(ctx, n)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("it did not end within hook.timeout, which is %v", h.cfg.Hook.Timeout)
	}
	return err
}
