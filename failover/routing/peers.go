package routing

import "time"

// Routes on the peer port.
const (
	PathProbe   = "/probe"   // on a node: Probe to Health
	PathPromise = "/promise" // on a node: PromiseRequest to PromiseReply
	PathChange  = "/change"  // on a controller: Change to Table
)

// Progress says how much of the history a region's database has.
type Progress struct {
	// Epoch is the one whose cut it stands at; 0 if it has no history.
	Epoch int64 `json:"epoch"`
	// Heartbeat names the last heartbeat that it has of that epoch, by the revision that the primary's ledger had then.
	Heartbeat int64 `json:"heartbeat"`
	// Mark counts the changes of that epoch that came before that heartbeat.
	Mark int64 `json:"mark"`
	// Tail counts those that came after it. That takes time, so it is 0 unless an exact count was asked for.
	Tail int64 `json:"tail,omitempty"`
	// Horizon is a transaction id of the primary's, below which it has every transaction.
	Horizon int64 `json:"horizon"`
	// Reach is the primary's transaction id from which none had ended at that heartbeat. It grows with every heartbeat.
	// A database with holes still shows it; one that is blank or being copied has 0.
	Reach int64 `json:"reach"`
}

// Probe is a controller's call on a node. It is also how nodes learn of the table.
type Probe struct {
	From   string `json:"from"`
	Status Status `json:"status"`
	// Silence is for how long a drill wants the node silent, unless another probe says otherwise.
	Silence time.Duration `json:"silence,omitempty"`
}

// Health is a node's answer to a controller's probe.
type Health struct {
	NodeStatus
	// Spare says that it would be Ready if its cell had shards.
	Spare    bool     `json:"spare,omitempty"`
	Progress Progress `json:"progress"`
	Writable bool     `json:"writable"`
	Clients  int      `json:"clients"`
	// Sessions counts the open sessions of its whole cell.
	Sessions int   `json:"sessions"`
	LagMS    int64 `json:"lag_ms"`
	// Following is known only to the region's leader.
	Following
	// Problems say what is wrong with the region's tracked tables. They do not count against its health.
	Problems []string `json:"problems,omitempty"`
	// Configured names the regions in the node's config.
	Configured []string `json:"configured"`
	// Table is the node's, if that is later than the probe's.
	Table *Table `json:"table,omitempty"`
}

// Following is how a region's links stand.
type Following struct {
	// Blocked says why the region cannot follow the primary.
	Blocked string `json:"blocked,omitempty"`
	// Unsettled counts the stranded transactions that it holds, and whose outcome it does not have yet.
	Unsettled int64 `json:"unsettled,omitempty"`
	Replication
}

// PromiseRequest is the primary asking a region not to take over for one lease.
type PromiseRequest struct {
	Table Table         `json:"table"`
	Lease time.Duration `json:"lease"`
	// Open says that the primary admits writes, so that no later epoch has.
	Open bool `json:"open,omitempty"`
	// Exact asks for the Tail of the region's Progress.
	Exact bool `json:"exact,omitempty"`
}

// PromiseReply is the answer. A region refuses only because it knows a later epoch, which Table then shows.
type PromiseReply struct {
	Granted  bool     `json:"granted"`
	Table    Table    `json:"table"`
	Progress Progress `json:"progress"`
	// Unsure says that the region's database has restarted, and may have forgotten a later epoch.
	Unsure bool `json:"unsure,omitempty"`
}
