package hook

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
)

// postedWithin is the age past which a decision is no longer news. It keeps one that the receiver always refuses from
// holding up the others for ever, and a new webhook from getting the whole history.
const postedWithin = 24 * time.Hour

// Decisions is the controllers' history, with how far the webhook has come.
type Decisions interface {
	Unposted() []routing.Decision
	Posted(ctx context.Context, version uint64) error
	SetWebhookError(why string)
}

// event is a decision as the webhook gets it. Chat services show Text.
type event struct {
	routing.Decision
	Zone string `json:"zone"`
	Text string `json:"text"`
}

// Announce posts each decision to the config's webhook, in order and at least once, until ctx ends. The controllers' leader runs it.
func Announce(ctx context.Context, cfg config.Controller, decisions Decisions, log *slog.Logger) {
	pauses := newPauses()
	for cfg.Webhook.URL != "" {
		pause, why := lookEvery, ""
		if err := announce(ctx, cfg, decisions); err == nil {
			pauses.Reset()
		} else if ctx.Err() == nil {
			pause, why = pauses.NextBackOff(), err.Error()
			log.Warn("the webhook has failed", "error", err, "again_in", pause.Round(time.Millisecond))
		}
		decisions.SetWebhookError(why)
		if !duty.Sleep(ctx, pause) {
			return
		}
	}
}

func announce(ctx context.Context, cfg config.Controller, decisions Decisions) error {
	for _, d := range decisions.Unposted() {
		if d.Kind == routing.Begin || d.Kind == routing.Claim || time.Since(d.Time) > postedWithin {
			continue
		}
		// The operator's own words stay out of the text, where a chat service would read them as markup.
		text := fmt.Sprintf("Roskva %s: %s", cfg.Zone[:len(cfg.Zone)-1], d.What)
		call, cancel := context.WithTimeout(ctx, cfg.Webhook.Timeout)
		err := post(call, "webhook.url", cfg.Webhook.URL, event{d, cfg.Zone, text})
		cancel()
		if err == nil {
			err = decisions.Posted(ctx, d.Version)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
