package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roskva/roskva/failover/routing"
)

// verdict says in one line whether anything is wrong, the worst first.
func verdict(status routing.Status) string {
	var wrong []string
	note := func(is bool, format string, args ...any) {
		if is {
			wrong = append(wrong, fmt.Sprintf(format, args...))
		}
	}
	primary := status.Row(status.Primary)
	note(primary.Unheard(), "THE PRIMARY DOES NOT ANSWER")
	note(!primary.Unheard() && !primary.Writable, "WRITES ARE STOPPED")
	note(len(status.Controllers) > 0 && status.Leader() == "", "the controllers have no majority")
	note(status.Tableless && status.Leader() != "", "the controllers are new, and wait for `dnsctl recover`")
	note(len(status.Successors) == 0 && len(status.Regions) > 1, "no region can take over")
	for _, s := range status.Switches {
		note(s.Restricts(), "%s", s)
	}
	for _, region := range status.Regions {
		if region.State == routing.Down || region.State == routing.Recovering {
			note(true, "%s is %s", region.Name, region.State)
			continue
		}
		note(region.Out, "%s is out of service", region.Name)
		note(len(status.Successors) > 0 && region.Name != status.Primary && !status.IsSuccessor(region.Name), "%s is no successor", region.Name)
		note(len(unready(region.Nodes)) > 0, "%s has %s nodes ready", region.Name, readiness(region.Nodes))
		note(len(region.FailedChecks) > 0, "checks fail in %s", region.Name)
		note(len(region.Problems) > 0, "tracked tables need care in %s", region.Name)
		note(slices.ContainsFunc(region.Links, func(l routing.Link) bool { return l.Waiting != "" && status.Reachable(l.Peer) }), "a link waits in %s", region.Name)
	}
	for _, controller := range status.Controllers {
		note(!controller.Answers, "%s does not answer", controller.Name)
	}
	for _, provider := range status.Providers {
		note(!provider.InStep, "DNS provider %s is not in step", provider.Name)
	}
	for _, observer := range primary.Observers {
		note(observer.SetAside > 0, "observer %s has set objects aside", observer.Name)
	}
	note(primary.Conflicts > 0, "transactions are parked")
	note(status.WebhookError != "", "the webhook fails")
	note(len(status.Warnings) > 0, "configs are old")
	return cmp.Or(strings.Join(wrong, "; "), "all is well")
}
