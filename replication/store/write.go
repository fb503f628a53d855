package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
)

const (
	// committers is how many commits may be under way at once. A commit costs as much as some dozens of changes, so the second
	// begins only beside one that has many changes, or that is held up.
	committers, manyChanges, heldUp = 2, 200, 10 * time.Millisecond

	commitTimeout = 30 * time.Second
	// commitAttempts bounds the repeats of a commit that met another with one of its idempotency keys.
	commitAttempts = 5
)

// After any of these errors, nothing was written. After any other, the outcome is unknown.
var (
	ErrFenced      = errors.New("this region does not admit writes")
	ErrCondition   = errors.New("the object is not at the expected version")
	ErrKeyReused   = errors.New("the idempotency key was used for another request")
	ErrUnavailable = errors.New("the database did not take the write")
)

// Kind is what a change does.
type Kind string

// The kinds of change.
const (
	Put     Kind = "put"     // gives the object a new value
	Publish Kind = "publish" // gives it a new version, and keeps its value
	Delete  Kind = "delete"
	Check   Kind = "check" // only tests Expect
)

// What a change may expect, other than a version.
const (
	Absent  int64 = 0  // never written, or deleted
	Present int64 = -1 // any version
)

// Change is one change to one object.
type Change struct {
	Kind  Kind   `json:"kind"`
	ID    string `json:"id"`
	Value []byte `json:"value,omitempty"`
	// Expect is a version, Absent or Present; nil makes the change unconditional.
	Expect *int64 `json:"expect,omitempty"`
}

// Request is changes that are made together or not at all: at least one, to distinct and valid ids.
type Request struct {
	Changes []Change `json:"changes"`
	// Key, if set, makes a repeat of the request return the first result. Fingerprint tells a repeat from a reuse.
	Key         string `json:"key,omitempty"`
	Fingerprint []byte `json:"fingerprint,omitempty"`
	// Epoch, if set, fails the request's conditions in any other.
	Epoch int64 `json:"epoch,omitempty"`
}

// Write commits the request, and returns the new version of each change that is no Check.
func (s *Store) Write(ctx context.Context, request Request) ([]int64, error) {
	if _, open := s.breaker.Open(); open {
		return nil, errDead
	}
	w := &write{Request: request, gone: ctx.Done(), done: make(chan struct{})}
	if !s.queue.add(w) {
		return nil, fmt.Errorf("%w: too many writes are waiting", ErrUnavailable)
	}
	select {
	case <-w.done:
		return w.versions, w.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Run commits writes, and looks after the circuit toward the database, until ctx ends.
func (s *Store) Run(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error { s.breaker.Run(ctx); return nil })
	var turn sync.Mutex
	for range committers {
		group.Go(func() error {
			for s.commitNext(ctx, &turn) {
			}
			return nil
		})
	}
	return group.Wait()
}

// commitNext commits one batch, and reports false if ctx has ended first.
func (s *Store) commitNext(ctx context.Context, turn *sync.Mutex) bool {
	turn.Lock()
	pass := sync.OnceFunc(turn.Unlock)
	defer pass()
	b := s.queue.take(ctx)
	if len(b.writes) == 0 {
		return false
	}
	if len(b.ids) >= manyChanges {
		pass()
	} else {
		defer time.AfterFunc(heldUp, pass).Stop()
	}
	var made news
	err := s.guarded(func() error { return s.commit(ctx, b, &made) })
	for _, w := range b.writes {
		if err != nil {
			w.versions, w.err = nil, err
		}
		close(w.done)
	}
	if err == nil && s.Committed != nil && len(made.versions) > 0 {
		s.Committed(made.run, made.versions)
	}
	return true
}

// news is the versions that a commit has made.
type news struct {
	run      string
	versions []wire.ObjectVersion
}

// commit writes the batch in one statement, so that a node that freezes holds no lock.
func (s *Store) commit(ctx context.Context, b batch, made *news) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	conn, err := s.db.Users.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer conn.Release()
	args := append(columns(b.writes), b.changes > len(b.ids))
	for range commitAttempts {
		var (
			position int
			outcome  string
			versions []int64
			in       pgtype.Text
		)
		*made = news{}
		rows, _ := conn.Query(ctx, "SELECT * FROM roskva.write($1, $2, $3, $4, $5, $6, $7, $8, $9)", args...)
		_, err = pgx.ForEachRow(rows, []any{&position, &outcome, &versions, &in}, func() error {
			if b.writes[position-1].settle(outcome, versions); in.Valid {
				*made = news{in.String, b.writes[position-1].appendMade(made.versions)}
			}
			return nil
		})
		if database.SQLState(err) != database.UniqueViolation {
			break
		}
	}
	pgErr, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		s.db.Wake()
		return nil
	case refused && pgErr.Code == database.ReadOnlySQLTransaction:
		return ErrFenced
	case refused && pgErr.SeverityUnlocalized == "ERROR", pgconn.SafeToRetry(err):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	default:
		return fmt.Errorf("commit: %w", err)
	}
}

func (w *write) settle(outcome string, versions []int64) {
	switch outcome {
	case "refused":
		w.versions, w.err = nil, ErrCondition
	case "key_reused":
		w.versions, w.err = nil, ErrKeyReused
	default:
		w.versions, w.err = versions, nil
	}
}

// appendMade appends each changed id with its new version.
func (w *write) appendMade(made []wire.ObjectVersion) []wire.ObjectVersion {
	versions := w.versions
	for _, change := range w.Changes {
		if change.Kind != Check {
			made, versions = append(made, wire.ObjectVersion{ID: change.ID, Version: versions[0]}), versions[1:]
		}
	}
	return made
}

// columns lays the batch out as the arrays of roskva.write.
func columns(batch []*write) []any {
	var (
		positions    []int32
		kinds, ids   []string
		values       [][]byte
		expects      []*int64
		keys         = make([]*string, len(batch))
		fingerprints = make([][]byte, len(batch))
		epochs       = make([]*int64, len(batch))
	)
	for i, w := range batch {
		if w.Epoch != 0 {
			epochs[i] = &w.Epoch
		}
		if w.Key != "" {
			keys[i], fingerprints[i] = &w.Key, w.Fingerprint
		}
		for _, change := range w.Changes {
			if change.Kind == Put && change.Value == nil {
				change.Value = []byte{} // NULL would mean that there is no value.
			}
			positions, kinds, ids = append(positions, int32(i+1)), append(kinds, string(change.Kind)), append(ids, change.ID)
			values, expects = append(values, change.Value), append(expects, change.Expect)
		}
	}
	return []any{positions, kinds, ids, values, expects, keys, fingerprints, epochs}
}
