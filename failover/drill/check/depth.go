package check

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Depth is the part of a History that takes more than canaries: the application's SQL, transactions, and knowledge of
// the faults. A drill leaves it empty.
type Depth struct {
	Admissions []Admission
	Audits     []Audit
	Statements []Statement
	// Ticks are writes of one object, and FreshReads the reads of it that were not marked stale.
	Ticks      []Write
	FreshReads []FreshRead
	// StaleAfter is how far behind a node may be without saying so.
	StaleAfter time.Duration
	// Earlier are writes from before this history that had been found in place, and whose objects are not written again.
	Earlier []Write
	Rewind  Rewind
	// OnlyControllersLost says that nothing else went wrong, so that no write may fail.
	OnlyControllersLost bool
	// Unsettled says what was still amiss long after the last fault had ended.
	Unsettled string
}

// Admission says that a region's fence was open for an epoch, at some moment between Start and End.
type Admission struct {
	Region     string
	Epoch      int64
	Start, End time.Time
}

// Audit is a figure, read in one snapshot, that every whole transaction leaves at Want. Where names a node or a
// database, such as west-db, or the region for one that has come to rest.
type Audit struct {
	At          time.Time
	Where, What string
	Got, Want   int64
}

// Statement is a transaction of the application's own, which shares no row with any other that may be under way.
type Statement struct {
	Region     string
	Start, End time.Time
	// Err is empty if it committed. Code is its SQLSTATE, if the server gave one.
	Code, Err string
	// InFollower says that its snapshot was of a database that was not primary. There it shares its rows with the link,
	// and the fence would refuse it anyway.
	InFollower bool
}

// FreshRead is the answer to a read that began at Start.
type FreshRead struct {
	Node    string
	Start   time.Time
	Version int64
}

// Rewind says that a region's database was replaced, at At, by a standby that may lack all since Since.
type Rewind struct {
	Region    string
	Number    int64
	Since, At time.Time
	// Follower says that the region was not primary.
	Follower bool
}

// undoes says whether w may have been in the lost database alone. P4 holds for such a write only if that database returns.
func (r Rewind) undoes(w *Write) bool {
	return !w.Durable && w.origin() == r.Number && w.End.After(r.Since) && w.Start.Before(r.At)
}

// hides says whether the signal may have come from the lost database, and the read from its standby.
func (r Rewind) hides(p Probe) bool { return p.Region == r.Region && p.At.After(r.At) }

// tears says whether a may be of a database with a hole: a follower's link goes on past what the standby lacks, until a
// heartbeat shows that. This is a limit in docs/failover.md, under "Restarts and rewinds".
func (r Rewind) tears(a Audit) bool {
	return r.Follower && strings.HasPrefix(a.Where, r.Region+"-") && a.At.After(r.Since)
}

// settled says whether a version of an object that is written once may have been stranded: settling gives it another.
func (h History) settled(id string, version int64) bool {
	return len(h.Final) == 0 || h.Final[0].Objects[id].Version != version
}

// checkAdmissions finds an epoch that two regions admit, or that is admitted after a later one has been.
func (v *Verdict) checkAdmissions(admissions []Admission) {
	byStart := slices.SortedFunc(slices.Values(admissions), func(a, b Admission) int { return a.Start.Compare(b.Start) })
	byEnd := slices.SortedFunc(slices.Values(admissions), func(a, b Admission) int { return a.End.Compare(b.End) })
	var latest Admission
	owners := map[int64]string{}
	for _, a := range byStart {
		for ; len(byEnd) > 0 && byEnd[0].End.Before(a.Start); byEnd = byEnd[1:] {
			if byEnd[0].Epoch > latest.Epoch {
				latest = byEnd[0]
			}
		}
		if owners[a.Epoch] = cmp.Or(owners[a.Epoch], a.Region); owners[a.Epoch] != a.Region {
			v.violatedf("%s and %s both admitted writes in epoch %d", owners[a.Epoch], a.Region, a.Epoch)
		} else if a.Epoch < latest.Epoch {
			v.violatedf("%s admitted writes in epoch %d after %s had in epoch %d", a.Region, a.Epoch, latest.Region, latest.Epoch)
		}
	}
}

// checkFreshReads finds a read that is not marked stale, and lacks a write from more than StaleAfter before it began.
// A slow machine cannot cause that.
func (v *Verdict) checkFreshReads(h History) {
	for _, r := range h.FreshReads {
		for _, w := range h.Ticks {
			// A region cannot know of a write that is stranded in another.
			mayBeStranded := !w.Durable && (h.Fault.Hard || h.Rewind.undoes(&w))
			if age := r.Start.Sub(w.End); w.Version > r.Version && age > h.StaleAfter && !mayBeStranded {
				v.violatedf("%s did not mark a read at %s as stale, though it lacked a write from %v before",
					r.Node, r.Start.UTC().Format("15:04:05.000"), age.Round(time.Millisecond))
				break
			}
		}
	}
}
