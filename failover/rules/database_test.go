package rules_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
)

// database stands in for a region's PostgreSQL. A copy of it is a backup.
type database struct {
	db      rules.Reading
	history []entry // never changed in place
	xid     int64   // the last that it gave out
	wrote   int64   // the latest epoch in which it admitted writes
	skipped bool    // its link will skip what it had applied before it was restored
}

// entry is a write. As in the real log, regions know it only by its epoch and transaction id; the checks go by its number.
type entry struct {
	epoch, xid int64
	number     int
}

func (d database) has(e entry) bool {
	_, found := slices.BinarySearchFunc(d.history, e, func(a, b entry) int { return cmp.Or(cmp.Compare(a.epoch, b.epoch), cmp.Compare(a.xid, b.xid)) })
	return found
}

func (s *site) store(ledger rules.Ledger) {
	if !s.db.Ours || s.db.Progress.Epoch != ledger.Table.Epoch {
		ledger.Fence = rules.Fence{}
	}
	if ledger.Fence != (rules.Fence{}) {
		s.db.Restarted, s.db.Switched = false, false
	}
	s.db.Ledger = ledger
	s.db.Revision++
}

func (w *world) begin(s *site, epoch int64) {
	if w.begun[epoch] {
		w.broken = fmt.Errorf("%s begins epoch %d a second time", s.name, epoch)
	}
	w.begun[epoch] = true
	s.xid++
	s.db.Progress, s.db.Ours, s.db.Restarted, s.db.Switched = routing.Progress{Epoch: epoch, Reach: s.xid}, true, false, false
	s.db.Revision++
	s.skipped = false
}

func (s *site) backUp() {
	if s.db.Progress.Epoch > 0 {
		s.backups = append(s.backups, s.database)
	}
}

func (w *world) restore(s *site, backup int) {
	s.backups, w.rewound = s.backups[:backup+1], true
	w.restart(s, s.backups[backup])
	s.skipped = !s.db.Ours
}

// restart starts the site's server on data.
func (w *world) restart(s *site, data database) {
	w.runs++
	s.database = data
	s.db.Run, s.db.Restarted = w.runs, true
	if len(s.db.Ledger.Table.Regions) != 1 {
		s.db.Ledger.Fence = rules.Fence{}
	}
	// No rule can keep a write whose last copy is gone.
	left := map[int]bool{}
	for _, s := range w.sites {
		for _, e := range slices.Concat(s.history, s.stranded) {
			left[e.number] = true
		}
	}
	maps.DeleteFunc(w.durable, func(number int, _ bool) bool { return !left[number] })
}

func (w *world) admits(s *site) bool {
	return !s.faults["dead"] && s.db.Ledger.Fence.Admits(w.read(s, false).Now)
}

func (w *world) beat(s *site) {
	if w.admits(s) {
		w.heartbeat(s)
	} else {
		w.replicate(s)
	}
}

func (w *world) heartbeat(s *site) {
	p := &s.db.Progress
	s.xid++
	p.Heartbeat, p.Mark, p.Tail, p.Reach = s.db.Revision, p.Mark+p.Tail, 0, s.xid
	w.replicate(s)
}

// write makes a write, which is durable if it reaches every counted region at once (rule 6).
func (w *world) write(s *site) {
	if !w.admits(s) || s.faults["idle"] {
		return
	}
	w.writes++
	s.xid++
	s.db.Progress.Tail++
	e := entry{s.db.Progress.Epoch, s.xid, w.writes}
	s.history = append(slices.Clip(s.history), e)
	w.replicate(s)
	lacks := func(name string) bool { return !w.site(name).has(e) }
	if len(s.db.Ledger.Table.Successors) > 0 && !slices.ContainsFunc(s.db.Ledger.Counted(), lacks) {
		w.durable[e.number] = true
	}
}

// replicate does the work of links, take-backs and resyncs.
func (w *world) replicate(from *site) {
	if !from.reachable() || !from.db.Ours || from.db.Restarted || from.db.Ledger.Forked == from.db.Progress.Epoch {
		return
	}
	for _, to := range w.sites {
		here, there := from.db.Progress, to.db.Progress
		switch {
		case !to.reachable() || to.faults["lagging"] || to.faults["stranded"] || to.db.Ours || there.Epoch > here.Epoch:
		case !from.db.Ledger.Table.Has(to.name):
		case to.skipped:
			to.skipped, to.db.Progress.Epoch = false, 0
		case there.Epoch == here.Epoch && (there.Reach > here.Reach || !to.within(from.database)):
			w.broken = fmt.Errorf("%s goes on with epoch %d, of which %s has another history", from.name, here.Epoch, to.name)
		default:
			if there.Epoch != here.Epoch {
				w.takeBack(to, from)
			}
			to.history, to.db.Progress = from.history, here
		}
	}
}

// within says whether the history is a beginning of the other's.
func (d database) within(other database) bool {
	return len(d.history) <= len(other.history) && slices.Equal(d.history, other.history[:len(d.history)])
}

func (w *world) takeBack(s, primary *site) {
	beyond := slices.DeleteFunc(slices.Clone(s.history), primary.has)
	s.stranded = append(s.stranded, beyond...)
	if durable := len(slices.DeleteFunc(beyond, func(e entry) bool { return !w.durable[e.number] })); durable > 0 {
		w.log("%s hands over %d durable writes", s.name, durable)
	}
}

// checkDurable is P4, once the regions have converged. A durable write is in the history; only after a database has
// gone back in time may it be stranded instead.
func (w *world) checkDurable() error {
	missing := maps.Clone(w.durable)
	kept := w.site(w.table.Primary).history
	for _, s := range w.sites {
		if w.rewound {
			kept = slices.Concat(kept, s.stranded)
		}
	}
	for _, e := range kept {
		delete(missing, e.number)
	}
	if len(missing) > 0 {
		return fmt.Errorf("the durable writes %v have vanished", slices.Sorted(maps.Keys(missing)))
	}
	return nil
}
