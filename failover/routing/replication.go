package routing

import "github.com/roskva/roskva/internal/wire"

// Replication is what a region's leader knows of its links and its data.
type Replication struct {
	Links []Link `json:"links,omitempty"`
	// Resync is set while the region copies the primary's data.
	Resync *Resync `json:"resync,omitempty"`
	// Conflicts counts the parked transactions.
	Conflicts int64 `json:"conflicts"`
	// LongWrite names a transaction that would hold up a handover.
	LongWrite string `json:"long_write,omitempty"`
	// Unreplicated names the first of the application's tables that stay in the region, and UnreplicatedCount counts them all.
	Unreplicated      []string `json:"unreplicated,omitempty"`
	UnreplicatedCount int      `json:"unreplicated_count,omitempty"`
	// Observers are as this region's database has them. The primary's are the ones that count.
	Observers []wire.Observer `json:"observers,omitempty"`
}

// Link is a region's end of its links with one other.
type Link struct {
	Peer string `json:"peer"`
	// LagMS is how far what has come from the peer is behind. It is 0 unless the peer is primary.
	LagMS int64 `json:"lag_ms"`
	// RetainedBytes is the WAL that this region's database keeps for the peer.
	RetainedBytes int64 `json:"retained_bytes"`
	// Waiting says why nothing can come from the peer, and Cause is the kind of that reason.
	Waiting string `json:"waiting,omitempty"`
	Cause   Cause  `json:"cause,omitempty"`
}

// Cause is why a link waits, in a word that programs may rely on.
type Cause string

// The causes of a wait.
const (
	CauseUnreachable Cause = "unreachable" // The peer does not answer.
	CauseSetup       Cause = "setup"       // The slot or the subscription cannot be made yet.
	CauseSchema      Cause = "schema"      // A replicated table differs between the two regions.
	CauseResync      Cause = "resync"      // The region must first copy the primary's data.
	CauseRewound     Cause = "rewound"     // A database has gone back in time.
	CauseFailing     Cause = "failing"     // Applying what comes fails for another reason.
)

// Causes lists every Cause.
func Causes() []Cause {
	return []Cause{CauseUnreachable, CauseSetup, CauseSchema, CauseResync, CauseRewound, CauseFailing}
}

// Resync is the progress of a copy.
type Resync struct {
	Table string `json:"table"`
	// Rows counts the rows that have been compared, of about Total. Copied of them were transferred.
	Rows   int64 `json:"rows"`
	Total  int64 `json:"total"`
	Copied int64 `json:"copied"`
}
