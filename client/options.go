package client

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/roskva/roskva/internal/wire"
)

// WriteOption changes how a write is made.
type WriteOption struct {
	header, value string
	condition     bool
	durability    string
}

// IfMatch makes a put or a delete happen only if the object is at the given version.
func IfMatch(version int64) WriteOption {
	return WriteOption{header: "If-Match", value: fmt.Sprintf(`"%d"`, version), condition: true}
}

// IfAbsent makes a put or a delete happen only if the object was never written, or is deleted.
func IfAbsent() WriteOption { return WriteOption{header: "If-None-Match", value: "*", condition: true} }

// IdempotencyKey replaces the random key that a write gets. With it, the application can repeat the same write
// safely after ErrOutcomeUnknown, or after its own restart.
func IdempotencyKey(key string) WriteOption {
	return WriteOption{header: wire.HeaderIdempotencyKey, value: key}
}

// The levels of durability.
const (
	// DurabilityLocal says that a write is committed in the primary region.
	DurabilityLocal = wire.DurabilityLocal
	// DurabilityRegions says that it is also committed in every region that may take over.
	DurabilityRegions = wire.DurabilityRegions
)

// Durability asks for a level in place of the node's default. The result has the level that the write got.
func Durability(level string) WriteOption { return WriteOption{durability: level} }

func (r *request) apply(options []WriteOption, oneObject bool) error {
	query := url.Values{}
	for _, option := range options {
		switch {
		case option.condition && !oneObject:
			return errors.New("IfMatch and IfAbsent are for Put and Delete; for conditions on several objects, use Changes.If")
		case strings.ContainsFunc(option.value, func(r rune) bool { return r < ' ' || r > '~' }):
			return errors.New("the idempotency key is not printable ASCII; give one that is")
		case option.header != "":
			r.header.Set(option.header, option.value)
		case option.durability != "":
			query.Set("durability", option.durability)
		}
	}
	r.path = withQuery(r.path, query)
	return nil
}

// ReadOption changes how a get is made.
type ReadOption struct{ minVersion int64 }

// MinVersion waits for a node that has at least the given version, such as one that a signal named. Zero asks for
// nothing, so the Version of any Signal will do.
func MinVersion(version int64) ReadOption { return ReadOption{minVersion: version} }
