package auth

import (
	"context"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

// Keys are the API keys, by their hashes, so that the time of a look-up tells nothing of a key.
type Keys map[[sha256.Size]byte]bool

// NewKeys returns an Authenticator that accepts keys.
func NewKeys(keys []string) Keys {
	hashes := Keys{}
	for _, key := range keys {
		hashes[sha256.Sum256([]byte(key))] = true
	}
	return hashes
}

// Authenticate accepts an API key.
func (k Keys) Authenticate(_ context.Context, credential string) (Identity, error) {
	if credential == "" {
		return nil, wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthorized, "the request has no credential; send one as a Bearer token")
	}
	if !k[sha256.Sum256([]byte(credential))] {
		return nil, wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthorized, "the API key is not one of this node's keys")
	}
	return server{}, nil
}

// server holds an API key. All keys have one subject, so that changing a key loses no client or idempotency key.
type server struct{}

func (server) Subject() string                                           { return "key" }
func (server) Expires() time.Time                                        { return time.Time{} }
func (server) Refused(context.Context, Verb, []string) ([]string, error) { return nil, nil }
