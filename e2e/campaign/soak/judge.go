package soak

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

const mebibyte = 1 << 20

// The quantities.
const (
	memory      = "memory, MiB"
	goroutines  = "goroutines"
	descriptors = "file descriptors"
	raftFolder  = "Raft folder, MiB"
	logRows     = "log table, rows"
	logTable    = "log table, MiB"
	wal         = "WAL, MiB"
)

const (
	// growth is by how much a quantity may be higher in the last third of a soak than in the middle one, beside its slack.
	growth     = 0.1
	minSamples = 9
)

type limit struct {
	quantity string
	slack    float64
}

func limits() []limit {
	return []limit{{memory, 4}, {goroutines, 15}, {descriptors, 8}, {raftFolder, 1}, {logRows, 500}, {logTable, 1}, {wal, 16}}
}

// Judge fails if a quantity has not levelled off in some process, or was not measured. For each, it prints the process
// that came nearest to that. The first third of the samples is left for warming up.
func Judge(all []Series, out io.Writer) (err error) {
	fmt.Fprintf(out, "\n%-18s %-12s %12s %12s %12s\n", "quantity", "nearest", "middle third", "last third", "allowed")
	for _, l := range limits() {
		var nearest string
		var least float64
		for _, s := range all {
			third := len(s.Values) / 3
			if s.Quantity != l.quantity || len(s.Values) < minSamples {
				continue
			}
			middle, last := baseline(s, all), level(s.Values[2*third:])
			allowed := middle*(1+growth) + l.slack
			if last > allowed {
				err = errors.Join(err, fmt.Errorf("%s does not level off (%s): %.1f, and then %.1f", s.Of, l.quantity, middle, last))
			}
			if nearest == "" || allowed-last < least {
				nearest, least = fmt.Sprintf("%-18s %-12s %12.1f %12.1f %12.1f\n", l.quantity, s.Of, middle, last, allowed), allowed-last
			}
		}
		if fmt.Fprint(out, nearest); nearest == "" {
			err = errors.Join(err, fmt.Errorf("there are too few samples (%s); soak for longer", l.quantity))
		}
	}
	return err
}

// baseline is a process's level in the middle third. A leader does most of its group's work, so one that leads in the last
// third is held to the level of whoever led in the middle one, if that is higher.
func baseline(s Series, all []Series) float64 {
	third := len(s.Values) / 3
	own, group := level(s.Values[third:2*third]), slices.Max(s.Leads[2*third:])
	var leading []float64
	for _, other := range all {
		for n, i := len(other.Values)/3, 0; i < n; i++ {
			if group != "" && other.Quantity == s.Quantity && other.Leads[n+i] == group {
				leading = append(leading, other.Values[n+i])
			}
		}
	}
	if len(leading) < minSamples {
		return own
	}
	return max(own, level(leading))
}

// level is the upper quartile: above the troughs that pruning leaves, and below the peaks of a failover.
func level(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)*3/4]
}
