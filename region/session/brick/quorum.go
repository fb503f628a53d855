package brick

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// A write goes to copies bricks, and waits for awaited of them.
	copies, awaited = 3, 2
	// hedge is how long a read waits for one brick before it asks all.
	hedge = 10 * time.Millisecond
)

// The reasons for which the bricks refuse a request.
var (
	ErrFenced   = errors.New("the session has left these bricks")
	ErrMissing  = errors.New("no brick has the session's state")
	ErrOutdated = errors.New("the session has been written since")
	ErrFull     = errors.New("too few nodes have memory left for sessions (sessions.memory_bytes)")
	ErrBusy     = errors.New("too few nodes answer in time")
)

// Held is an entry, and some bricks that have it.
type Held struct {
	Entry
	Bricks []Tag
}

// quorum is how many bricks must take a write. Of two, one may be away.
func (s *Set) quorum() int {
	if len(s.members) < copies {
		return 1
	}
	return awaited
}

// overlap is how many bricks have one in common with every quorum.
func (s *Set) overlap() int { return len(s.members) - s.quorum() + 1 }

// half is how many bricks must answer before the others are taken for dead.
func (s *Set) half() int { return (len(s.members) + 1) / 2 }

// Write stores a new state. If another write came with the same token or an earlier one, and was stamped later by
// another node's clock, this one is stamped later still.
func (s *Set) Write(ctx context.Context, e Entry) (Held, error) {
	for range copies {
		held, ahead, err := s.spread(ctx, e, false)
		if !errors.Is(err, ErrOutdated) || ahead.Seq > e.Seq {
			return held, err
		}
		e.Stamp, e.Expires = ahead.Stamp+1, e.Expires+ahead.Stamp+1-e.Stamp
	}
	return Held{}, ErrBusy
}

// Install stores a state that comes from elsewhere, unless the bricks have a later one of its generation.
func (s *Set) Install(ctx context.Context, e Entry) error {
	_, _, err := s.spread(ctx, e, true)
	return err
}

// spread sends e to the first bricks, and to a further one for each that cannot take it. With ErrOutdated it returns
// the version that a brick has.
func (s *Set) spread(ctx context.Context, e Entry, orLater bool) (Held, Version, error) {
	r := s.newRound(frame{put, e})
	defer r.close()
	ranked := s.ranked(e.Key)
	spare := ranked[min(copies, len(ranked)):]
	for _, m := range ranked[:len(ranked)-len(spare)] {
		r.ask(m)
	}
	held, refusal := Held{Entry: e}, ErrBusy
	for len(held.Bricks) < awaited && len(r.waiting) > 0 && len(held.Bricks)+len(r.waiting) >= s.quorum() {
		limit := patience
		if len(held.Bricks) >= s.quorum() {
			if limit = timeout; !r.hopeful() {
				break
			}
		}
		a, ok := r.within(ctx, limit)
		if !ok {
			break
		}
		switch {
		case a.verb == done, a.verb == behind && orLater:
			held.Bricks = append(held.Bricks, a.from.tag)
			continue
		case a.verb == behind:
			return Held{}, a.Version, ErrOutdated
		case a.verb == fenced:
			return Held{}, Version{}, ErrFenced
		case a.verb == full:
			refusal = ErrFull
		}
		if len(spare) > 0 {
			r.ask(spare[0])
			spare = spare[1:]
		}
	}
	if len(held.Bricks) < s.quorum() {
		return Held{}, Version{}, refusal
	}
	return held, Version{}, nil
}

