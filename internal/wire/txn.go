package wire

import "encoding/json"

// Read is the body of POST /v1/read.
type Read struct {
	IDs []string `json:"ids"`
}

// Snapshot is the reply to POST /v1/read. It has every id that was asked for.
type Snapshot struct {
	Objects map[string]Stored `json:"objects"`
}

// Stored is one object of a Snapshot. Version is 0 if it was never written, or is deleted. A value that is JSON
// comes as Value, and any other as Base64.
type Stored struct {
	Version int64           `json:"version"`
	Value   json.RawMessage `json:"value,omitzero"`
	Base64  []byte          `json:"base64,omitzero"`
}

// Txn is the body of POST /v1/txn.
type Txn struct {
	// If has the version that each object must be at; 0 if it must not exist.
	If     map[string]int64           `json:"if,omitzero"`
	Put    map[string]json.RawMessage `json:"put,omitzero"`
	Delete []string                   `json:"delete,omitzero"`
}

// Committed is the reply to POST /v1/txn: the new version of each object that was put or deleted.
type Committed = Published
