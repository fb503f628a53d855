package session

import (
	"context"
	"errors"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/region/session/brick"
)

const (
	firstPause, longestPause = 2 * time.Millisecond, 50 * time.Millisecond
	// moveGrace is how long a request waits for a move that another has begun, before it makes the move itself.
	moveGrace = 500 * time.Millisecond
)

// bound limits a request to what one write to the history may take.
func (s *Service) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.cfg.Node.WriteWait+s.cfg.Node.DurabilityWait)
}

// persist repeats attempt while it fails with errAgain, for write_wait after the first such failure.
func (s *Service) persist(ctx context.Context, attempt func() error) error {
	var giveUp time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt()
		if !errors.Is(err, errAgain) {
			return err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(s.cfg.Node.WriteWait)
		}
		if time.Now().After(giveUp) || !duty.Sleep(ctx, pause) {
			return err
		}
	}
}

// visit takes a call to its place.
func (s *Service) visit(ctx context.Context, c call) (h held, err error) {
	err = s.persist(ctx, func() (err error) {
		table := s.table()
		if s.isHere(c.at) {
			h, err = s.serve(ctx, c)
			return err
		}
		if err := standing(table, c.at); err != nil {
			return err
		}
		if c.verb != fence && c.verb != release && drained(table, c.at.Region) && table.Serves(s.home) {
			return errDrained
		}
		h, err = s.pass(ctx, c.at.Region, c.at.Cell, c, passTimeout)
		return err
	})
	return h, err
}

// astray says whether an error may mean that the session is somewhere else.
func astray(err error) bool {
	return errors.Is(err, errAbsent) || errors.Is(err, errLapsed) || errors.Is(err, errDrained) || errors.Is(err, brick.ErrFenced)
}

// find takes a call to wherever its session is. Nearly always that is where the token says, and the history is not read.
func (s *Service) find(ctx context.Context, c call) (held, error) {
	c.at = c.Place
	if place, open := s.openHere(s.table(), c.Claims); open {
		c.at = place
	}
	h, err := s.visit(ctx, c)
	if !astray(err) {
		return h, err
	}
	// A move that has begun is best finished, also if the client has gone. Its write is then not made.
	client := ctx
	ctx, cancel := s.bound(context.WithoutCancel(ctx))
	defer cancel()
	search := search{Service: s, call: c, began: time.Now()}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if err = search.step(ctx, err); errors.Is(err, errSearching) {
			if !duty.Sleep(ctx, pause) {
				return held{}, err
			}
		} else if err != nil {
			return held{}, err
		}
		if c.verb == write && client.Err() != nil {
			return held{}, client.Err()
		}
		if h, err = s.visit(ctx, search.call); !astray(err) {
			return h, err
		}
	}
}

var errSearching = errors.New("it is moving between regions")

// search is one call's look for a session that was not at its place.
type search struct {
	*Service
	call
	began time.Time
}

// step decides, from the history and from what the last place has said, where to look next. It returns errSearching if
// that should wait a moment.
func (s *search) step(ctx context.Context, said error) error {
	rec, err := s.record(ctx, s.ID)
	if err != nil {
		return err
	}
	if rec.Ended {
		return errEnded
	}
	if rec.Generation > s.at.Generation || rec.Generation == s.at.Generation && rec.Place != s.at {
		s.at, s.confirmed = rec.Place, false
		return nil
	}
	switch {
	case errors.Is(said, brick.ErrFenced) && time.Since(s.began) < moveGrace:
		return errSearching
	case errors.Is(said, errAbsent):
		// The place is asked twice: with a record that is current both before and after, it has nothing.
		confirm := s.confirm
		if rec.version != 0 && !s.confirmed {
			// The next visit may open the lease for a request that has yet to hear from the successors, or has failed to.
			confirm = s.secure
		}
		if err := confirm(ctx, s.ID, rec); err != nil {
			return err
		}
		if !s.confirmed {
			s.confirmed = true
			return nil
		}
		fallthrough
	case errors.Is(said, errLapsed):
		if s.verb != resume {
			return said
		}
		// The bricks would drop a state that has expired meanwhile, and it would be restored again and again.
		if err := refusal("seal", s.Claims, nil); err != nil {
			return err
		}
	}
	place, err := s.adopt(ctx, s.call, rec)
	switch {
	case err == nil:
		s.at, s.confirmed = place, false
	case errors.Is(err, errAbsent):
		// Another may have moved it just now. If not, nothing is left of it.
		if again, err := s.record(ctx, s.ID); err != nil || again.version != rec.version {
			return errSearching
		}
		if err := s.confirm(ctx, s.ID, rec); err != nil {
			return err
		}
	}
	return err
}
