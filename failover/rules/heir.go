package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

// able says whether the region has been healthy for at least steady, with a history in its database.
func (o Opinion) able(steady time.Duration) bool {
	return o.Healthy && o.For >= steady && o.Progress.Epoch > 0
}

// unblocked says whether the region is known to be able to follow.
func (o Opinion) unblocked() bool { return !o.Blocked && !o.Leaderless }

// CanTakeOver says whether the role may be moved to the region while the primary is not found dead: a majority has found
// it healthy for at least steady, and following the history.
//
// A successor that cannot follow stays one until it is MaxLag behind. Moving the role to it would strand all that the
// primary has written meanwhile. It takes a region a moment to find that it is blocked, so one that has not entered
// the epoch of another healthy region is refused too.
func (p Panel) CanTakeOver(region string, steady time.Duration) bool {
	var epoch int64
	for _, view := range p.Views {
		for _, o := range view {
			if o.Healthy {
				epoch = max(epoch, o.Progress.Epoch)
			}
		}
	}
	return p.majority(region, func(o Opinion) bool { return o.able(steady) && !o.Blocked && o.Progress.Epoch == epoch })
}

// CanBeForced says whether the region could admit writes if it were forced on the role.
func (p Panel) CanBeForced(region string) bool {
	return p.majority(region, func(o Opinion) bool { return o.able(0) })
}

// heir picks the successor of a dead primary: of those that are not blocked, and if possible pass the application's
// checks, the one with the most of the history. It must have been healthy for a while, so that when a whole deployment
// starts, the region that is first by a moment does not take over.
//
// If all are blocked, one of them will do, whether it holds stranded writes or is short of the cut. It has promised like
// any successor, so there is still one primary, and no write that waits for the successors was acknowledged without it.
// It lacks only what a lagging successor may lack, while refusing it would stop all writes for as long as the primary is gone.
func heir(table routing.Table, panel Panel, timing Timing) (string, bool) {
	steady := timing.DownAfter / 2
	for _, fit := range []func(Opinion) bool{
		func(o Opinion) bool { return o.able(steady) && o.unblocked() && !o.Ailing },
		func(o Opinion) bool { return o.able(steady) && o.unblocked() },
		func(o Opinion) bool { return o.able(steady) },
	} {
		heirs := slices.DeleteFunc(slices.Clone(table.Successors), func(name string) bool { return !panel.majority(name, fit) })
		if len(heirs) > 0 {
			return panel.furthest(heirs), true
		}
	}
	return "", false
}

// furthest returns the region that any controller has found with the most of the history.
func (p Panel) furthest(regions []string) string {
	compare := func(a, b routing.Progress) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Mark, b.Mark), cmp.Compare(a.Heartbeat, b.Heartbeat))
	}
	progress := func(name string) routing.Progress {
		return slices.MaxFunc(p.Views, func(a, b View) int { return compare(a[name].Progress, b[name].Progress) })[name].Progress
	}
	return slices.MaxFunc(regions, func(a, b string) int { return compare(progress(a), progress(b)) })
}
