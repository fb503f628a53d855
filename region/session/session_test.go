package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/region/session/seal"
	"github.com/roskva/roskva/region/state"
	"github.com/roskva/roskva/region/writer"
	"github.com/roskva/roskva/replication/store"
)

// world is regions of one node each, which share a routing table and a history. West is primary.
type world struct {
	t       *testing.T
	regions map[string]*region

	mu      sync.Mutex // guards the rest
	table   routing.Table
	objects map[string]store.Object
	writes  int64
	// failing is the error of the next write of a record, which is made all the same if made is set.
	failing error
	made    bool
	// confirmed is how many of the writes the successors are known to have.
	confirmed int64
	// delay is how long a write takes. It is set before the first.
	delay time.Duration
}

type region struct {
	*Service
	mu        sync.Mutex
	state     *state.State
	proposals atomic.Uint64
}

func (r *region) Propose(_ context.Context, command []byte) (uint64, []byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	index := r.proposals.Add(1)
	result, err := r.state.Apply(index, command)
	return index, result, err
}

func newWorld(t *testing.T, names ...string) *world {
	w := &world{t: t, regions: map[string]*region{}, objects: map[string]store.Object{}, table: routing.Table{Epoch: 1, Version: 1, Primary: "west"}}
	cfg, muxes := config.DefaultNode(), map[string]*http.ServeMux{}
	for _, name := range names {
		address := config.NodeAddress{Name: name}
		if muxes[name] = http.NewServeMux(); len(names) > 1 {
			server := httptest.NewServer(muxes[name])
			t.Cleanup(server.Close)
			address.Peer = server.Listener.Addr().String()
		}
		cfg.Regions = append(cfg.Regions, config.Region{Name: name, Nodes: []config.NodeAddress{address}})
		w.table.Regions = append(w.table.Regions, routing.Region{Name: name, State: routing.Up})
	}
	for _, cfg.Name = range names {
		r := &region{state: state.New()}
		r.Service = New(Config{
			Node: cfg, State: r.state, Proposer: r, Standing: w, Objects: w, Writer: w, Peers: peer.NewClient(""), Log: slog.New(slog.DiscardHandler),
			Keys: func() *seal.Keys { return new(seal.NewKeys([]string{"key"})) },
		})
		r.Mount(muxes[cfg.Name])
		w.regions[cfg.Name] = r
		go r.Run(t.Context())
	}
	return w
}

func (w *world) CutOff() bool { return false }

func (w *world) Table() (routing.Table, context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.table, context.Background()
}

func (w *world) set(name string, state routing.State) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.table.Regions = slices.Clone(w.table.Regions)
	w.table.Regions[slices.Index(w.table.Names(), name)].State = state
}

func (w *world) Get(_ context.Context, id string) (store.Object, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.objects[id], nil
}

func (w *world) SessionRecords(_ context.Context, after string, _ int) (page []store.Named, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(w.objects)) {
		if id > after {
			page = append(page, store.Named{ID: id, Object: w.objects[id]})
		}
	}
	return page, nil
}

