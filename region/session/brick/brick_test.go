package brick

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// region is bricks that reach each other through pipes, in a synctest bubble.
type region struct {
	t      *testing.T
	names  []string
	memory int
	nodes  []atomic.Pointer[node]
}

type node struct {
	*Set
	ctx  context.Context //nolint:containedctx // It stands for the process.
	kill func()

	mu     sync.Mutex
	thawed chan struct{} // open while it is frozen
}

// frozenConn reads nothing while its node is frozen.
type frozenConn struct {
	net.Conn
	node *node
}

func (c frozenConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.node.mu.Lock()
	thawed := c.node.thawed
	c.node.mu.Unlock()
	select {
	case <-thawed:
	case <-c.node.ctx.Done():
	}
	return n, err
}

func (n *node) freeze() (thaw func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	thawed := make(chan struct{})
	n.thawed = thawed
	return func() { close(thawed); synctest.Wait() }
}

func inRegion(t *testing.T, size, memory int, test func(*testing.T, *region)) {
	synctest.Test(t, func(t *testing.T) {
		r := &region{t: t, memory: memory, nodes: make([]atomic.Pointer[node], size)}
		for i := range size {
			r.names = append(r.names, fmt.Sprint(i))
		}
		for i := range size {
			r.start(i)
		}
		test(t, r)
	})
}

func (r *region) at(i int) *node { return r.nodes[i].Load() }

// start returns once the others have had the time to connect.
func (r *region) start(i int) {
	n := &node{Set: New(Config{Names: r.names, Self: r.names[i], MemoryBytes: r.memory, Dial: r.dial})}
	ctx, cancel := context.WithCancel(r.t.Context())
	// Until its connections have closed, a brick may still acknowledge a write.
	n.ctx, n.kill = ctx, func() { cancel(); synctest.Wait() }
	n.freeze()()
	r.nodes[i].Store(n)
	go n.Run(n.ctx)
	time.Sleep(2 * idleRedial)
}

func (r *region) restart(i int) {
	r.at(i).kill()
	r.start(i)
}

func (r *region) dial(_ context.Context, name string) (net.Conn, error) {
	n := r.at(int(name[0] - '0'))
	if n == nil || n.ctx.Err() != nil {
		return nil, errors.New("refused")
	}
	near, far := net.Pipe()
	go n.Serve(n.ctx, frozenConn{far, n})
	return near, nil
}

func entry(id byte, seq uint64, state string) Entry {
	now := time.Now()
	return Entry{
		Key: Key{ID: [16]byte{id, id}}, Version: Version{Generation: 1, Seq: seq, Stamp: now.UnixMicro()},
		Expires: now.Add(time.Hour).UnixMicro(), Sum: Checksum([]byte(state)), State: []byte(state),
	}
}

func (r *region) write(through int, e Entry) Held {
	r.t.Helper()
	held, err := r.at(through).Write(r.t.Context(), e)
	if err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
	return held
}

func (r *region) wantRefused(through int, e Entry, want error) {
	r.t.Helper()
	if _, err := r.at(through).Write(r.t.Context(), e); !errors.Is(err, want) {
		r.t.Fatalf("the write gave %v, want %v", err, want)
	}
}

func (r *region) wantRead(through int, token Held, state string, want error) {
	r.t.Helper()
	if got, err := r.at(through).Read(r.t.Context(), token); string(got.State) != state || !errors.Is(err, want) {
		r.t.Fatalf("the read gave %q, %v; want %q, %v", got.State, err, state, want)
	}
}

func (r *region) window(from, to int) int {
	l := r.at(from).members[to].link
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.window
}

func TestAWriteGoesToThreeAndAnyNodeReadsIt(t *testing.T) {
	for _, size := range []int{1, 2, 3, 5} {
		inRegion(t, size, 1<<20, func(t *testing.T, r *region) {
			token, holders := r.write(0, entry(1, 1, "a")), 0
			for i := range size {
				r.wantRead(i, token, "a", nil)
				holders += r.at(i).Bytes() / overhead
			}
			if len(token.Bricks) != min(size, 2) || holders != min(size, 3) {
				t.Errorf("of %d bricks, %d hold it, and the token names %d", size, holders, len(token.Bricks))
			}
		})
	}
}

func TestADeadBrickFailsNothing(t *testing.T) {
	for size, dead := range map[int]int{2: 1, 3: 1, 5: 3} {
		inRegion(t, size, 1<<20, func(t *testing.T, r *region) {
			for i := range dead {
				r.at(1 + i).kill()
			}
			for id := range byte(20) {
				r.wantRead(0, r.write(0, entry(id, 1, "a")), "a", nil)
			}
		})
	}
}

func TestAFrozenBrickSlowsNoWriteAndItsWindowRecovers(t *testing.T) {
	inRegion(t, 3, 1<<20, func(t *testing.T, r *region) {
		token := r.write(0, entry(1, 0, "first"))
		thaw, began := r.at(1).freeze(), time.Now()
		for seq := range uint64(2 * maxWindow) {
			token = r.write(0, entry(1, 1+seq, fmt.Sprint(seq)))
		}
		if took := time.Since(began); took > 0 {
			t.Fatalf("the writes waited for %v", took)
		}
		if time.Sleep(2*timeout + timeout/ticksPerTimeout); r.window(0, 1) != maxWindow/4 || r.window(0, 2) != maxWindow {
			t.Fatalf("after two timeouts the windows are %d and %d", r.window(0, 1), r.window(0, 2))
		}
		time.Sleep(hopeless * timeout)
		thaw()
		// It has missed writes, and a read through it does not show that.
		r.wantRead(1, token, fmt.Sprint(2*maxWindow-1), nil)
		before := r.window(0, 1)
		if r.write(0, entry(2, 1, "a")); before > 2 || r.window(0, 1) != before+1 {
			t.Fatalf("a success took the window from %d to %d", before, r.window(0, 1))
		}
	})
}

