package wire

import (
	"encoding/json"
	"time"
)

// Codes of a 410 about a session.
const (
	CodeSessionGone  = "session_gone"  // It is not to be had here, but may be restored from its seal.
	CodeSessionEnded = "session_ended" // It has ended or expired for good.
)

// SessionRecords is the prefix of the objects that record ends and restores. No credential may read or watch them.
const SessionRecords = "_session/"

// Session is the reply to a request that opens, writes or restores a session.
type Session struct {
	ID        string    `json:"id"`
	Token     string    `json:"token"`
	Sealed    string    `json:"sealed"`
	Region    string    `json:"region"`
	ExpiresAt time.Time `json:"expires_at"`
	// State comes only with a restore.
	State json.RawMessage `json:"state,omitempty"`
}