func (w *world) Submit(ctx context.Context, request writer.Request) (_ writer.Result, err error) {
	if w.delay > 0 && !duty.Sleep(ctx, w.delay) {
		return writer.Result{}, ctx.Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, change := range request.Changes {
		if w.objects[change.ID].Version != *change.Expect {
			return writer.Result{}, wire.Problemf(http.StatusPreconditionFailed, wire.CodePreconditionFailed, "changed")
		}
	}
	for _, change := range request.Changes {
		switch change.Kind {
		case store.Put:
			if err, w.failing = w.failing, nil; err == nil || w.made {
				w.writes++
				w.objects[change.ID] = store.Object{Version: w.writes, Live: true, Value: change.Value}
			}
		case store.Delete:
			delete(w.objects, change.ID)
		}
	}
	if err == nil && request.Regions {
		w.confirmed = w.writes
	}
	return writer.Result{}, err
}

// interrupt stops the next move or end at the write of its record, as the death of its node would.
func (w *world) interrupt(made bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failing, w.made = errors.New("interrupted"), made
}

type ann struct{ auth.Identity }

func (ann) Subject() string { return "ann" }
func (ann) Account() string { return "user:ann" }

func (w *world) granted(g Grant, err error) (s wire.Session) {
	w.t.Helper()
	if err == nil {
		err = json.Unmarshal(g.AppendJSON(nil, true), &s)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return s
}

func (w *world) open(in, state string) wire.Session {
	w.t.Helper()
	return w.granted(w.regions[in].Open(w.t.Context(), ann{}, []byte(state), time.Hour))
}

func (w *world) write(in string, s wire.Session, state string) wire.Session {
	w.t.Helper()
	return w.granted(w.regions[in].Write(w.t.Context(), ann{}, s.Token, []byte(state)))
}

func (w *world) restore(in string, s wire.Session) wire.Session {
	w.t.Helper()
	return w.granted(w.regions[in].Restore(w.t.Context(), ann{}, s.Sealed))
}

// wantRead takes a state, or the code of a problem.
func (w *world) wantRead(in string, s wire.Session, want string) {
	w.t.Helper()
	state, err := w.regions[in].Read(w.t.Context(), ann{}, s.Token)
	if err != nil {
		state = []byte(wire.AsProblem(err).Code)
	}
	if string(state) != want {
		w.t.Fatalf("a read in %s gave %s (%v), want %s", in, state, err, want)
	}
}

// wantOpen sweeps every region, and then counts the open sessions of all.
func (w *world) wantOpen(want int) {
	w.t.Helper()
	open := 0
	for _, r := range w.regions {
		if err := r.sweep(w.t.Context()); err != nil {
			w.t.Fatal(err)
		}
		open += r.Count()
	}
	if open != want {
		w.t.Fatalf("%d sessions are open, want %d", open, want)
	}
}

func TestAMoveThatIsInterruptedIsFinishedOrUndoneByTheNextRequest(t *testing.T) {
	for _, made := range []bool{false, true} {
		for _, next := range []string{"east", "west", "north"} {
			t.Run(fmt.Sprint("recorded ", made, ", then ", next), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, "east", "west", "north")
				s := w.write("north", w.open("east", "1"), "2")
				w.set("east", routing.Drained)
				w.interrupt(made)
				w.wantRead("west", s, wire.CodeUnavailable)
				w.set("east", routing.Up)

				w.wantRead(next, s, "2")
				w.write(next, s, "3")
				for name := range w.regions {
					w.wantRead(name, s, "3")
				}
				w.wantOpen(1)
			})
		}
	}
}

func TestAnEndThatIsInterruptedIsFinishedByTheLeader(t *testing.T) {
	w := newWorld(t, "east", "west")
	s := w.open("east", "1")
	w.interrupt(true)
	if w.regions["west"].End(t.Context(), ann{}, s.Token) == nil {
		t.Fatal("the end was acknowledged")
	}
	w.wantOpen(0)
	w.wantRead("east", s, wire.CodeSessionEnded)
}

func TestRestoresInTwoRegionsGiveOneSession(t *testing.T) {
	w := newWorld(t, "east", "west", "north")
	for round := range 50 {
		w.set("east", routing.Up)
		older := w.open("east", "1")
		newer := w.write("east", older, "2")
		w.set("east", routing.Down)
		var racing sync.WaitGroup
		var first, second Grant
		var firstErr, secondErr error
		racing.Go(func() { first, firstErr = w.regions["west"].Restore(t.Context(), ann{}, older.Sealed) })
		racing.Go(func() { second, secondErr = w.regions["north"].Restore(t.Context(), ann{}, newer.Sealed) })
		racing.Wait()
		a, b := w.granted(first, firstErr), w.granted(second, secondErr)
		if string(b.State) != "2" {
			t.Fatalf("the newer seal gave %s", b.State)
		}
		w.write("west", b, "3")
		w.wantRead("west", a, "3")
		w.wantRead("north", a, "3")
		// East, which has not been through a recovery here, keeps its lease until the sweep.
		w.set("east", routing.Up)
		w.wantOpen(round + 1)
	}
}

