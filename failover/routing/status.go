package routing

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// PathStatus answers a GET with a Status, on controllers and on nodes.
const PathStatus = "/v1/status"

// Status is the table together with what probes have last found.
type Status struct {
	Table
	// Regions takes the place of the table's rows in JSON.
	Regions []RegionStatus `json:"regions"`
	// Outside lists the regions that the controller's config has, and the table does not.
	Outside []Outsider `json:"outside,omitempty"`
	// Warnings name the nodes and controllers whose config lacks a region of the table, each with the remedy.
	Warnings []string `json:"warnings,omitempty"`
	// Zone is the controllers' DNS zone, with a trailing dot.
	Zone        string             `json:"zone,omitempty"`
	Controllers []ControllerStatus `json:"controllers,omitempty"`
	// Providers and WebhookError are as the controllers' leader has last found them.
	Providers    []Provider `json:"providers,omitempty"`
	WebhookError string     `json:"webhook_error,omitempty"`
	// CoolDown is the end of the table's Damping, while that is to come.
	CoolDown time.Time `json:"cool_down,omitzero"`
	// Borrowed says that the table is from the controller's file or from a node, and is later than its Raft state.
	Borrowed bool `json:"borrowed,omitempty"`
	// Tableless says that its Raft state has no table at all. With a leader, that means that the controllers are new.
	Tableless bool `json:"tableless,omitempty"`
}

// With returns the status of table, with what s has found of each region.
func (s Status) With(table Table) Status {
	status := Status{Table: table, Regions: make([]RegionStatus, len(table.Regions))}
	for i, region := range table.Regions {
		row := s.Row(region.Name)
		row.Region = region
		status.Regions[i] = row
	}
	return status
}

// Leader returns the name of the controllers' leader, or "" if none was found.
func (s Status) Leader() string {
	for _, controller := range s.Controllers {
		if controller.Leader {
			return controller.Name
		}
	}
	return ""
}

// Row returns the named region's row, which is empty if there is none.
func (s Status) Row(name string) RegionStatus {
	for _, row := range s.Regions {
		if row.Name == name {
			return row
		}
	}
	return RegionStatus{Nodes: []NodeStatus{}}
}

// UnmarshalJSON also fills in the table's rows, which Regions hides.
func (s *Status) UnmarshalJSON(data []byte) error {
	type plain Status
	if err := json.Unmarshal(data, (*plain)(s)); err != nil {
		return err
	}
	s.Table.Regions = make([]Region, len(s.Regions))
	for i, row := range s.Regions {
		s.Table.Regions[i] = row.Region
	}
	return nil
}

// Lacks is the warning about a process whose config lacks a region.
func Lacks(process, region string) string {
	return fmt.Sprintf("the config of %s lacks the region %s: add it to `regions` there, and restart that process", process, region)
}

// Outsider is what probes have last found of a region that is yet to be added, or has been removed.
type Outsider struct {
	Name  string       `json:"name"`
	Nodes []NodeStatus `json:"nodes"`
	// Links are those that it has not dropped yet.
	Links []Link `json:"links,omitempty"`
}

// RegionStatus is a row of the table, and what probes have last found of the region.
type RegionStatus struct {
	Region
	// Writable says that the region's fence is open.
	Writable bool `json:"writable"`
	Sessions int  `json:"sessions"`
	Clients  int  `json:"clients"`
	// LagMS is how far the region's data is behind the primary's.
	LagMS int64        `json:"lag_ms"`
	Nodes []NodeStatus `json:"nodes"`
	// FailedChecks say which of the application's own URLs fail there, and how.
	FailedChecks []string `json:"failed_checks,omitempty"`
	// Problems say what is wrong with its tracked tables, each with the remedy.
	Problems []string `json:"problems,omitempty"`
	Replication
}

// Led says whether the region's leader has answered. Without that, nothing is known of its Replication.
func (r RegionStatus) Led() bool {
	return slices.ContainsFunc(r.Nodes, func(n NodeStatus) bool { return n.Leader })
}

// NoAnswer is the Reason of a node that a controller has not reached.
const NoAnswer = "it does not answer"

// Unheard says that none of the region's nodes answers. A region that is cut off looks just like a dead one.
func (r RegionStatus) Unheard() bool {
	return len(r.Nodes) > 0 && !slices.ContainsFunc(r.Nodes, func(n NodeStatus) bool { return n.Reason != NoAnswer })
}

// NodeStatus is the result of a node's business check.
type NodeStatus struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	Cell  int    `json:"cell,omitempty"`
	// Leader says that it leads its region: the Raft group of the chief cell, if there are several.
	Leader bool `json:"leader"`
	// Reason says why it is not ready.
	Reason string `json:"reason,omitempty"`
}

// ControllerStatus is what one controller finds of another, or of itself.
type ControllerStatus struct {
	Name string `json:"name"`
	// DNS is the host:port of its DNS server, once it has answered.
	DNS string `json:"dns,omitempty"`
	// Answers says that it answered the last call.
	Answers bool `json:"answers"`
	// Leader says that it leads the controllers' Raft group, which takes a majority.
	Leader bool `json:"leader"`
}

// Provider says whether an outside DNS zone is in step with the table.
type Provider struct {
	Name string `json:"name"`
	// InStep says that it had the wanted records at Checked.
	InStep  bool      `json:"in_step"`
	Checked time.Time `json:"checked,omitzero"`
	// Pending says that it has accepted them, and is still spreading them to its servers. It is not InStep until then.
	Pending bool `json:"pending,omitempty"`
	// Error is why the last attempt failed.
	Error string `json:"error,omitempty"`
	// Drift says what somebody else had changed there, and Repaired when that was last put right.
	Drift    string    `json:"drift,omitempty"`
	Repaired time.Time `json:"repaired,omitzero"`
}
