package wire

import "time"

// Conflicts is the reply to GET /v1/conflicts.
type Conflicts struct {
	Conflicts []Conflict `json:"conflicts"`
	// Next is the following page's after, or nil.
	Next *string `json:"next"`
	// Stale says that this comes from a region that admits no writes, so it may be behind.
	Stale bool `json:"stale,omitzero"`
}

// Conflict is a stranded transaction, and what became of it.
type Conflict struct {
	ID        string    `json:"id"`
	Outcome   string    `json:"outcome"`
	Reason    string    `json:"reason"`
	SettledAt time.Time `json:"settled_at"`
	// The rest is known only while it is parked: where and when it was made, how many objects and rows it writes, and
	// the first of those in words.
	Region  string    `json:"region,omitzero"`
	At      time.Time `json:"at,omitzero"`
	Writes  int64     `json:"writes,omitzero"`
	Summary string    `json:"summary,omitzero"`
}

// OutcomeParked is that of a conflict that awaits an operator. The others are replayed, superseded, applied and discarded.
const OutcomeParked = "parked"

// ConflictDetail is the reply to GET /v1/conflicts/{id}.
type ConflictDetail struct {
	Conflict
	Changes []ConflictChange `json:"changes"`
	// Next is the after of the following changes, or nil.
	Next  *int `json:"next"`
	Stale bool `json:"stale,omitzero"`
}

// ConflictChange is what a parked transaction did with one object, or one row.
type ConflictChange struct {
	// Action is put, publish, delete or check for an object; insert, update or delete for a row.
	Action string `json:"action"`
	ID     string `json:"id,omitzero"`
	// Table, Key and Columns are a row's. Differing names the columns in which Found, Wrote and Current do not agree.
	Table     string   `json:"table,omitzero"`
	Key       string   `json:"key,omitzero"`
	Columns   []string `json:"columns,omitzero"`
	Differing []string `json:"differing,omitzero"`
	// Each of these is nil where there is no such object or row.
	Found   *Content `json:"found"`
	Wrote   *Content `json:"wrote"`
	Current *Content `json:"current"`
	// Changed says that Current is not what the transaction found, so that applying it overrides something.
	Changed bool `json:"changed"`
	// Unreadable says why Current is not known.
	Unreadable string `json:"unreadable,omitzero"`
}

// Content is an object, with its version and perhaps a value; or a row, whose NULL columns are nil.
type Content struct {
	Version int64            `json:"version,omitzero"`
	Value   *Cell            `json:"value,omitzero"`
	Row     map[string]*Cell `json:"row,omitzero"`
}

// Cell is one value, as text if it is UTF-8 without a zero byte.
type Cell struct {
	Text   *string `json:"text,omitzero"`
	Base64 []byte  `json:"base64,omitzero"`
	// Size counts all of its bytes. Cut says that only the first are here.
	Size int  `json:"size"`
	Cut  bool `json:"cut,omitzero"`
}

// Resolve is the body of POST /v1/conflicts/apply and /v1/conflicts/discard.
type Resolve struct {
	IDs []string `json:"ids"`
}

// Resolved is the reply to both. If one fails, it is the last, with OutcomeFailed.
type Resolved struct {
	Conflicts []Resolution `json:"conflicts"`
}

// Resolution is what became of one conflict.
type Resolution struct {
	ID      string `json:"id"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitzero"`
}
