package brick

import (
	"context"
	"slices"
	"time"
)

// patience is how long one request waits for the bricks.
const patience = 2 * time.Second

// round is one request, sent to several bricks. It belongs to one goroutine.
type round struct {
	set     *Set
	request frame
	answers chan answer
	waiting []*member // asked, and not yet heard
	timer   *time.Timer
	began   time.Time
}

func (s *Set) newRound(request frame) *round {
	return &round{set: s, request: request, answers: make(chan answer, len(s.members)), began: time.Now()}
}

func (r *round) close() {
	if r.timer != nil {
		r.timer.Stop()
	}
}

// ask sends the request to a brick, which may be asked once.
func (r *round) ask(m *member) {
	r.waiting = append(r.waiting, m)
	switch {
	case m.link == nil:
		r.answers <- answer{r.set.store.answer(r.request), m}
	case !m.link.send(call{r.request, m, r.answers}):
		r.answers <- answer{frame{verb: crowded}, m}
	}
}

func (r *round) askAll() {
	for _, m := range r.set.members {
		r.ask(m)
	}
}

// hopeful says whether an answer is to be expected soon.
func (r *round) hopeful() bool {
	return len(r.answers) > 0 || slices.ContainsFunc(r.waiting, func(m *member) bool { return !m.suspect() })
}

// next returns the next answer, or reports false when patience or ctx has run out.
func (r *round) next(ctx context.Context) (answer, bool) { return r.within(ctx, patience) }

// within is next with another limit, which counts from the start of the round.
func (r *round) within(ctx context.Context, limit time.Duration) (a answer, ok bool) {
	select {
	case a = <-r.answers:
	default:
		if left := limit - time.Since(r.began); r.timer == nil {
			r.timer = time.NewTimer(left)
		} else {
			r.timer.Reset(left)
		}
		select {
		case a = <-r.answers:
		case <-r.timer.C:
			return a, false
		case <-ctx.Done():
			return a, false
		}
	}
	r.waiting = slices.DeleteFunc(r.waiting, func(m *member) bool { return m == a.from })
	return a, true
}
