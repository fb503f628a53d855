package observer

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/observers"
)

// The bounds and defaults of a claim.
const (
	maxClaims    = 1000
	maxWait      = time.Minute
	maxLease     = time.Hour
	defaultLease = 30 * time.Second
)

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// Name returns an observer's name as it is stored. The methods of a Service take only such names.
func Name(typed string) (string, error) {
	if name := strings.ToLower(typed); validName.MatchString(name) {
		return name, nil
	}
	return "", wire.BadRequestf("%.80q is no observer's name; use up to 63 letters, digits, hyphens, dots and underscores, with a letter or digit first", typed)
}

// List returns every observer.
func (s *Service) List(ctx context.Context) ([]wire.Observer, error) {
	r, err := s.ask(ctx, order{Verb: list})
	return append([]wire.Observer{}, r.Observers...), err
}

// Do carries out an order, and returns the observer as it then is.
func (s *Service) Do(ctx context.Context, verb Verb, name string) (wire.Observer, error) {
	return one(s.ask(ctx, order{Verb: verb, Name: name}))
}

// Prefix returns an observer's prefix, or "" if there is no such observer.
func (s *Service) Prefix(ctx context.Context, name string) (string, error) {
	if d, err := s.definition(ctx, name); err != nil || d.Life != "" {
		return d.Prefix, err
	}
	// This region may have yet to hear of it.
	observer, err := s.Do(ctx, Show, name)
	if err != nil && wire.AsProblem(err).Code == wire.CodeNotFound {
		return "", nil
	}
	return observer.Prefix, err
}

// Define makes an observer, or gives one another prefix.
func (s *Service) Define(ctx context.Context, name, prefix string) (wire.Observer, error) {
	if prefix == "" || prefix[0] == '_' {
		return wire.Observer{}, wire.BadRequestf(`the prefix must be the start of the application's own ids, as in {"prefix": "orders/"}; those that start with _ are Roskva's`)
	}
	if err := wire.CheckID(prefix, s.cfg.Node.Limits.IDBytes); err != nil {
		return wire.Observer{}, wire.BadRequestf("the prefix is not the start of an id: %v", err)
	}
	return one(s.ask(ctx, order{Verb: define, Name: name, Prefix: prefix}))
}

// Retry makes failed objects due at once, with no attempts counted: those of ids, or all.
func (s *Service) Retry(ctx context.Context, name string, ids []string) (wire.Observer, error) {
	return one(s.ask(ctx, order{Verb: retry, Name: name, IDs: ids}))
}

func one(r reply, err error) (wire.Observer, error) {
	if len(r.Observers) == 0 {
		return wire.Observer{}, err
	}
	return r.Observers[0], err
}

// Claim returns changes for a worker to run for, and waits for some if it is asked to.
func (s *Service) Claim(ctx context.Context, name string, request wire.ClaimRequest) ([]wire.Claim, error) {
	switch {
	case request.Max < 0 || request.Max > maxClaims:
		return nil, wire.BadRequestf("max is %d; it must be from 1 to %d", request.Max, maxClaims)
	case request.WaitMS < 0 || request.WaitMS > maxWait.Milliseconds():
		return nil, wire.BadRequestf("wait_ms is %d; it must be from 0 to %d", request.WaitMS, maxWait.Milliseconds())
	case request.LeaseMS < 0 || request.LeaseMS > maxLease.Milliseconds():
		return nil, wire.BadRequestf("lease_ms is %d; it must be from 1 to %d", request.LeaseMS, maxLease.Milliseconds())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.staying, cancel)()
	o := order{Verb: take, Name: name, From: s.cfg.Node.Home().Name, Max: max(request.Max, 1), Lease: cmp.Or(time.Duration(request.LeaseMS)*time.Millisecond, defaultLease)}
	for end := time.Now().Add(time.Duration(request.WaitMS) * time.Millisecond); ; {
		o.Wait = min(max(0, time.Until(end)), longestWait)
		r, err := s.ask(ctx, o)
		if err != nil && s.staying.Err() != nil {
			return nil, wire.Unavailablef("node %s is stopping", s.cfg.Node.Name)
		}
		if err != nil || len(r.Claims) > 0 || !time.Now().Before(end) {
			return append([]wire.Claim{}, r.Claims...), err
		}
	}
}

// Release gives claims back, so that their objects need not wait for the lease to end.
func (s *Service) Release(ctx context.Context, name string, tokens []string) error {
	if len(tokens) > maxClaims {
		return wire.BadRequestf("there are %d claims; release at most %d at once", len(tokens), maxClaims)
	}
	o := order{Verb: release, Name: name}
	for _, token := range tokens {
		c, err := parseClaim(name, token)
		if err != nil {
			return err
		}
		o.Held = append(o.Held, observers.Held{Life: c.Life, ID: c.ID, Ack: c.Ack})
	}
	_, err := s.ask(ctx, o)
	return err
}
