package drill

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/duty"
)

const pulseEvery = routing.DrillLease / 5

// pulse keeps a drill alive. One goroutine sends all its pulses, so that none for silence overtakes the one that ends it.
type pulse struct {
	controllers Controllers
	id          string
	silence     atomic.Bool
	changed     chan struct{}
}

func newPulse(controllers Controllers, id string) *pulse {
	return &pulse{controllers: controllers, id: id, changed: make(chan struct{}, 1)}
}

// setSilence has the next pulse sent at once.
func (p *pulse) setSilence(on bool) {
	p.silence.Store(on)
	duty.Nudge(p.changed)
}

// start sends pulses until stop is called, which ends any silence. If they stop getting through, the silence has lapsed and
// what follows would prove nothing, so it calls giveUp.
func (p *pulse) start(ctx context.Context, giveUp func(error)) (stop func()) {
	going, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ticks, taken := time.Tick(pulseEvery), time.Now(); going.Err() == nil; {
			select {
			case <-going.Done():
				return
			case <-ticks:
			case <-p.changed:
			}
			err := p.send(going, p.silence.Load())
			if time.Since(taken) >= routing.DrillLease {
				giveUp(fmt.Errorf("no controller had the drill's pulse for %v: %s", routing.DrillLease, cause(err)))
			} else if err == nil {
				taken = time.Now()
			}
		}
	}()
	return func() {
		cancel()
		<-done
		if p.silence.Load() {
			_ = p.send(ctx, false) // If it fails, the lease ends the silence.
		}
	}
}

func cause(err error) string {
	if err == nil {
		return "this process was held up"
	}
	return err.Error()
}

func (p *pulse) send(ctx context.Context, silence bool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*pulseEvery)
	defer cancel()
	return p.controllers.KeepDrill(ctx, routing.DrillPulse{ID: p.id, Silence: silence})
}
