package wire

// Verification is the reply to GET /v1/verify.
type Verification struct {
	// Same says that every region was compared with the primary, and holds the same data.
	Same    bool         `json:"same"`
	Primary string       `json:"primary"`
	Regions []Comparison `json:"regions"`
}

// Comparison is how one region's data stands to the primary's.
type Comparison struct {
	Region string `json:"region"`
	Same   bool   `json:"same"`
	// Problem says why it could not be compared.
	Problem string `json:"problem,omitzero"`
	// Rows counts the primary's objects and rows, and InFlight those that were left out since a change to them was on its way.
	Rows        int64        `json:"rows"`
	InFlight    int          `json:"in_flight"`
	Differences []Difference `json:"differences"`
}

// Difference is how one table differs from the primary's.
type Difference struct {
	Table string `json:"table"`
	// Layout says how the table itself does.
	Layout []string `json:"layout,omitzero"`
	// The rows that only the primary has, that only the region has, and that both have with other values.
	Missing   Keys `json:"missing,omitzero"`
	Extra     Keys `json:"extra,omitzero"`
	Different Keys `json:"different,omitzero"`
}

// Keys counts rows, and names the first.
type Keys struct {
	Count int64    `json:"count"`
	First []string `json:"first"`
}
