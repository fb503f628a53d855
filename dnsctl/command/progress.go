package command

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

// countsEvery is how often a pipe gets a line when only the counts have changed.
const countsEvery = 5 * time.Second

// progress shows how a region's joining goes on. Each stage gets a line. Under it, a terminal gets the counts on
// one line that is rewritten; that holds nothing else, since a line that wraps cannot be.
type progress struct {
	out      io.Writer
	terminal bool
	region   string

	stage, counts string // as last shown
	countedAt     time.Time
	open          bool // the counts' line has not been ended
}

func (p *progress) show(status routing.Status, now time.Time) {
	row := status.Row(p.region)
	if stage := oneLine(stageOf(status, row)); stage != p.stage {
		p.end()
		fmt.Fprintf(p.out, "%s: %s\n", p.region, stage)
		p.stage, p.counts, p.countedAt = stage, "", time.Time{}
	}
	if row.Resync == nil {
		return
	}
	switch counts := rowCounts(*row.Resync); {
	case counts == p.counts:
	case p.terminal:
		fmt.Fprintf(p.out, "\r  %-*s", len(p.counts), counts)
		p.counts, p.open = counts, true
	case now.Sub(p.countedAt) >= countsEvery:
		fmt.Fprintf(p.out, "  %s\n", counts)
		p.counts, p.countedAt = counts, now
	}
}

// end leaves the cursor at the start of a line.
func (p *progress) end() {
	if p.open {
		fmt.Fprintln(p.out)
		p.open = false
	}
}

// stageOf says what a joining region does, or what it waits for.
func stageOf(status routing.Status, row routing.RegionStatus) string {
	if len(status.Warnings) > 0 {
		return "waiting: " + strings.Join(status.Warnings, "; ")
	}
	if reasons := unready(row.Nodes); len(reasons) > 0 && len(reasons) == len(row.Nodes) {
		return "waiting for a ready node: " + strings.Join(reasons, "; ")
	}
	var link routing.Link
	if i := slices.IndexFunc(row.Links, func(l routing.Link) bool { return l.Peer == status.Primary }); i >= 0 {
		link = row.Links[i]
	}
	switch {
	case row.Resync != nil && (link.Waiting == "" || link.Cause == routing.CauseResync):
		return "copying " + row.Resync.Table + " from " + status.Primary
	case link.Waiting != "":
		return "waiting: " + link.Waiting
	case row.State == routing.Up:
		return "catching up with " + status.Primary
	}
	return row.Reason
}
