package dialog

import (
	"time"

	"github.com/roskva/roskva/internal/wire"
)

// notify returns the next notify frame, if any signal or a cursor worth keeping is owed.
func (d *Dialog) notify(now time.Time) (wire.Frame, bool) {
	l := &d.ledger
	f := wire.Frame{Type: wire.FrameNotify}
	for {
		taken, clean := d.watch.Take(d.cfg.FrameBytes)
		for _, dirty := range taken {
			l.settle(now, dirty, &f)
		}
		l.expire(now, d.cfg.FrameBytes, &f)

		// The cursor moves only when nothing at all is owed, so it is below whatever is.
		paid := clean > 0 && len(l.debts) == 0
		if len(f.Changed) > 0 || len(f.Unknown) > 0 || (paid && l.behind) {
			if paid {
				l.cursor = clean
			}
			l.behind = !paid
			if f.Changed == nil {
				f.Changed = map[string]int64{}
			}
			f.Cursor = d.formatCursor(l.cursor)
			return f, true
		}
		if clean > 0 || len(taken) == 0 {
			return wire.Frame{}, false
		}
	}
}
