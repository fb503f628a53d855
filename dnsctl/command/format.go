package command

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/cli"
)

func writeTable(out io.Writer, header string, rows []string) {
	if len(rows) > 0 {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "\n%s\n%s\n", header, strings.Join(rows, "\n"))
		_ = table.Flush() // A strings.Builder takes all.
	}
}

func writeList(out io.Writer, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(out, "\n%s:\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(out, "  %s\n", oneLine(item))
	}
}

// unready says of each node that is not ready why.
func unready(nodes []routing.NodeStatus) (reasons []string) {
	for _, node := range nodes {
		if !node.Ready {
			reasons = append(reasons, node.Name+": "+node.Reason)
		}
	}
	return reasons
}

func readiness(nodes []routing.NodeStatus) string {
	return fmt.Sprintf("%d/%d", len(nodes)-len(unready(nodes)), len(nodes))
}

// rowCounts says how far a copy is. Its total is an estimate, which the rows may pass.
func rowCounts(r routing.Resync) string {
	if r.Rows >= r.Total {
		return fmt.Sprintf("%d rows compared, %d copied", r.Rows, r.Copied)
	}
	return fmt.Sprintf("%d of about %d rows compared (%d%%), %d copied", r.Rows, r.Total, 100*r.Rows/r.Total, r.Copied)
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func size(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, units := float64(bytes)/1024, "KMGTPE"
	for value >= 1024 {
		value, units = value/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", value, units[0])
}

func ago(then, now time.Time) string {
	switch age := max(now.Sub(then), 0); {
	case then.IsZero():
		return "-"
	case age >= 48*time.Hour:
		return fmt.Sprintf("%dd ago", age/(24*time.Hour))
	default:
		return age.Truncate(time.Second).String() + " ago"
	}
}

// oneLine keeps a reason, which may quote a database's error, within its cell.
func oneLine(reason string) string { return cmp.Or(cli.OneLine(reason), "-") }
