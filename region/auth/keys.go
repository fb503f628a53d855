package auth

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/wire"
)

// server holds an API key.
type server struct {
	credentials *Credentials
	key         config.APIKey
	grants      map[Verb]*grants // nil for a plain key, which may do anything
}

// servers returns the holders of the keys by hash, so that the time of a look-up tells nothing of a key.
func (c *Credentials) servers(secrets config.Secrets) map[string]*server {
	servers := map[string]*server{}
	for _, plain := range secrets.Keys {
		key := config.APIKey{Name: config.DefaultKeyName, Hash: config.Hash(plain), May: config.Rights()}
		servers[key.Hash] = &server{credentials: c, key: key}
	}
	for _, key := range secrets.APIKeys {
		servers[key.Hash] = &server{credentials: c, key: key, grants: map[Verb]*grants{
			Watch: newGrants(key.Watch, nil, nil), Read: newGrants(key.Read, nil, nil), Write: newGrants(key.Write, nil, nil),
		}}
	}
	return servers
}

const keyPrefix = "key:"

// IsKey says whether who holds an API key, and so is no end user.
func IsKey(who Identity) bool { return strings.HasPrefix(who.Account(), keyPrefix) }

// Subject goes by the name, so that changing a key loses no client, session or idempotency key.
func (s *server) Subject() string {
	if s.key.Name == config.DefaultKeyName {
		return ServerSubject
	}
	return s.Account()
}

func (s *server) Account() string             { return keyPrefix + s.key.Name }
func (s *server) Expires() time.Time          { return time.Time{} }
func (s *server) May(right config.Right) bool { return slices.Contains(s.key.May, right) }

func (s *server) Withdrawn() *wire.Problem {
	switch now := s.credentials.current.Load().servers[s.key.Hash]; {
	case now == nil:
		return wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthorized, "the API key has been removed; use another")
	case now != s && !reflect.DeepEqual(now.key, s.key):
		// Clients come back after this one, and their registrations are then held against the new grants.
		return wire.Unavailablef("the API key's scopes have changed; try again")
	}
	return nil
}

func (s *server) Refused(_ context.Context, verb Verb, ids []string) ([]string, error) {
	if s.grants == nil {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !hidden(id) }), nil
	}
	barred, rest := sift(s.grants, verb, ids)
	return append(barred, rest...), nil
}
