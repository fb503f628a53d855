package dialog

import (
	"context"
	"time"

	"github.com/roskva/roskva/region/state"
)

// proposal is a Change that the dialog waits for.
type proposal struct {
	change state.Change
	since  time.Time
	then   func(ctx context.Context, now time.Time) // runs once the change is applied
}

func (d *Dialog) propose(now time.Time, c state.Change, then func(context.Context, time.Time)) {
	d.seq++
	c.Token, c.Conn, c.Seq = d.token, d.conn, d.seq
	c.Subject, c.Stream, c.Now = d.identity.Subject(), d.stream, now
	d.proposal = &proposal{change: c, since: now, then: then}
}

// Proposal returns the change that the dialog waits for, if any. The caller proposes it, and calls Proposed.
func (d *Dialog) Proposal() (state.Change, bool) {
	if d.proposal == nil {
		return state.Change{}, false
	}
	c, head := d.proposal.change, d.cfg.State.Head()
	if c.Seq == 1 {
		c.Group, c.Index = head.Group, head.Index
	} else {
		c.Group = d.group
	}
	return c, true
}

// Proposed says that an attempt to propose has ended, in whatever way. The state shows whether the change was
// applied; if not, Proposal offers it again.
func (d *Dialog) Proposed(ctx context.Context, now time.Time) {
	p := d.proposal
	if p == nil {
		return
	}
	status := d.watch.Status()
	if status.Seq != p.change.Seq {
		return
	}
	d.proposal, d.group = nil, status.Group
	if p.change.Replace {
		d.ledger.dropAll()
	}
	for _, id := range p.change.Unregister {
		d.ledger.drop(id)
	}
	if p.then != nil {
		p.then(ctx, now)
	}
}
