package session

import (
	"context"
	"errors"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/region/session/brick"
	"github.com/roskva/roskva/region/session/seal"
)

// adopt brings a session from c.at into this cell, in a new generation. Its state comes from the old place, or from
// the seal of a restore if that is later. It returns errSearching if the history no longer has rec.
//
// Any step may be the last. Until the record is written, the old place keeps the fenced state for the next attempt.
// After it, the state is here, and whoever finds the record opens the lease.
func (s *Service) adopt(ctx context.Context, c call, rec record) (seal.Place, error) {
	from := c.at
	h, err := s.visit(ctx, call{verb: fence, at: from, held: held{Claims: c.Claims}})
	lapsed := errors.Is(err, errLapsed)
	switch {
	case c.verb == resume && (lapsed || errors.Is(err, errAbsent) || err == nil && h.Stamp < c.Stamp):
		h = c.held
	case err != nil:
		return from, err
	}
	h.Place = s.here(s.table(), max(from.Generation, rec.Generation)+1)
	if err := s.persist(ctx, func() error { return s.admit(h.Place) }); errors.Is(err, errLapsed) {
		return from, againf("region %s does not serve", s.home)
	} else if err != nil {
		return from, err
	}
	if err := s.bricks.Install(ctx, h.entry()); errors.Is(err, brick.ErrFenced) {
		return from, errSearching
	} else if err != nil {
		return from, err
	}
	if err := s.replace(ctx, c.ID, rec, record{Place: h.Place, Until: outlasting(h.Claims)}); err != nil {
		return from, err
	}
	if err := s.persist(ctx, func() error { return s.leases.open(ctx, h.Claims) }); err != nil {
		return from, err
	}
	// A drained region that asked for the move lets go by itself.
	if !lapsed && !s.isHere(from) && c.verb != take {
		ctx, cancel := context.WithTimeout(ctx, passTimeout)
		defer cancel()
		_ = s.release(ctx, from, h.Claims) // The old place is fenced, and its leader will find the record.
	}
	return h.Place, nil
}

// release frees what a place holds of a session that the history has elsewhere, or as ended.
func (s *Service) release(ctx context.Context, at seal.Place, claims seal.Claims) error {
	if _, err := s.visit(ctx, call{verb: release, at: at, held: held{Claims: claims}}); !errors.Is(err, errLapsed) {
		return err
	}
	return nil
}

// take answers a drained region. Once it returns nil or errAbsent, that region has no more use for the session.
func (s *Service) take(ctx context.Context, c call) error {
	ctx, cancel := s.bound(context.WithoutCancel(ctx))
	defer cancel()
	if !s.table().Serves(s.home) {
		return againf("region %s does not serve", s.home)
	}
	rec, err := s.record(ctx, c.ID)
	if err == nil && !rec.Ended && rec.Generation <= c.at.Generation {
		_, err = s.adopt(ctx, c, rec)
	}
	return err
}

// end records that a session has ended, and then frees it.
func (s *Service) end(ctx context.Context, claims seal.Claims) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		h, err := s.find(ctx, call{verb: check, held: held{Claims: claims}})
		open := err == nil
		if !open && !errors.Is(err, errEnded) {
			return err
		}
		rec, err := s.record(ctx, claims.ID)
		switch {
		case err != nil:
			return err
		case rec.Ended:
			// The request that ended it may still wait for the successors, or have failed to. The client takes this
			// answer for as final as that one's.
			if err = s.replace(ctx, claims.ID, rec, rec); err == nil && open {
				err = s.release(ctx, h.Place, claims)
			}
			if err == nil {
				return errEnded
			}
		case !open:
			return errEnded // Its record has just been collected.
		case rec.Generation > h.Generation:
			claims.Place, err = rec.Place, errSearching
		default:
			err = s.replace(ctx, claims.ID, rec, record{Place: h.Place, Ended: true, Until: outlasting(claims)})
		}
		if err == nil {
			return s.release(ctx, h.Place, claims)
		}
		if !errors.Is(err, errSearching) || !duty.Sleep(ctx, pause) {
			return err
		}
	}
}

// lasting returns claims that stand for a session of which only the lease is known.
func lasting(id [16]byte, expires time.Time) seal.Claims {
	return seal.Claims{ID: id, Stamp: time.Now().UnixMicro(), Expires: expires.UnixMicro()}
}
