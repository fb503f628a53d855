package metrics

import (
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/metric"
	"github.com/roskva/roskva/region/admission"
	"github.com/roskva/roskva/region/notifier"
	"github.com/roskva/roskva/region/session"
	"github.com/roskva/roskva/region/state"
)

// Parts are those of a node that bear its load. None of the methods that are called waits for I/O.
type Parts struct {
	Config   *config.Node
	State    *state.State
	Notifier *notifier.Notifier
	Sessions *session.Service
	Door     *admission.Door
}

// Load shows how busy a node is, what it has refused, and the limits that alerts compare with.
func Load() metric.Table[Parts] {
	return metric.Table[Parts]{
		metric.Gauge("roskva_connections", "Open WebSockets and streams.", func(p Parts) int { return p.Notifier.Clients() }),
		metric.Gauge("roskva_connections_limit", "The setting admission.connections.", func(p Parts) int { return p.Config.Admission.Connections }),
		metric.Gauge("roskva_clients", "Clients that the node's cell remembers, connected or not.", func(p Parts) int {
			clients, _ := p.State.Size()
			return clients
		}),
		metric.Gauge("roskva_registered_objects", "Distinct objects that those clients have registered.", func(p Parts) int {
			_, objects := p.State.Size()
			return objects
		}),
		metric.Counters("roskva_signals_total", "Changes that the node's connections have taken up. Changes that were merged count as one.",
			func(p Parts, emit metric.Emit) { emit(float64(p.State.Signals())) }),
		metric.Gauge("roskva_sessions", "Sessions that are open in the node's cell.", func(p Parts) int { return p.Sessions.Count() }),
		metric.Gauge("roskva_session_bytes", "Memory that sessions take on the node.", func(p Parts) int { return p.Sessions.Bytes() }),
		metric.Gauge("roskva_session_limit_bytes", "The setting sessions.memory_bytes.", func(p Parts) int { return p.Config.Sessions.MemoryBytes }),
		metric.Gauge("roskva_requests_in_flight", "Users' requests that have been let in and not yet answered.", func(p Parts) int {
			requests, _ := p.Door.Usage()
			return requests
		}),
		metric.Counters("roskva_refused_total", "Requests and connections that were refused: by a fixed limit, or by a gate that sheds load.",
			func(p Parts, emit metric.Emit) {
				_, refusals := p.Door.Usage()
				emit(float64(refusals), "limit")
				eachGate(func(g *admission.Gate) float64 { return float64(g.Refusals()) })(p, emit)
			}, "by"),
		metric.Gauges("roskva_gate_limit", "How many calls may be in the database at once.",
			eachGate(func(g *admission.Gate) float64 { return float64(g.Limit()) }), "gate"),
		metric.Gauges("roskva_gate_shedding", "Whether more comes than can be served.",
			eachGate(func(g *admission.Gate) float64 { return metric.OneIf(g.Shedding()) }), "gate"),
		metric.Gauge("roskva_link_retained_limit_bytes", "The setting replication.max_retained_bytes.",
			func(p Parts) int { return p.Config.Replication.MaxRetainedBytes }),
	}
}

func eachGate(read func(*admission.Gate) float64) func(Parts, metric.Emit) {
	return func(p Parts, emit metric.Emit) {
		emit(read(p.Door.Reads), "reads")
		emit(read(p.Door.Writes), "writes")
	}
}
