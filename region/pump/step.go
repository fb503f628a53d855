package pump

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/roskva/roskva/region/state"
	"github.com/roskva/roskva/replication/feed"
)

const (
	batchIDs   = 10_000  // in one query or one entry
	batchBytes = 1 << 20 // in one entry

	// The timeouts end a call on a connection that has silently died.
	readTimeout    = time.Minute
	proposeTimeout = 10 * time.Second

	groupLength = 16 // base32 digits: 80 bits
)

var errOvertaken = errors.New("an earlier proposal committed late, so this one was dropped")

// Step finishes a batch of first reads, and brings in what has committed since the last step.
// After a failure, whatever its outcome, the next step goes on from what the state then holds.
func (p *Pump) Step(ctx context.Context) error {
	if p.cfg.State.Head().Group == "" {
		if _, _, err := p.propose(ctx, state.Found{Group: rand.Text()[:groupLength]}); err != nil {
			return fmt.Errorf("give the Raft group its identity: %w", err)
		}
	}
	if head := p.cfg.State.Head(); head.Group != p.head.Group || head.Step != p.head.Step {
		p.head = head
	}
	if err := p.readPending(ctx); err != nil {
		return err
	}
	batch, err := p.readFeed(ctx)
	if err != nil {
		return err
	}
	if batch.Lost {
		if err := p.readAll(ctx); err != nil {
			return err
		}
	}
	return p.bringIn(ctx, batch)
}

// readFeed leaves out objects whose first read is pending. That read comes later in the chain of Advances, so it
// sees all that this batch could say of them.
func (p *Pump) readFeed(ctx context.Context) (feed.Batch, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	batch, err := p.cfg.Source.Read(ctx, feed.Position(p.head.Position), func(id string) bool {
		_, ok := p.cfg.State.Version(id)
		return ok
	})
	if err != nil {
		return batch, fmt.Errorf("read the feed: %w", err)
	}
	return batch, nil
}

// bringIn proposes a batch. Only its last entry carries the position and the pulse, which vouch for all before them.
func (p *Pump) bringIn(ctx context.Context, batch feed.Batch) error {
	last := state.Advance{Position: string(batch.Position), Probe: batch.Probe, Heartbeat: batch.Heartbeat}
	for rest := slices.Sorted(maps.Keys(batch.Versions)); len(rest) > 0; {
		var ids []string
		ids, rest = cut(rest)
		fed := make([]state.Version, len(ids))
		for i, id := range ids {
			fed[i] = state.Version{ID: id, Version: batch.Versions[id]}
		}
		if len(rest) == 0 {
			last.Fed = fed
		} else if err := p.advance(ctx, state.Advance{Fed: fed}); err != nil {
			return err
		}
	}
	if batch.Lost || len(last.Fed) > 0 || !last.Probe.IsZero() || !last.Heartbeat.IsZero() {
		if err := p.advance(ctx, last); err != nil {
			return err
		}
	}
	p.head.Position = last.Position
	return nil
}

func (p *Pump) readPending(ctx context.Context) error {
	pending := p.cfg.State.Pending(batchIDs)
	slices.Sort(pending)
	ids, _ := cut(pending)
	return p.read(ctx, ids)
}

// readAll reads every registered version again. New registrations do not wait for its end.
func (p *Pump) readAll(ctx context.Context) error {
	rest := p.cfg.State.Objects()
	if len(rest) > 0 && p.head.Position != "" {
		p.cfg.Logger.InfoContext(ctx, "reading every registered version again", "objects", len(rest))
	}
	slices.Sort(rest)
	for len(rest) > 0 {
		var ids []string
		ids, rest = cut(rest)
		if err := p.read(ctx, ids); err != nil {
			return err
		}
		if err := p.readPending(ctx); err != nil {
			return err
		}
	}
	return nil
}

// read proposes those current versions of ids that the state does not hold.
func (p *Pump) read(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	readCtx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	versions, err := p.cfg.Source.Versions(readCtx, ids)
	if err != nil {
		return fmt.Errorf("read registered versions: %w", err)
	}
	var news []state.Version
	for _, id := range ids {
		if held, ok := p.cfg.State.Version(id); !ok || held != versions[id] {
			news = append(news, state.Version{ID: id, Version: versions[id]})
		}
	}
	if len(news) == 0 {
		return nil
	}
	return p.advance(ctx, state.Advance{Read: news})
}

// advance proposes the next link of the chain.
func (p *Pump) advance(ctx context.Context, a state.Advance) error {
	a.Group, a.After = p.head.Group, p.head.Step
	index, accepted, err := p.propose(ctx, a)
	if err != nil {
		return fmt.Errorf("propose versions: %w", err)
	}
	if !accepted {
		return errOvertaken
	}
	p.head.Step = index
	return nil
}

func (p *Pump) propose(ctx context.Context, c state.Command) (index uint64, accepted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	index, result, err := p.cfg.Proposer.Propose(ctx, state.Encode(c))
	return index, state.Accepted(result), err
}

// cut splits off as many ids as one query and one entry take.
func cut(ids []string) (first, rest []string) {
	n := 0
	for size := 0; n < len(ids) && n < batchIDs && size < batchBytes; n++ {
		size += state.Cost(ids[n])
	}
	return ids[:n], ids[n:]
}
