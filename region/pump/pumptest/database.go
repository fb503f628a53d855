// Package pumptest stands in for the database and for Raft in tests that must choose every interleaving.
package pumptest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/replication/feed"
)

// Database is a pump.Source in memory. Its versions are multiples of 10, so any other number is one that it never had.
type Database struct {
	commits chan struct{}

	mu       sync.Mutex // guards the rest
	versions map[string]int64
	last     int64
	timeline int
	log      []entry
}

type entry struct {
	id      string // "" for a pulse
	version int64
	pulse   time.Time
}

// NewDatabase returns an empty database.
func NewDatabase() *Database {
	return &Database{commits: make(chan struct{}, 1), versions: map[string]int64{}}
}

// Write commits a new version of ids, and returns it.
func (d *Database) Write(ids ...string) int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last += 10
	for _, id := range ids {
		d.versions[id] = d.last
		d.log = append(d.log, entry{id: id, version: d.last})
	}
	d.wake()
	return d.last
}

// Pulse commits a probe and a heartbeat.
func (d *Database) Pulse(at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.log = append(d.log, entry{pulse: at})
	d.wake()
}

// GoBack starts a new timeline, on which id has the given version.
func (d *Database) GoBack(id string, version int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.versions[id] = version
	d.timeline++
	d.wake()
}

// Run names the timeline, as a position does.
func (d *Database) Run() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return fmt.Sprint(d.timeline)
}

// Version returns an object's version.
func (d *Database) Version(id string) int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.versions[id]
}

// Read implements pump.Source.
func (d *Database) Read(_ context.Context, from feed.Position, wanted func(string) bool) (feed.Batch, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	batch := feed.Batch{Position: feed.Position(fmt.Sprintf("%d/%d", d.timeline, len(d.log))), Versions: map[string]int64{}}
	var timeline, read int
	if _, err := fmt.Sscanf(string(from), "%d/%d", &timeline, &read); err != nil || timeline != d.timeline {
		batch.Lost = true
	}
	for _, e := range d.log[min(read, len(d.log)):] {
		if e.id == "" {
			batch.Probe, batch.Heartbeat = e.pulse, e.pulse
		} else if !batch.Lost && wanted(e.id) {
			batch.Versions[e.id] = e.version
		}
	}
	return batch, nil
}

// Versions implements pump.Source.
func (d *Database) Versions(_ context.Context, ids []string) (map[string]int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	versions := map[string]int64{}
	for _, id := range ids {
		if v := d.versions[id]; v != 0 {
			versions[id] = v
		}
	}
	return versions, nil
}

// Wait implements pump.Source. It does not poll, so a test fails if a wake-up is missed.
func (d *Database) Wait(ctx context.Context) {
	select {
	case <-d.commits:
	case <-ctx.Done():
	}
}

func (d *Database) wake() { duty.Nudge(d.commits) }
