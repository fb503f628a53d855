package feed

import (
	"context"
	"fmt"
	"time"
)

// pruneChunk keeps each deleting transaction short.
const pruneChunk = 20_000

// Pulse commits a heartbeat if this region admits writes, and else a probe.
func (f *Feed) Pulse(ctx context.Context) error {
	if _, err := f.db.Vital.Exec(ctx, "SELECT roskva.pulse()"); err != nil {
		return fmt.Errorf("commit a pulse: %w", err)
	}
	f.db.Wake()
	return nil
}

// Probe commits a probe.
func (f *Feed) Probe(ctx context.Context) error {
	if _, err := f.db.Vital.Exec(ctx, "SELECT roskva.probe()"); err != nil {
		return fmt.Errorf("commit a probe: %w", err)
	}
	return nil
}

// CollectTombstones forgets the objects that were deleted more than age ago, if this region admits writes.
func (f *Feed) CollectTombstones(ctx context.Context, age time.Duration) error {
	for after := new(""); after != nil; {
		if err := f.db.Users.QueryRow(ctx, "SELECT roskva.collect_tombstones($1, $2, $3)", age, *after, pruneChunk).Scan(&after); err != nil {
			return fmt.Errorf("collect tombstones: %w", err)
		}
	}
	return nil
}

// NoteSequences logs the values of the replicated tables' sequences, if this region admits writes and they have changed.
func (f *Feed) NoteSequences(ctx context.Context) error {
	if _, err := f.db.Control.Exec(ctx, "SELECT roskva.note_sequences()"); err != nil {
		return fmt.Errorf("log the sequences: %w", err)
	}
	return nil
}

// Prune deletes log entries older than logAge that every successor has, and receipts older than receiptAge.
func (f *Feed) Prune(ctx context.Context, logAge, receiptAge time.Duration) error {
	for {
		var entries, receipts int64
		err := f.db.Control.QueryRow(ctx, "SELECT roskva.prune_log($1, $3), roskva.prune_receipts($2, $3)",
			logAge, receiptAge, pruneChunk).Scan(&entries, &receipts)
		if err != nil {
			return fmt.Errorf("prune the log: %w", err)
		}
		if max(entries, receipts) < pruneChunk {
			return nil
		}
	}
}
