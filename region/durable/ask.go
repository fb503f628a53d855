package durable

import (
	"context"
	"sync"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/replication/durable"
)

// PathConfirm is on a node's peer port. It takes a heartbeat, and answers whether the region's database has it.
const PathConfirm = "/confirm"

const (
	// confirmWait is how long a node waits for a heartbeat before it answers no.
	confirmWait = time.Second
	// hedgeAfter is how long one node may be silent before the next is asked too. It is above most round trips.
	hedgeAfter = 250 * time.Millisecond
)

// Confirm serves PathConfirm.
func (w *Waiter) Confirm(ctx context.Context, beat durable.Beat) (bool, error) {
	return w.log.Await(ctx, beat, confirmWait)
}

// ask asks a region's nodes in turn, until one has beat or ctx ends. It starts with the one that confirmed last, so
// a frozen node delays only the rounds that find it out.
func (w *Waiter) ask(ctx context.Context, region string, beat durable.Beat) bool {
	nodes := w.cfg.Node.PeersOf(region, 0)
	if len(nodes) == 0 {
		return false
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	type answer struct {
		node int
		has  bool
	}
	answers := make(chan answer)
	w.mu.Lock()
	first := w.answered[region]
	w.mu.Unlock()
	for turn := 0; ; turn++ {
		node := (first + turn) % len(nodes)
		calls.Go(func() {
			call, cancel := context.WithTimeout(ctx, 2*confirmWait)
			defer cancel()
			has, err := peer.Call[bool](call, w.cfg.Peers, nodes[node], PathConfirm, beat)
			if err != nil && turn >= len(nodes)-1 {
				duty.Sleep(ctx, recheck) // Each node has had a try, so the next is no likelier to answer.
			}
			send(ctx, answers, answer{node, err == nil && has})
		})
		select {
		case a := <-answers:
			if a.has {
				w.mu.Lock()
				w.answered[region] = a.node
				w.mu.Unlock()
				return true
			}
		case <-time.After(hedgeAfter):
		case <-ctx.Done():
			return false
		}
	}
}
