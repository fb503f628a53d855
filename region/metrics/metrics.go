// Package metrics declares what a node shows to Prometheus. Anyone who reaches the node may read that, so it holds no
// free text: the only names in it are those of regions, members and observers.
package metrics

import (
	"github.com/roskva/roskva/internal/metric"
	"github.com/roskva/roskva/region/standing"
)

// Standing shows a node's health, and its region's place.
func Standing() metric.Table[standing.Vitals] {
	type vitals = standing.Vitals
	return metric.Table[vitals]{
		metric.Flag("roskva_ready", "Whether the node passes /readyz.", func(v vitals) bool { return v.Ready }),
		metric.Flag("roskva_database_up", "Whether the node's last read of its database succeeded.", func(v vitals) bool { return v.DatabaseAnswers }),
		metric.Flag("roskva_stale", "Whether the node tells its clients that it cannot show that it is current.", func(v vitals) bool { return v.Stale }),
		metric.Gauge("roskva_heartbeat_age_seconds", "Age of the primary's last heartbeat to come through link, feed and Raft.",
			func(v vitals) float64 { return v.HeartbeatAge.Seconds() }),
		metric.Gauge("roskva_feed_age_seconds", "Age of the region's own last probe to come through feed and Raft.",
			func(v vitals) float64 { return v.ProbeAge.Seconds() }),
		metric.Gauge("roskva_table_problems", "Things that are wrong with the region's tracked tables.", func(v vitals) int { return len(v.Problems) }),
		metric.Gauge("roskva_epoch", "The latest epoch that the node knows of.", func(v vitals) int64 { return v.Table.Epoch }),
		metric.Flag("roskva_primary", "Whether the node's region is primary.", func(v vitals) bool { return v.Table.Primary == v.Region }),
		metric.Flag("roskva_fence_open", "Whether the node's region admits writes.", func(v vitals) bool { return v.Writable }),
		metric.Gauge("roskva_regions", "Regions in the routing table.", func(v vitals) int { return len(v.Table.Regions) }),
		metric.Gauge("roskva_successors", "Regions that may take over.", func(v vitals) int { return len(v.Table.Successors) }),
		metric.Gauges("roskva_unsettled_transactions", "On the region's leader: stranded transactions that the region holds, and has no outcome of yet.",
			func(v vitals, emit metric.Emit) {
				if v.Leader {
					emit(float64(v.Unsettled))
				}
			}),
	}
}
