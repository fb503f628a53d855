package wire

// Track is the body of POST /v1/track and /v1/untrack.
type Track struct {
	Tables []string `json:"tables,omitzero"`
	// All stands for every table that is not yet tracked (or replicated), or for untrack every one that is.
	All  bool     `json:"all,omitzero"`
	ID   *string  `json:"id,omitzero"`
	Also []string `json:"also,omitzero"`
	// Replicate also copies the tables' rows to every region, and fences them.
	Replicate bool `json:"replicate,omitzero"`
	// WaitMS is how long to try for each table's lock.
	WaitMS *int64 `json:"wait_ms,omitzero"`
}

// Tracked is the reply to both.
type Tracked struct {
	Tables []Table `json:"tables"`
}

// Table says what became of one table in one region.
type Table struct {
	Region  string `json:"region,omitzero"`
	Table   string `json:"table"`
	Outcome string `json:"outcome"`
	// Templates are those of a tracked table; the first makes a row's own id.
	Templates []string `json:"templates,omitzero"`
	// Replicated says that the table is replicated, or was until it was untracked.
	Replicated bool `json:"replicated,omitzero"`
	// Reason says why it was skipped, is pending, or failed.
	Reason string `json:"reason,omitzero"`
}

// The outcomes of a Table.
const (
	OutcomeTracked   = "tracked"
	OutcomeUntracked = "untracked"
	OutcomePending   = "pending" // The primary has made the change, and the region gets it through the log.
	OutcomeSkipped   = "skipped"
	OutcomeFailed    = "failed"
)

// Diagnosis is the reply to GET /v1/doctor.
type Diagnosis struct {
	Findings []Finding `json:"findings"`
}

// Finding is the result of one check. One that is not ok has a remedy.
type Finding struct {
	Region string `json:"region,omitzero"`
	Check  string `json:"check"`
	Level  string `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitzero"`
}

// The levels of a Finding.
const (
	LevelOK      = "ok"
	LevelWarning = "warning"
	LevelError   = "error"
)