// Read returns the state that a token names, or a later one of its generation. It asks this node's brick, then one
// that the token names, and then all.
func (s *Set) Read(ctx context.Context, token Held) (Held, error) {
	r := s.newRound(frame{get, Entry{Key: token.Key}})
	defer r.close()
	rank := func(m *member) int {
		switch {
		case m.link == nil:
			return 0
		case slices.Contains(token.Bricks, m.tag) && !m.suspect():
			return 1
		}
		return 2
	}
	rest := slices.SortedStableFunc(slices.Values(s.members), func(a, b *member) int { return rank(a) - rank(b) })
	answered := 0
	for step := 0; len(rest)+len(r.waiting) > 0; step++ {
		asked, limit := len(rest), patience
		if step < 2 && len(rest) > 1 {
			asked, limit = 1, hedge
		}
		for _, m := range rest[:asked] {
			r.ask(m)
		}
		rest = rest[asked:]
		a, ok := r.within(ctx, limit)
		if a.verb == done {
			answered++
		}
		switch order := a.compare(token.Version); {
		case !ok && limit == patience:
			return Held{}, s.missing(ctx, answered)
		case a.Generation > token.Generation, a.Generation == token.Generation && a.Fenced:
			return Held{}, ErrFenced
		case a.intact() && (order > 0 || order == 0 && a.Sum == token.Sum):
			return Held{a.Entry, []Tag{a.from.tag}}, nil
		}
	}
	return Held{}, s.missing(ctx, answered)
}

// missing gives a state up only if enough bricks have said that they lack it, so that overload is not taken for loss.
func (s *Set) missing(ctx context.Context, answered int) error {
	if ctx.Err() != nil || answered < s.half() {
		return ErrBusy
	}
	return ErrMissing
}

// Latest returns the last state of a generation that the bricks have acknowledged, or a later one.
func (s *Set) Latest(ctx context.Context, key Key, generation uint64) (Held, error) {
	found := s.survey(ctx, frame{get, Entry{Key: key, Version: Version{Generation: generation}}})
	switch {
	case found.fenced || found.Generation > generation:
		return Held{}, ErrFenced
	case found.State == nil:
		return Held{}, s.missing(ctx, found.answered)
	}
	return found.Held, nil
}

// Fence stops the reads and writes of a generation, and returns its last state, as Latest does. A brick that holds
// nothing of it keeps the fence until the time until.
func (s *Set) Fence(ctx context.Context, key Key, generation uint64, until time.Time) (Held, error) {
	found := s.survey(ctx, frame{fence, Entry{Key: key, Version: Version{Generation: generation}, Expires: until.UnixMicro()}})
	switch {
	case found.answered < s.half():
		return Held{}, ErrBusy
	case found.State == nil:
		return Held{}, s.missing(ctx, found.answered)
	}
	found.Fenced = false
	return found.Held, nil
}

// Drop fences a generation until the time until, and frees its state, on every brick that answers.
func (s *Set) Drop(ctx context.Context, key Key, generation uint64, until time.Time) {
	r := s.newRound(frame{drop, Entry{Key: key, Version: Version{Generation: generation}, Expires: until.UnixMicro()}})
	defer r.close()
	r.askAll()
	for ok := true; ok && r.hopeful(); {
		_, ok = r.within(ctx, timeout)
	}
}

type findings struct {
	Held
	answered int
	fenced   bool
}

// survey asks all bricks, until enough that hold a state have answered. One that holds none may have restarted, and
// shows nothing.
func (s *Set) survey(ctx context.Context, request frame) (found findings) {
	r := s.newRound(request)
	defer r.close()
	r.askAll()
	for holders := 0; holders < s.overlap() && len(r.waiting) > 0; {
		if holders > 0 && found.answered >= s.half() && !r.hopeful() {
			break
		}
		a, ok := r.next(ctx)
		if !ok {
			break
		}
		if a.verb != done {
			continue
		}
		if found.answered++; a.Generation < request.Generation {
			continue
		}
		if found.fenced = found.fenced || a.Fenced; !a.intact() {
			continue
		}
		holders++
		switch order := a.compare(found.Version); {
		case order > 0 || found.State == nil:
			found.Held = Held{a.Entry, []Tag{a.from.tag}}
		case order == 0 && len(found.Bricks) < copies:
			found.Bricks = append(found.Bricks, a.from.tag)
		}
	}
	return found
}