func TestNoWriteIsLostWhileSessionsAreChasedBetweenRegions(t *testing.T) {
	w := newWorld(t, "east", "west", "north")
	names := []string{"east", "west", "north"}
	var writers sync.WaitGroup
	var stopping atomic.Bool
	for _, r := range w.regions {
		go r.Lead(t.Context())
	}
	const sessions = 6
	for i := range sessions {
		token := w.open(names[i%3], "0").Token
		writers.Go(func() {
			for n := 1; !stopping.Load(); n++ {
				g, err := w.regions[names[n%3]].Write(t.Context(), ann{}, token, fmt.Append(nil, n))
				var state []byte
				if err == nil {
					token = string(g.keys.AppendToken(nil, g.Claims, g.subject))
					state, err = w.regions[names[(n+i)%3]].Read(t.Context(), ann{}, token)
				}
				if string(state) != fmt.Sprint(n) {
					t.Errorf("write %d reads as %s: %v", n, state, err)
					return
				}
			}
		})
	}
	for round := range 30 {
		from := names[round%3]
		w.mu.Lock()
		w.table.Primary = names[(round+1)%3]
		w.mu.Unlock()
		w.set(from, routing.Drained)
		await.That(t, from+" has lost most", func() bool { return w.regions[from].Count() <= round%2 })
		w.set(from, routing.Up)
	}
	stopping.Store(true)
	writers.Wait()
}

func TestALeaseThatRaftHasLostIsOpenedAgainUnlessTheSessionHasEnded(t *testing.T) {
	w := newWorld(t, "west")
	s, over := w.open("west", "1"), w.open("west", "1")
	if err := w.regions["west"].End(t.Context(), ann{}, over.Token); err != nil {
		t.Fatal(err)
	}
	w.regions["west"].state.Reset()
	w.wantRead("west", s, "1")
	w.wantRead("west", over, wire.CodeSessionEnded)
	w.wantOpen(1)
}

func TestWritesSeldomTouchRaftAndRecordsOutlastTheSeals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "west")
		west := w.regions["west"]
		go west.Lead(t.Context())
		s := w.open("west", "1")
		first := s
		for range 4000 {
			time.Sleep(time.Second)
			s = w.write("west", s, "2")
		}
		if proposals := west.proposals.Load(); proposals > 1+4000/60 || !west.Holds(first.Token, ann{}) {
			t.Fatalf("%d proposals; the first token counts: %v", proposals, west.Holds(first.Token, ann{}))
		}
		if err := west.End(t.Context(), ann{}, s.Token); err != nil || west.Holds(s.Token, ann{}) {
			t.Fatal("the session has not ended:", err)
		}
		time.Sleep(time.Hour - time.Second)
		if _, err := west.Restore(t.Context(), ann{}, s.Sealed); err == nil || wire.AsProblem(err).Code != wire.CodeSessionEnded {
			t.Fatalf("just before the seal expires, a restore gives %v", err)
		}
		time.Sleep(skew + 2*sweepInterval)
		if records, _ := w.SessionRecords(t.Context(), "", 1); len(records) > 0 || west.Bytes() > 0 || west.state.LeasesDue(time.Now().Add(time.Hour)) {
			t.Fatalf("%d records and %d bytes are left, or a lease", len(records), west.Bytes())
		}
	})
}

func TestALaterSealReplacesAnEarlierOneUnlessTheSessionHasGoneOn(t *testing.T) {
	w := newWorld(t, "east", "west")
	for _, goesOn := range []bool{false, true} {
		w.set("east", routing.Up)
		older := w.open("east", "1")
		newer := w.write("east", w.write("east", older, "2"), "3")
		w.set("east", routing.Down)
		restored, want := w.restore("west", older), "3"
		if goesOn {
			w.write("west", restored, "4")
			want = "4"
		}
		w.wantRead("west", w.restore("west", newer), want)
		w.wantRead("west", restored, want)
	}
}

func TestASealThatExpiresDuringItsRestoreIsRestoredOnceAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "west")
		west := w.regions["west"]
		w.delay = 10 * time.Millisecond
		s := w.open("west", "1")
		west.bricks.ForgetBefore(1)
		time.Sleep(time.Hour - w.delay/2)
		_, err := west.Restore(t.Context(), ann{}, s.Sealed)
		if err == nil || wire.AsProblem(err).Code != wire.CodeSessionEnded || w.writes > 1 {
			t.Fatalf("after %d records, the restore gives %v", w.writes, err)
		}
	})
}

