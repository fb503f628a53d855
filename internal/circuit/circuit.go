// Package circuit is a circuit breaker that tells a dead server from a busy one.
//
// Calls that fail or are slow only raise suspicion; probes decide. So no refusal, lock or queue opens the circuit, and
// closing it waits for no caller's trial, which could hang for that caller's whole timeout.
package circuit

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/roskva/roskva/internal/duty"
)

// Config is what a Breaker needs.
type Config struct {
	// Probe returns nil if the server answers. It must not wait behind calls.
	Probe func(context.Context) error
	// Slow is how long a call may take before the server is probed.
	Slow time.Duration
	// Timeout bounds a probe, and Pause lies between two.
	Timeout, Pause time.Duration
	// Failures is how many probes in a row must fail for the circuit to open.
	Failures uint32
}

// Breaker watches one server. It is safe for concurrent use, and stays closed unless Run runs.
type Breaker struct {
	cfg      Config
	probes   *gobreaker.CircuitBreaker[struct{}]
	doubt    chan struct{} // holds a token while a probe is wanted
	answered atomic.Bool   // some call has had its answer since the last probe began
	state    atomic.Pointer[state]
}

// state lasts from one closing of the circuit to the next.
type state struct {
	closed context.Context //nolint:containedctx // It stands for the state, not for a call.
	open   context.CancelFunc
	opened time.Time // set before open is called
}

// New returns a breaker whose circuit is closed.
func New(cfg Config) *Breaker {
	b := &Breaker{cfg: cfg, doubt: make(chan struct{}, 1)}
	b.probes = gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     cfg.Pause / 2,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= cfg.Failures },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if to == gobreaker.StateClosed {
				b.close()
			} else if s := b.state.Load(); from == gobreaker.StateClosed {
				s.opened = time.Now()
				s.open()
			}
		},
	})
	b.close()
	return b
}

func (b *Breaker) close() {
	s := &state{}
	s.closed, s.open = context.WithCancel(context.Background())
	b.state.Store(s)
}

// Closed returns a context that has ended if the circuit is open, and else ends when it opens.
func (b *Breaker) Closed() context.Context { return b.state.Load().closed }

// Open says whether calls are to be refused, and for how long that has been so.
func (b *Breaker) Open() (time.Duration, bool) {
	if s := b.state.Load(); s.closed.Err() != nil {
		return time.Since(s.opened), true
	}
	return 0, false
}

// Watch comes before a call. The caller then tells done whether the server answered, be it with a refusal.
func (b *Breaker) Watch() (done func(answered bool)) {
	var over atomic.Bool
	var slow atomic.Pointer[time.Timer]
	slow.Store(time.AfterFunc(b.cfg.Slow, func() {
		b.suspect()
		// The server may die while a call waits that has been slow already.
		if timer := slow.Load(); timer != nil && !over.Load() {
			timer.Reset(b.cfg.Slow)
		}
	}))
	return func(answered bool) {
		over.Store(true)
		if slow.Load().Stop(); answered {
			b.answered.Store(true)
		} else {
			b.suspect()
		}
	}
}

func (b *Breaker) suspect() {
	duty.Nudge(b.doubt)
}

// Run probes a server that is in doubt until it answers, and returns when ctx ends.
func (b *Breaker) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.doubt:
		}
		if _, err := b.probes.Execute(func() (struct{}, error) { return struct{}{}, b.probe(ctx) }); err != nil {
			b.suspect()
		}
		duty.Sleep(ctx, b.cfg.Pause)
	}
}

func (b *Breaker) probe(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, b.cfg.Timeout)
	defer cancel()
	b.answered.Store(false)
	if err := b.cfg.Probe(bounded); err != nil && !b.answered.Load() && ctx.Err() == nil {
		return err
	}
	return nil
}
