// Package keeper runs the failover rules in a region: against its database, the other regions and the controllers.
package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/failover/rules"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/format"
	"github.com/roskva/roskva/replication/fence"
)

const (
	// recordFormat is the version of the stored ledger's format.
	recordFormat = 1
	// storeAttempts bounds how often a change is made again because another node stored the ledger first.
	storeAttempts = 8
)

type record struct {
	Format int `json:"format"`
	rules.Ledger
}

// DecodeLedger reads a ledger as any region's database holds it. The fence is stored beside it, and so is left zero.
func DecodeLedger(data json.RawMessage) (rules.Ledger, error) {
	var stored record
	err := format.Unmarshal(data, recordFormat, &stored)
	return stored.Ledger, err
}

// Ledger is the rules' ledger in the region's database. Every node uses it.
type Ledger struct {
	fence   *fence.Fence
	timing  rules.Timing
	learned chan struct{} // wakes this node's keeper
}

// NewLedger returns the ledger behind f.
func NewLedger(f *fence.Fence, timing rules.Timing) *Ledger {
	return &Ledger{fence: f, timing: timing, learned: make(chan struct{}, 1)}
}

// Read returns the database as the rules see it.
func (l *Ledger) Read(ctx context.Context) (rules.Reading, error) { return l.read(ctx, false) }

func (l *Ledger) read(ctx context.Context, exact bool) (rules.Reading, error) {
	read := l.fence.Read
	if exact {
		read = l.fence.ReadExactly
	}
	db, err := read(ctx)
	if err != nil {
		return rules.Reading{}, err
	}
	stored, err := DecodeLedger(db.Record)
	if err != nil {
		return rules.Reading{}, fmt.Errorf("read roskva.ledger: %w", err)
	}
	stored.Fence = rules.Fence(db.Deadline)
	return rules.Reading{
		Ledger: stored, Revision: db.Revision, Now: db.Now, Run: db.Run, Restarted: db.Restarted, Switched: db.Switched, Ours: db.Ours,
		Progress: routing.Progress{Epoch: db.Epoch, Heartbeat: db.Heartbeat, Mark: db.Mark, Tail: db.Tail, Horizon: db.Horizon, Reach: db.Reach},
	}, nil
}

// Learn records table if it is news. One of a later epoch closes the fence.
func (l *Ledger) Learn(ctx context.Context, table routing.Table) error {
	defer l.Wake()
	return l.update(ctx, false, func(db rules.Reading) (rules.Ledger, bool, error) { return rules.Learn(db, table, l.timing) })
}

// Wake has this node's keeper look at the ledger, which another node may have changed.
func (l *Ledger) Wake() { duty.Nudge(l.learned) }

// Promise answers the primary's request for a promise.
func (l *Ledger) Promise(ctx context.Context, request routing.PromiseRequest) (reply routing.PromiseReply, err error) {
	err = l.update(ctx, request.Exact, func(db rules.Reading) (ledger rules.Ledger, store bool, err error) {
		ledger, reply, err = rules.Promise(db, request, l.timing)
		return ledger, reply.Granted, err
	})
	return reply, err
}

func (l *Ledger) update(ctx context.Context, exact bool, change func(rules.Reading) (rules.Ledger, bool, error)) error {
	for range storeAttempts {
		db, err := l.read(ctx, exact)
		if err != nil {
			return err
		}
		ledger, store, err := change(db)
		if err != nil || !store {
			return err
		}
		if err := l.store(ctx, db, rules.Store{Ledger: ledger}); !errors.Is(err, fence.ErrChanged) {
			return err
		}
	}
	return fence.ErrChanged
}

func (l *Ledger) seal(ctx context.Context, db rules.Reading, seal rules.Seal) error {
	data, err := json.Marshal(record{Format: recordFormat, Ledger: seal.Ledger})
	if err != nil {
		return err
	}
	return l.fence.Seal(ctx, db.Revision, db.Run, data, seal.Patience)
}

// store replaces the ledger that db was read with.
func (l *Ledger) store(ctx context.Context, db rules.Reading, store rules.Store) error {
	data, err := json.Marshal(record{Format: recordFormat, Ledger: store.Ledger})
	if err != nil {
		return err
	}
	gate := fence.Gate{Epoch: store.Ledger.Table.Epoch, Deadline: fence.Deadline(store.Ledger.Fence), Floor: store.Floor}
	gate.Solitary = len(store.Ledger.Table.Regions) == 1
	return l.fence.Store(ctx, db.Revision, db.Run, data, gate)
}
