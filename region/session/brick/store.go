package brick

import (
	"container/heap"
	"sync"
	"time"
)

// overhead is about what an entry costs beside its state, with its lease.
const overhead = 384

// store is one brick. It never drops a state to make room for another.
type store struct {
	limit int

	mu       sync.Mutex // guards the rest
	byKey    map[Key]*slot
	byExpiry slots
	bytes    int
}

type slot struct {
	Entry
	place int // in the heap
}

func newStore(limit int) *store { return &store{limit: limit, byKey: map[Key]*slot{}} }

// answer does what a frame asks.
func (s *store) answer(f frame) frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	held := s.byKey[f.Key]
	switch f.verb {
	case put:
		return s.put(held, f.Entry)
	case fence, drop:
		held = s.fence(held, f)
	}
	if held == nil || f.verb == drop {
		return frame{verb: done}
	}
	return frame{done, held.Entry}
}

func (s *store) put(held *slot, e Entry) frame {
	growth := overhead + len(e.State)
	if held != nil {
		if e.Generation < held.Generation || e.Generation == held.Generation && held.Fenced {
			return frame{verb: fenced}
		}
		// A restore that has lost may bring a higher Seq than the writes that followed the one that won.
		if e.compare(held.Version) < 0 || e.Generation == held.Generation && e.Stamp < held.Stamp {
			return frame{behind, Entry{Version: held.Version}}
		}
		growth = len(e.State) - len(held.State)
	}
	if growth > 0 && s.bytes+growth > s.limit {
		return frame{verb: full}
	}
	s.set(held, e)
	return frame{verb: done}
}

// fence is never refused for want of room: only a session that other bricks have had room for is fenced.
func (s *store) fence(held *slot, f frame) *slot {
	e := Entry{Key: f.Key, Version: Version{Generation: f.Generation}, Expires: f.Expires}
	switch {
	case held == nil || held.Generation < f.Generation:
	case held.Generation > f.Generation:
		return held
	case f.verb == fence:
		e = held.Entry
	default:
		e.Version, e.Expires = held.Version, max(e.Expires, held.Expires)
	}
	e.Fenced = true
	return s.set(held, e)
}

func (s *store) set(held *slot, e Entry) *slot {
	if held == nil {
		held = &slot{Entry: e}
		s.byKey[e.Key] = held
		heap.Push(&s.byExpiry, held)
		s.bytes += overhead + len(e.State)
		return held
	}
	s.bytes += len(e.State) - len(held.State)
	held.Entry = e
	heap.Fix(&s.byExpiry, held.place)
	return held
}

func (s *store) remove(held *slot) {
	heap.Remove(&s.byExpiry, held.place)
	delete(s.byKey, held.Key)
	s.bytes -= overhead + len(held.State)
}

// expire looks only at what it drops. It needs mu.
func (s *store) expire() {
	for now := time.Now().UnixMicro(); len(s.byExpiry) > 0 && s.byExpiry[0].Expires < now; {
		s.remove(s.byExpiry[0])
	}
}

func (s *store) size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	return s.bytes
}

func (s *store) forgetBefore(life uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, held := range s.byKey {
		if key.Life < life {
			s.remove(held)
		}
	}
}

func (s *store) entries() []Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	entries := make([]Entry, len(s.byExpiry))
	for i, held := range s.byExpiry {
		entries[i] = held.Entry
	}
	return entries
}

type slots []*slot

func (h slots) Len() int           { return len(h) }
func (h slots) Less(i, j int) bool { return h[i].Expires < h[j].Expires }

func (h slots) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *slots) Push(x any) {
	held := x.(*slot)
	held.place, *h = len(*h), append(*h, held)
}

func (h *slots) Pop() any {
	last := len(*h) - 1
	held := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return held
}
