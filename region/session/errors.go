package session

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/session/brick"
)

// What a place may say of a session, beside the errors of the bricks.
var (
	errAbsent  = errors.New("its region no longer has it")
	errLapsed  = errors.New("its region has been down")
	errDrained = errors.New("its region has drained")
	errEnded   = errors.New("the session has ended")
	// errAgain marks a failure that should pass within moments.
	errAgain = errors.New("try again")
)

func againf(format string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(format, args...), errAgain)
}

// problem turns an error into what the client is told.
func (s *Service) problem(err error) error {
	problem, ready := errors.AsType[*wire.Problem](err)
	switch {
	case err == nil:
		return nil
	case ready:
		return problem
	case errors.Is(err, errEnded):
		return wire.Problemf(http.StatusGone, wire.CodeSessionEnded, "the session has ended; open a new one")
	case errors.Is(err, errAbsent), errors.Is(err, errLapsed):
		return wire.Problemf(http.StatusGone, wire.CodeSessionGone, "the session is not to be had, since %v; restore it from its seal", err)
	case errors.Is(err, brick.ErrOutdated):
		return wire.Conflictf(
			"the session has gone on since that token was made; send the newest one, which a restore gives")
	}
	return wire.Unavailablef("the session cannot be served now: %v", err)
}
