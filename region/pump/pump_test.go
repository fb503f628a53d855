package pump_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roskva/roskva/region/pump"
	"github.com/roskva/roskva/region/pump/pumptest"
	"github.com/roskva/roskva/region/state"
	"github.com/roskva/roskva/replication/feed"
)

// rig is a pump's surroundings, with ways to watch and to break them.
type rig struct {
	*pumptest.Database
	t     *testing.T
	state *state.State
	log   *pumptest.Log
	pump  *pump.Pump
	conns uint64

	down      atomic.Bool
	attempts  atomic.Int64
	onPropose func(entry []byte) error
}

func newRig(t *testing.T) *rig {
	r := &rig{Database: pumptest.NewDatabase(), t: t, state: state.New()}
	r.log = pumptest.NewLog(r.state)
	r.pump = pump.New(r.config())
	r.step()
	return r
}

func (r *rig) config() pump.Config {
	return pump.Config{State: r.state, Proposer: r, Source: r, ForgetAfter: time.Hour}
}

func (r *rig) Propose(ctx context.Context, entry []byte) (uint64, []byte, error) {
	if r.onPropose != nil {
		if err := r.onPropose(entry); err != nil {
			return 0, nil, err
		}
	}
	return r.log.Propose(ctx, entry)
}

func (r *rig) Read(ctx context.Context, from feed.Position, wanted func(string) bool) (feed.Batch, error) {
	if r.attempts.Add(1); r.down.Load() {
		return feed.Batch{}, errors.New("connection refused")
	}
	return r.Database.Read(ctx, from, wanted)
}

func (r *rig) Versions(ctx context.Context, ids []string) (map[string]int64, error) {
	if len(ids) > 10_000 {
		r.t.Errorf("one query has %d ids", len(ids))
	}
	return r.Database.Versions(ctx, ids)
}

func (r *rig) step() {
	r.t.Helper()
	if err := r.pump.Step(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) register(ids ...string) {
	r.conns++
	c := state.Change{Group: r.state.Head().Group, Token: fmt.Sprint(r.conns), Conn: r.conns, Seq: 1, Now: time.Now()}
	for _, id := range ids {
		c.Register = append(c.Register, state.Version{ID: id})
	}
	if _, result, err := r.log.Propose(r.t.Context(), state.Encode(c)); err != nil || !state.Accepted(result) {
		r.t.Fatalf("register: %v", err)
	}
}

func (r *rig) wantCurrent(ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		if got, ok := r.state.Version(id); !ok || got != r.Version(id) {
			r.t.Fatalf("the state has %.20s at %d (read: %v), and the database at %d", id, got, ok, r.Version(id))
		}
	}
}

func TestNothingToSayIsNotProposed(t *testing.T) {
	r := newRig(t)
	r.register("a")
	r.step()
	before := r.log.Entries()
	r.step()
	r.Write("unregistered")
	r.step()
	if got := r.log.Entries() - before; got != 0 {
		t.Errorf("%d entries", got)
	}
	r.register("unregistered")
	r.step()
	r.wantCurrent("unregistered")
}

func TestLargeChangesComeInBoundedEntriesAndThePulseLast(t *testing.T) {
	for _, lost := range []bool{false, true} {
		t.Run(fmt.Sprint("lost=", lost), func(t *testing.T) {
			r := newRig(t)
			var ids []string
			for i := range 25_000 {
				ids = append(ids, fmt.Sprint(i))
			}
			for i := range 2000 {
				ids = append(ids, fmt.Sprint(strings.Repeat("x", 1000), i))
			}
			r.register(ids...)
			for len(r.state.Pending(1)) > 0 {
				r.step()
			}
			r.Write(ids...)
			r.Pulse(time.Unix(7, 0))
			if lost {
				r.GoBack("1", 0)
			}

			entries := 0
			r.onPropose = func(entry []byte) error {
				if probe, heartbeat := r.state.Pulse(); !probe.IsZero() || !heartbeat.IsZero() || len(entry) > 1100<<10 {
					t.Errorf("before an entry of %d bytes the pulse is %v", len(entry), probe)
				}
				if entries++; entries == 3 {
					return errors.New("leadership lost")
				}
				return nil
			}
			if r.pump.Step(t.Context()) == nil {
				t.Fatal("the step hid a failed proposal")
			}
			r.pump = pump.New(r.config())
			r.step()
			r.wantCurrent(ids...)
			if probe, heartbeat := r.state.Pulse(); probe.Unix() != 7 || heartbeat.Unix() != 7 {
				t.Errorf("pulse: %v, %v", probe, heartbeat)
			}
		})
	}
}

func TestDeposedLeadersFirstReadCommitsLate(t *testing.T) {
	r := newRig(t)
	r.register("a")
	var late []byte
	r.onPropose = func(entry []byte) error { late = entry; return errors.New("leadership lost") }
	if r.pump.Step(t.Context()) == nil {
		t.Fatal("the step hid a failed proposal")
	}
	r.Write("a")
	r.pump = pump.New(r.config())
	r.onPropose = func([]byte) error { _, _, err := r.log.Propose(t.Context(), late); return err }
	if r.pump.Step(t.Context()) == nil {
		t.Fatal("the step did not notice that it was overtaken")
	}
	r.step()
	r.wantCurrent("a")
}

func TestRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		go pump.Run(t.Context(), r.config())
		synctest.Wait()

		r.register("a")
		synctest.Wait()
		r.wantCurrent("a")
		r.Write("a")
		synctest.Wait()
		r.wantCurrent("a")

		r.down.Store(true)
		r.attempts.Store(0)
		r.Write("a")
		time.Sleep(time.Minute)
		if got := r.attempts.Load(); got < 30 || got > 150 {
			t.Errorf("%d attempts in a minute's outage", got)
		}
		r.down.Store(false)
		time.Sleep(2 * time.Second)
		r.wantCurrent("a")

		time.Sleep(2 * time.Hour)
		if clients, objects := r.state.Size(); clients+objects != 0 {
			t.Errorf("%d clients and %d objects are not forgotten", clients, objects)
		}
	})
}
