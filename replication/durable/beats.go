// Package durable is the database's side of durability=regions: the heartbeats that show how far a region has come,
// and the tickets of roskva.await_regions.
//
// No call holds a connection while it waits, and none takes one of those that promises and probes need.
package durable

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/replication/database"
)

const (
	shortestPoll = 500 * time.Microsecond
	longestPoll  = 20 * time.Millisecond
)

// ErrFenced says that the region admits no writes, and so logs no heartbeat.
var ErrFenced = errors.New("the region is fenced")

// Beat names one heartbeat. A region that has it has every transaction that committed before it.
type Beat struct {
	Epoch  int64           `json:"epoch"`
	XID    int64           `json:"xid"`
	Detail json.RawMessage `json:"detail"`
}

// Log acts on one region's database.
type Log struct{ db *database.DB }

// New returns the log of db.
func New(db *database.DB) *Log { return &Log{db: db} }

// Beat commits a heartbeat.
func (l *Log) Beat(ctx context.Context) (Beat, error) {
	var beat Beat
	err := l.db.Users.QueryRow(ctx, "SELECT coalesce(o_epoch, 0), coalesce(o_xid, 0), o_detail FROM roskva.beat()").
		Scan(&beat.Epoch, &beat.XID, &beat.Detail)
	if err != nil {
		return Beat{}, fmt.Errorf("commit a heartbeat: %w", err)
	}
	if beat.Epoch == 0 {
		return Beat{}, ErrFenced
	}
	return beat, nil
}

// Await says whether a link brings beat within patience.
func (l *Log) Await(ctx context.Context, beat Beat, patience time.Duration) (has bool, err error) {
	// Callers often leave early, and a query that is cancelled costs its connection.
	queries, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*patience)
	defer cancel()
	for began := time.Now(); time.Since(began) < patience; {
		if err := l.db.Users.QueryRow(queries, "SELECT roskva.has_beat($1, $2, $3)", beat.Epoch, beat.XID, beat.Detail).Scan(&has); err != nil {
			return false, fmt.Errorf("look for a heartbeat: %w", err)
		}
		if has {
			return true, nil
		}
		if !duty.Sleep(ctx, min(max(time.Since(began)/8, shortestPoll), longestPoll)) {
			return false, ctx.Err()
		}
	}
	return false, nil
}
