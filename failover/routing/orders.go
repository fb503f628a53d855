package routing

// Routes of operators' orders on a controller. All take an operator token.
const (
	// PathFailover takes a POST of a Failover, and answers with the Status once the table has changed.
	// A soft one is then the table's Handover, until it is committed or Aborted. The new primary admits writes when that
	// region's Writable is true.
	PathFailover = "/v1/failover"
	// PathDrain and PathRestore take a POST of a Service, and answer with the Status once the table is as asked.
	PathDrain   = "/v1/regions/drain"
	PathRestore = "/v1/regions/restore"
	// PathAddRegion and PathRemoveRegion take a POST of a Membership, and answer with the Status once the table is as
	// asked. Repeating either changes nothing.
	PathAddRegion    = "/v1/regions/add"
	PathRemoveRegion = "/v1/regions/remove"
	// PathRecover takes a POST of a Recovery, on controllers that have no table, and answers with the Status.
	PathRecover = "/v1/recover"
)

// Failover is an operator's request to move the primary.
type Failover struct {
	To   string `json:"to"`
	Hard bool   `json:"hard"`
	// Force is a hard failover to a region that need not be a successor. It sets P3 and P4 aside.
	Force bool `json:"force,omitempty"`
	// Why is for the history.
	Why string `json:"why,omitempty"`
	// DrainMS is how long the old primary's sessions may go on there, after a soft failover; by default ten minutes.
	DrainMS *int64 `json:"drain_ms,omitempty"`
	// DryRun checks the request, and answers with the status that it would lead to.
	DryRun bool `json:"dry_run"`
}

// Service is an operator's request to drain or restore a region.
type Service struct {
	Region string `json:"region"`
	// DrainMS is as in a Failover.
	DrainMS *int64 `json:"drain_ms,omitempty"`
}

// Membership is an operator's request to add or remove a region.
type Membership struct {
	Region string `json:"region"`
	// DryRun checks the request, and answers with the status that it would lead to.
	DryRun bool `json:"dry_run"`
}

// Recovery is an operator's request that new controllers go on from the table that the nodes have.
type Recovery struct {
	// Force goes on although a region does not answer.
	Force  bool `json:"force"`
	DryRun bool `json:"dry_run"`
}
