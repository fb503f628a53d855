package command

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

func formatStatus(status routing.Status, now time.Time) string {
	writes := "NOT admitting writes"
	switch primary := status.Row(status.Primary); {
	case primary.Writable:
		writes = "admitting writes"
	case primary.Unheard():
		writes = "not answering; if it is only cut off, it may still admit writes"
	}
	var out strings.Builder
	fmt.Fprintf(&out, "Overall:     %s\n", verdict(status))
	fmt.Fprintf(&out, "Primary:     %s, %s\n", status.Primary, writes)
	fmt.Fprintf(&out, "Successors:  %s\n", cmp.Or(strings.Join(status.Successors, ", "), "none (no region can take over)"))
	fmt.Fprintf(&out, "Epoch:       %d\n", status.Epoch)
	fmt.Fprintf(&out, "Controllers: %s\n", controllersOf(status))
	for _, s := range status.Switches {
		if s.Value != routing.Default(s.Name) || s.Region != "" {
			fmt.Fprintf(&out, "Switch:      %s, set by %s %s\n", s, oneLine(s.Operator), ago(s.Since, now))
		}
	}
	if !status.CoolDown.IsZero() {
		fmt.Fprintf(&out, "Cool-down:   the controllers are slower to move the primary for another %s\n", max(0, status.CoolDown.Sub(now)).Round(time.Second))
	}
	if drill := status.Drill; drill != nil {
		fmt.Fprintf(&out, "Drill:       %s began one in %s %s\n", oneLine(drill.Operator), drill.Region, ago(drill.Since, now))
	}
	if status.WebhookError != "" {
		fmt.Fprintf(&out, "Webhook:     %s\n", oneLine(status.WebhookError))
	}
	if status.Handover != nil {
		fmt.Fprintf(&out, "Handover:    to %s, under way\n", status.Handover.To)
	} else if status.Aborted != nil {
		fmt.Fprintf(&out, "Handover:    the last, to %s, was aborted: %s\n", status.Aborted.To, oneLine(status.Aborted.Why))
	}
	if parked := status.Row(status.Primary).Conflicts; parked > 0 {
		fmt.Fprintf(&out, "Conflicts:   %d parked; see `roskva conflicts list`\n", parked)
	}
	writeTable(&out, "REGION\tSTATE\tSINCE\tLAG\tCLIENTS\tREADY\tREASON", regionRows(status, now))
	writeTable(&out, "REGION\tCELL\tSHARDS\tREADY\tROLE", cellRows(status))
	writeTable(&out, "REGION\tLINK WITH\tLAG\tRETAINED\tWAITING", linkRows(status))
	writeTable(&out, "DNS PROVIDER\tSTATE\tCHECKED\tNOTE", providerRows(status, now))

	var copying, notReady, checks, problems, outside []string
	for _, region := range status.Regions {
		if region.Resync != nil {
			copying = append(copying, fmt.Sprintf("%s: %s: %s", region.Name, region.Resync.Table, rowCounts(*region.Resync)))
		}
		notReady = append(notReady, unready(region.Nodes)...)
		for _, failure := range region.FailedChecks {
			checks = append(checks, region.Name+": "+failure)
		}
		for _, problem := range region.Problems {
			problems = append(problems, region.Name+": "+problem)
		}
	}
	for _, region := range status.Outside {
		outside = append(outside, fmt.Sprintf("%[1]s: %[2]s nodes ready; `dnsctl region add %[1]s` joins it", region.Name, readiness(region.Nodes)))
	}
	writeList(&out, "Copying the primary's data", copying)
	writeList(&out, "Not ready", notReady)
	writeList(&out, "The application's checks", checks)
	writeList(&out, "Tracked tables", problems)
	writeList(&out, "In the config, but not in the routing table", outside)
	writeList(&out, "Old configs", status.Warnings)
	return out.String()
}

// controllersOf says how many controllers answer, and whether they can decide.
func controllersOf(status routing.Status) string {
	answering := 0
	for _, controller := range status.Controllers {
		if controller.Answers {
			answering++
		}
	}
	leader := status.Leader() + " leads"
	if status.Leader() == "" {
		leader = "none leads, so nothing can be decided. If they are lost for good, see `dnsctl recover --help`"
	}
	return fmt.Sprintf("%d/%d answer; %s", answering, len(status.Controllers), leader)
}

func regionRows(status routing.Status, now time.Time) (rows []string) {
	for _, region := range status.Regions {
		lag := "-" // Nothing is known of a region that is down.
		if region.Name != status.Primary && region.State != routing.Down {
			lag = millis(region.LagMS).String()
		}
		if region.State == routing.Draining {
			region.Reason += fmt.Sprintf("; %d session(s) left, for at most %s", region.Sessions, max(0, region.Deadline.Sub(now)).Round(time.Second))
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%s\t%s",
			region.Name, region.State, ago(region.Since, now), lag, region.Clients, readiness(region.Nodes), oneLine(region.Reason)))
	}
	return rows
}

// cellRows leaves out the regions that have only one cell.
func cellRows(status routing.Status) (rows []string) {
	for _, region := range status.Regions {
		cells, shards, nodes := status.CellsOf(region.Name), map[int]int{}, map[int][]routing.NodeStatus{}
		for _, node := range region.Nodes {
			nodes[node.Cell] = append(nodes[node.Cell], node)
		}
		if len(nodes) < 2 {
			continue
		}
		for shard := range routing.Shards {
			shards[cells.Owner(shard)]++
		}
		for _, cell := range slices.Sorted(maps.Keys(nodes)) {
			role := ""
			if cell == cells.Chief() {
				role = "chief"
			}
			rows = append(rows, fmt.Sprintf("%s\t%d\t%d\t%s\t%s", region.Name, cell, shards[cell], readiness(nodes[cell]), role))
		}
	}
	return rows
}

func linkRows(status routing.Status) (rows []string) {
	add := func(region string, links []routing.Link) {
		for _, link := range links {
			lag := "-" // Only the primary sends heartbeats to measure it by.
			if link.Peer == status.Primary {
				lag = millis(link.LagMS).String()
			}
			rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%s", region, link.Peer, lag, size(link.RetainedBytes), oneLine(link.Waiting)))
		}
	}
	for _, region := range status.Regions {
		add(region.Name, region.Links)
	}
	for _, region := range status.Outside {
		add(region.Name, region.Links)
	}
	return rows
}

func providerRows(status routing.Status, now time.Time) (rows []string) {
	for _, p := range status.Providers {
		state, note := "in step", p.Error
		switch {
		case p.Error != "":
			state = "FAILING"
		case p.Pending:
			state = "spreading"
		case !p.InStep:
			state = "being updated"
		}
		if note == "" && p.Drift != "" {
			if note = "drift: " + p.Drift; !p.Repaired.IsZero() {
				note += "; repaired " + ago(p.Repaired, now)
			}
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s", p.Name, state, ago(p.Checked, now), oneLine(note)))
	}
	return rows
}
