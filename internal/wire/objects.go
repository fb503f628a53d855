// Package wire holds the shapes that cross the public API: replies, problem documents, WebSocket frames and
// SSE events. It imports only the standard library, so that the client library stays light.
package wire

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxVersion is the largest version: the largest integer that JavaScript holds exactly.
const MaxVersion = 1<<53 - 1

// Headers of Roskva's own.
const (
	// HeaderStale is on a read from a node that cannot show that it is current. It holds the seconds since it could.
	HeaderStale = "Roskva-Stale"
	// HeaderIdempotencyKey makes a write safe to repeat.
	HeaderIdempotencyKey = "Idempotency-Key"
)

// The levels of durability.
const (
	// DurabilityLocal says that a write is committed in the primary region's database.
	DurabilityLocal = "local"
	// DurabilityRegions says that it is also committed in the database of every region that may take over.
	DurabilityRegions = "regions"
)

// ParseDurability returns the level that text names, in any letter case.
func ParseDurability(text string) (string, error) {
	if level := strings.ToLower(text); level == DurabilityLocal || level == DurabilityRegions {
		return level, nil
	}
	return "", fmt.Errorf("%q is no level; give %s or %s", text, DurabilityLocal, DurabilityRegions)
}

// ObjectVersion names one version of one object.
type ObjectVersion struct {
	ID      string `json:"id"`
	Version int64  `json:"version"`
}

// Written is the reply to a put or a delete.
type Written struct {
	ID         string `json:"id"`
	Version    int64  `json:"version"`
	Durability string `json:"durability"`
}

// Publish is the body of POST /v1/publish.
type Publish struct {
	IDs []string `json:"ids"`
}

// Published is the reply to POST /v1/publish.
type Published struct {
	Versions   map[string]int64 `json:"versions"`
	Durability string           `json:"durability"`
}

// Page is the reply to GET /v1/objects. Next is the `after` of the following page, and null on the last.
type Page struct {
	Objects []ObjectVersion `json:"objects"`
	Next    *string         `json:"next"`
}

// CheckID says why id cannot name an object, or returns nil.
func CheckID(id string, maxBytes int) error {
	switch {
	case id == "":
		return errors.New("the id is empty")
	case len(id) > maxBytes:
		return fmt.Errorf("the id has %d bytes; the limit (limits.id_bytes) is %d", len(id), maxBytes)
	case !utf8.ValidString(id):
		return fmt.Errorf("the id %q is not UTF-8", id)
	case strings.ContainsFunc(id, unicode.IsControl):
		return fmt.Errorf("the id %q has a control character", id)
	}
	return nil
}
