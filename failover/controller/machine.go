package controller

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/failover/routing"
)

// recordFormat is the version of a record's format.
const recordFormat = 1

// record is both a Raft command and a snapshot. It holds the table that a decision led to, so that replaying the
// log does not depend on the rules of the release that replays it.
type record struct {
	Format int            `json:"format"`
	Change routing.Change `json:"change,omitzero"`
	Table  routing.Table  `json:"table"`
}

func decode(data []byte) (record, error) {
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("read a routing table from Raft: %w", err)
	}
	if r.Format != recordFormat {
		return r, fmt.Errorf("a routing table in Raft has format %d, and this program knows only %d; run a newer dnsctl", r.Format, recordFormat)
	}
	return r, nil
}

// machine is the controllers' Raft state.
type machine struct {
	table   atomic.Pointer[routing.Table] // replaced only by Raft's goroutine
	changed func()
	// proposed is when this controller learned of the table's handover.
	proposed atomic.Pointer[time.Time]
}

// Age returns for how long the table's handover has been known here, or 0.
func (m *machine) Age() time.Duration {
	if m.Table().Handover == nil {
		return 0
	}
	return time.Since(*m.proposed.Load())
}

func (m *machine) store(table routing.Table) {
	if was := m.Table().Handover; table.Handover != nil && (was == nil || was.ID != table.Handover.ID) {
		m.proposed.Store(new(time.Now()))
	}
	m.table.Store(&table)
}

// Table returns the current table, whose Version is 0 before the first.
func (m *machine) Table() routing.Table {
	if table := m.table.Load(); table != nil {
		return *table
	}
	return routing.Table{}
}

// Apply takes a table that directly follows the current one. Its result is empty if it does not.
func (m *machine) Apply(_ uint64, command []byte) ([]byte, error) {
	r, err := decode(command)
	if err != nil || r.Table.Version != m.Table().Version+1 {
		return nil, err
	}
	m.store(r.Table)
	m.changed()
	return []byte{1}, nil
}

func (m *machine) Snapshot() (io.WriterTo, error) {
	data, err := json.Marshal(record{Format: recordFormat, Table: m.Table()})
	return bytes.NewReader(data), err
}

func (m *machine) Restore(snapshot io.Reader) error {
	data, err := io.ReadAll(snapshot)
	if err != nil {
		return err
	}
	r, err := decode(data)
	if err == nil {
		m.store(r.Table)
	}
	return err
}

func (m *machine) Reset() { m.table.Store(nil) }
