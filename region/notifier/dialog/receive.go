package dialog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/state"
)

// Receive handles a client's frame. The dialog must be Ready.
func (d *Dialog) Receive(ctx context.Context, now time.Time, data []byte) {
	r, problem := parse(data, d.cfg.Limits.Objects)
	switch {
	case problem != nil:
		d.Reject(problem)
	case d.identity == nil && r.Type == wire.FrameHello:
		d.hello(ctx, now, r)
	case d.identity == nil:
		d.Reject(badFrame("the first frame is %s; it must be hello", r.Type))
	case r.Type == wire.FrameHello:
		d.Reject(badFrame("this connection has had its hello; send an auth frame to renew the credential"))
	case r.Type == wire.FrameRegister:
		d.register(ctx, now, r)
	case r.Type == wire.FrameUnregister:
		d.unregister(now, r.IDs)
	case r.Type == wire.FrameAuth:
		d.renew(ctx, now, r.Auth)
	case r.Type == wire.FrameSession:
		if problem := d.Attach(r.Session); problem != nil {
			d.Reject(problem)
		}
	case r.Type == wire.FramePing:
		d.send(wire.Frame{Type: wire.FramePong})
		if !agrees(r.Digest, d.watch.Status().Digest) {
			d.resend()
		}
	}
}

// Reject answers a frame that cannot be used. That ends the dialog only if it was the first.
func (d *Dialog) Reject(p *wire.Problem) {
	if d.identity == nil {
		d.Fail(p)
	} else {
		d.send(errorFrame(p))
	}
}

func (d *Dialog) register(ctx context.Context, now time.Time, r request) {
	refused := map[string]string{}
	var valid []string
	for _, id := range slices.Sorted(maps.Keys(r.Objects)) {
		switch held := r.Objects[id]; {
		case wire.CheckID(id, d.cfg.Limits.IDBytes) != nil:
			refused[id] = wire.CodeBadID
		case held != nil && (*held < 0 || *held > wire.MaxVersion):
			refused[id] = wire.CodeBadRequest
		default:
			valid = append(valid, id)
		}
	}
	forbidden, problem := d.refused(ctx, d.identity, valid)
	if problem != nil {
		d.Fail(problem)
		return
	}
	for _, id := range forbidden {
		refused[id] = wire.CodeForbidden
	}

	change, accepted := d.admit(r, valid, refused)
	answer := wire.Frame{Type: wire.FrameRegistered, IDs: accepted}
	if len(refused) > 0 {
		answer.Refused = refused
	}
	if len(change.Register) == 0 && len(change.Unregister) == 0 && !change.Replace {
		d.send(answer)
		return
	}
	d.propose(now, change, func(context.Context, time.Time) { d.send(answer) })
}

// admit makes the change that registers those valid ids that are not refused and have room. It adds the rest to refused.
// Only this connection changes the client, so the count that it reads here still holds when the change is applied.
func (d *Dialog) admit(r request, valid []string, refused map[string]string) (state.Change, []string) {
	change, accepted := state.Change{Replace: r.Replace}, []string{}
	has := func(id string) bool { return !r.Replace && d.watch.Has(id) }
	room := d.cfg.Limits.Registrations
	if !r.Replace {
		room -= d.watch.Status().Count
	}
	// A refused id ends up not registered, even if it was before, so that the client's digest can simply leave it out.
	for id := range refused {
		if has(id) {
			change.Unregister = append(change.Unregister, id)
			room++
		}
	}
	for _, id := range valid {
		if refused[id] != "" {
			continue
		}
		if !has(id) {
			if room <= 0 {
				refused[id] = wire.CodeLimitExceeded
				continue
			}
			room--
		}
		held := state.NoVersion
		if v := r.Objects[id]; v != nil {
			held = *v
		}
		change.Register = append(change.Register, state.Version{ID: id, Version: held})
		accepted = append(accepted, id)
	}
	return change, accepted
}

func (d *Dialog) unregister(now time.Time, ids []string) {
	ids = slices.DeleteFunc(ids, func(id string) bool { return !d.watch.Has(id) })
	if len(ids) > 0 {
		d.propose(now, state.Change{Unregister: ids}, nil)
	}
}
