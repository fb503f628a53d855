package brick

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"hash/crc32"
	"net"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/internal/duty"
)

// Protocol names the format of the frames between nodes.
const Protocol = "roskva-bricks/1"

// Config describes a cell's bricks.
type Config struct {
	// Names are the cell's nodes, and Self is this one.
	Names []string
	Self  string
	// Dial opens a connection that the named node passes to Serve.
	Dial func(ctx context.Context, name string) (net.Conn, error)
	// MemoryBytes bounds this node's brick.
	MemoryBytes int
}

// Set is this node's brick, and its way to the others. It is safe for concurrent use.
type Set struct {
	store   *store
	members []*member
	busy    chan struct{} // holds a token when a link has been given a call
}

// Tag is how a token names a brick.
type Tag = uint32

type member struct {
	tag  Tag
	link *link // nil for this node's
}

func (m *member) suspect() bool { return m.link != nil && m.link.suspect.Load() }

// New returns a set whose brick is empty. Other bricks are reached once Run runs.
func New(cfg Config) *Set {
	s := &Set{store: newStore(cfg.MemoryBytes), busy: make(chan struct{}, 1)}
	for _, name := range cfg.Names {
		m := &member{tag: crc32.ChecksumIEEE([]byte(name))}
		if name != cfg.Self {
			m.link = newLink(func(ctx context.Context) (net.Conn, error) { return cfg.Dial(ctx, name) }, s.busy)
		}
		s.members = append(s.members, m)
	}
	return s
}

// Run keeps the connections to the other bricks, and frees what expires, until ctx ends.
func (s *Set) Run(ctx context.Context) {
	var links sync.WaitGroup
	defer links.Wait()
	for _, m := range s.members {
		if m.link != nil {
			links.Go(func() { m.link.run(ctx) })
		}
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-s.busy:
			s.watch(ctx)
		case <-duty.Tick(timeout):
			s.store.size()
		}
	}
}

// watch ticks for as long as calls are in flight.
func (s *Set) watch(ctx context.Context) {
	for waiting := true; waiting; {
		if !duty.Sleep(ctx, timeout/ticksPerTimeout) {
			return
		}
		s.store.size()
		waiting = false
		for _, m := range s.members {
			if m.link != nil && m.link.watch() {
				waiting = true
			}
		}
	}
}

// Serve answers another node's requests until the connection breaks or ctx ends, and closes it.
func (s *Set) Serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	r, w := bufio.NewReaderSize(conn, bufferBytes), bufio.NewWriterSize(conn, bufferBytes)
	for {
		f, err := readFrame(r)
		if err != nil {
			return
		}
		s.store.answer(f).write(w)
		if r.Buffered() == 0 && w.Flush() != nil {
			return
		}
	}
}

// Bytes returns how much of its bound this node's brick uses.
func (s *Set) Bytes() int { return s.store.size() }

// ForgetBefore frees what this node's brick holds of the cell's earlier lives.
func (s *Set) ForgetBefore(life uint64) { s.store.forgetBefore(life) }

// Leave copies all that this node's brick holds to the others, for a node that is about to stop. A brick that has a
// later state keeps it. It returns how many entries no other brick took.
func (s *Set) Leave(ctx context.Context) (left int) {
	const inFlight = 64
	var (
		group errgroup.Group
		mu    sync.Mutex
	)
	group.SetLimit(inFlight)
	for _, e := range s.store.entries() {
		group.Go(func() error {
			if ctx.Err() != nil || !s.passOn(ctx, e) {
				mu.Lock()
				defer mu.Unlock()
				left++
			}
			return nil
		})
	}
	_ = group.Wait() // No call fails.
	return left
}

func (s *Set) passOn(ctx context.Context, e Entry) (taken bool) {
	r := s.newRound(frame{put, e})
	defer r.close()
	for _, m := range s.ranked(e.Key) {
		if m.link != nil && len(r.waiting) < copies {
			r.ask(m)
		}
	}
	// A brick that has just restarted may still be suspect, and is the one that needs the entry most.
	for len(r.waiting) > 0 {
		a, ok := r.next(ctx)
		if !ok {
			break
		}
		if taken = taken || a.verb == done || a.verb == behind || a.verb == fenced; taken && !r.hopeful() {
			break
		}
	}
	return taken
}

// ranked returns the bricks in the order in which they get a session: by rendezvous hashing, and suspects last.
func (s *Set) ranked(key Key) []*member {
	if len(s.members) <= copies {
		return s.members
	}
	score := func(m *member) uint64 {
		x := (binary.BigEndian.Uint64(key.ID[:]) ^ uint64(m.tag)) * 0x9e3779b97f4a7c15
		x = (x ^ x>>32) * 0x9e3779b97f4a7c15 >> 1
		if m.suspect() {
			x |= 1 << 63
		}
		return x
	}
	return slices.SortedFunc(slices.Values(s.members), func(a, b *member) int { return cmp.Compare(score(a), score(b)) })
}