func TestARestoreThatLosesLeavesTheWinnersWrite(t *testing.T) {
	w := newWorld(t, "east", "west")
	west, older := w.regions["west"], w.open("east", "1")
	newer := w.write("east", w.write("east", older, "2"), "3")
	w.set("east", routing.Down)
	written := w.write("west", w.restore("west", older), "4")

	// The second restore has read the history before the first wrote its record.
	claims, state, err := west.cfg.Keys().Open(newer.Sealed, ann{}.Subject())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := west.adopt(t.Context(), call{verb: resume, at: claims.Place, held: held{claims, state}}, record{}); !errors.Is(err, errSearching) {
		t.Fatalf("the second restore gave %v", err)
	}
	w.wantRead("west", written, "4")
	w.wantRead("west", w.write("west", written, "5"), "5")
}

func TestATokenFromBeforeARestoreReplacesNoLaterWrites(t *testing.T) {
	w := newWorld(t, "east", "west")
	first := w.open("east", "0")
	old := first
	for range 5 {
		old = w.write("east", old, "1")
	}
	w.set("east", routing.Down)
	s := w.restore("west", first)
	for range 5 {
		s = w.write("west", s, "2")
		if _, err := w.regions["west"].Write(t.Context(), ann{}, old.Token, []byte("3")); err == nil || wire.AsProblem(err).Code != wire.CodeConflict {
			t.Fatalf("the old token's write gave %v", err)
		}
		w.wantRead("west", s, "2")
	}
}

func TestATokenFromBeforeAMoveWritesAndRepeats(t *testing.T) {
	for _, replyLost := range []bool{false, true} {
		w := newWorld(t, "east", "west")
		s := w.write("east", w.open("east", "1"), "2")
		if replyLost {
			w.write("east", s, "3")
		}
		w.set("east", routing.Drained)
		w.write("west", s, "3")
		w.wantRead("west", w.write("west", s, "4"), "4")
	}
}

func TestARepeatedEndIsAnsweredOnceItsRecordIsConfirmed(t *testing.T) {
	for _, east := range []routing.State{routing.Up, routing.Down} {
		w := newWorld(t, "east", "west")
		s := w.open("east", "1")
		end := func(want string) {
			t.Helper()
			if err := w.regions["west"].End(t.Context(), ann{}, s.Token); err == nil || wire.AsProblem(err).Code != want {
				t.Fatalf("with east %v the end gave %v, want %s", east, err, want)
			}
		}
		w.interrupt(true)
		end(wire.CodeUnavailable)
		w.set("east", east)
		w.interrupt(true)
		end(wire.CodeUnavailable)
		end(wire.CodeSessionEnded)
		w.wantRead("west", s, wire.CodeSessionEnded)
	}
}

func TestARepeatedRestoreIsAnsweredOnceItsRecordIsConfirmed(t *testing.T) {
	for _, in := range []string{"west", "north"} {
		w := newWorld(t, "east", "west", "north")
		s := w.open("east", "1")
		w.set("east", routing.Down)
		w.interrupt(true)
		if _, err := w.regions[in].Restore(t.Context(), ann{}, s.Sealed); err == nil {
			t.Fatal("the restore was acknowledged")
		}
		if w.restore(in, s); w.confirmed != w.writes {
			t.Errorf("the repeat in %s was acknowledged with %d of %d records confirmed", in, w.confirmed, w.writes)
		}
	}
}

func TestAWriteWhoseClientHasGoneIsNotMade(t *testing.T) {
	w := newWorld(t, "east", "west")
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	sessions := []wire.Session{w.open("west", "1"), w.open("east", "1")}
	w.set("east", routing.Drained)
	for _, s := range sessions {
		if _, err := w.regions["west"].Write(gone, ann{}, s.Token, []byte("2")); err == nil {
			t.Fatalf("the write to the session of %s was acknowledged", s.Region)
		}
		w.wantRead("west", s, "1")
	}
}