func TestAWriteIsRefusedAtOnceWhenTooFewHaveRoom(t *testing.T) {
	inRegion(t, 3, 1<<20, func(t *testing.T, r *region) {
		r.at(1).freeze()
		r.at(2).freeze()
		var waiting sync.WaitGroup
		defer waiting.Wait()
		for range maxWindow / 2 {
			waiting.Go(func() {
				if _, err := r.at(0).Write(t.Context(), entry(1, 1, "a")); !errors.Is(err, ErrBusy) {
					t.Errorf("a write that had room gave %v", err)
				}
			})
		}
		time.Sleep(timeout + timeout/ticksPerTimeout)
		began := time.Now()
		if r.wantRefused(0, entry(1, 1, "a"), ErrBusy); time.Since(began) > 0 {
			t.Fatalf("the refusal took %v", time.Since(began))
		}
	})
}

func TestAStateIsNotGivenUpWhileMostBricksAreSilent(t *testing.T) {
	inRegion(t, 3, 1<<20, func(t *testing.T, r *region) {
		token := r.write(0, entry(1, 1, "a"))
		r.restart(0)
		thaw := r.at(1).freeze()
		r.at(2).freeze()
		r.wantRead(0, token, "", ErrBusy)
		thaw()
		r.wantRead(0, token, "a", nil)
	})
}

func TestMemoryIsBoundedAndExpiryFreesIt(t *testing.T) {
	inRegion(t, 3, 2*(overhead+1), func(t *testing.T, r *region) {
		first := r.write(0, entry(1, 1, "a"))
		r.write(0, entry(2, 1, "b"))
		r.wantRefused(0, entry(3, 1, "c"), ErrFull)
		r.wantRefused(0, entry(2, 2, "longer"), ErrFull)
		time.Sleep(time.Minute)
		renewed := r.write(0, entry(2, 2, "B"))
		time.Sleep(time.Hour - time.Second)
		r.wantRead(1, first, "", ErrMissing)
		r.wantRead(1, renewed, "B", nil)
		r.write(0, entry(3, 1, "c"))
	})
}

func TestWritesAreOrderedByTheirTokens(t *testing.T) {
	inRegion(t, 3, 1<<20, func(t *testing.T, r *region) {
		ahead := entry(1, 2, "lost reply")
		ahead.Stamp += time.Second.Microseconds()
		r.write(0, ahead)
		repeat := r.write(1, entry(1, 2, "repeat"))
		r.wantRefused(2, entry(1, 1, "late"), ErrOutdated)
		r.wantRead(2, repeat, "repeat", nil)
		// The next write's clock is behind too.
		r.wantRead(0, r.write(2, entry(1, 3, "next")), "next", nil)
	})
}

func TestADamagedCopyIsPassedOver(t *testing.T) {
	inRegion(t, 3, 1<<20, func(t *testing.T, r *region) {
		token := r.write(0, entry(1, 1, "a"))
		r.at(1).store.entries()[0].State[0] = 'b'
		r.wantRead(1, token, "a", nil)
	})
}

func TestAFenceHasTheLastWriteAndStopsTheNext(t *testing.T) {
	inRegion(t, 3, 1<<20, func(t *testing.T, r *region) {
		r.write(0, entry(1, 1, "a"))
		r.at(2).kill()
		token := r.write(0, entry(1, 2, "b"))
		r.start(2)
		held, err := r.at(2).Fence(t.Context(), token.Key, 1, time.Now().Add(time.Hour))
		if err != nil || string(held.State) != "b" {
			t.Fatalf("the fence gave %q, %v", held.State, err)
		}
		synctest.Wait() // A fence returns once a quorum has it, and may still be on its way to the third brick.
		for i := range 3 {
			r.wantRefused(i, entry(1, 3, "c"), ErrFenced)
			r.wantRead(i, token, "", ErrFenced)
		}
		held.Generation++
		if err := r.at(0).Install(t.Context(), held.Entry); err != nil {
			t.Fatal(err)
		}
		// What was meant for the old generation does nothing to the new.
		r.at(1).Drop(t.Context(), token.Key, 1, time.Now().Add(time.Hour))
		r.wantRead(2, held, "b", nil)
		r.wantRefused(1, entry(1, 3, "c"), ErrFenced)
	})
}

func TestBricksThatLeaveInTurnLoseNothing(t *testing.T) {
	for _, size := range []int{2, 3, 5} {
		inRegion(t, size, 1<<20, func(t *testing.T, r *region) {
			var tokens []Held
			for id := range byte(100) {
				tokens = append(tokens, r.write(0, entry(id, 1, "a")))
			}
			for i := range size {
				if left := r.at(i).Leave(t.Context()); left > 0 {
					t.Fatalf("%d were not passed on", left)
				}
				r.restart(i)
			}
			for _, token := range tokens {
				r.wantRead(0, token, "a", nil)
			}
			for i := range size {
				r.restart(i)
			}
			r.wantRead(0, tokens[0], "", ErrMissing)
		})
	}
}
