package standing

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/region/notifier"
)

// freezingLedger answers once.
type freezingLedger struct {
	Ledger
	answered bool
}

func (l *freezingLedger) Read(ctx context.Context) (rules.Reading, error) {
	if l.answered {
		<-ctx.Done()
	}
	l.answered = true
	return rules.Reading{Now: time.Now()}, ctx.Err()
}

// slowLedger takes a minute to answer.
type slowLedger struct{ Ledger }

func (slowLedger) Read(ctx context.Context) (rules.Reading, error) {
	time.Sleep(time.Minute)
	return rules.Reading{Now: time.Now()}, ctx.Err()
}

func TestASlowDatabaseDoesNotEndAStartingNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := New(t.Context(), monitor("east", routing.Region{}).cfg, Sources{Ledger: slowLedger{}}); err != nil {
			t.Error(err)
		}
	})
}

type toldClients struct{ current atomic.Bool }

func (c *toldClients) SetStale(stale bool) { c.current.Store(!stale) }
func (*toldClients) SetMove(notifier.Move) {}

func TestAFrozenDatabaseDoesNotDelayTheStaleMark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, last, clients := monitor("east", routing.Region{State: routing.Up}), time.Now(), &toldClients{}
		m.cfg.Failover.Lease, m.db.Now, m.readAt = 30*time.Second, last, last
		m.sources = Sources{
			Ledger:    &freezingLedger{},
			Leader:    func() string { return "east-1" },
			Pulse:     func() (probe, heartbeat time.Time) { return last, last },
			Following: func(int64) routing.Following { return routing.Following{} },
			Committed: func() time.Time { return last },
			Sessions:  func(uint64) int { return 0 },
		}
		go m.Run(t.Context(), clients, slog.New(slog.DiscardHandler))
		if time.Sleep(time.Second); !clients.current.Load() {
			t.Error("the clients are not told that the node is current")
		}
		if time.Sleep(m.cfg.StaleAfter); clients.current.Load() {
			t.Error("a second after stale_after, the clients take the node for current")
		}
	})
}
