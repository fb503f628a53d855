// Package fence is the database's side of failover: the ledger that the rules keep there, the deadline that every
// write checks, and the beginning and end of epochs. It decides nothing.
package fence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/roskva/roskva/replication/database"
)

// ErrChanged says that the ledger was changed after it was read, so nothing was done.
var ErrChanged = errors.New("the ledger has changed since it was read")

// Reading is the database's state at one moment.
type Reading struct {
	// Revision grows with each change to Record, and when an epoch begins or is closed here.
	Revision int64
	// Record is what was last stored.
	Record json.RawMessage
	// Now is the database's clock.
	Now time.Time
	// Run changes whenever the server starts.
	Run int64
	// Restarted says that the fence has not been opened, nor an epoch begun, in this Run. With other regions it then
	// counts as closed.
	Restarted bool
	// Switched says that a standby, a recovered backup or a dump has taken the server's place since the region last led.
	Switched bool
	// Epoch is the one whose cut the database stands at; 0 if it has no history, or one with holes.
	Epoch int64
	// Ours says that this region began Epoch, and has not closed it.
	Ours bool
	// Heartbeat is the revision that the primary's ledger had at its last heartbeat that is here.
	Heartbeat int64
	// Mark counts the transactions of Epoch that changed data before that heartbeat.
	Mark int64
	// Tail counts those after it. Only ReadExactly sets it.
	Tail int64
	// Horizon is a transaction id of the primary's. All of its transactions below that are here.
	Horizon int64
	// Reach is the primary's transaction id from which none had ended at that heartbeat; 0 if there is no history.
	Reach int64
	// Deadline is the fence as it stands.
	Deadline Deadline
}

// Deadline says until when writes are admitted, by the database's clock. The zero Deadline admits none.
type Deadline struct {
	Until   time.Time // whole milliseconds
	Forever bool
}

// Gate is what a Store sets beside the record. The zero Gate closes the fence.
type Gate struct {
	Epoch int64
	Deadline
	// Floor is the lowest Horizon among the successors, or 0. The log is pruned only below it.
	Floor int64
	// Solitary says that there is no other region. Such a fence outlasts a restart, and writes record no earlier values.
	Solitary bool
}

// Fence acts on one region's database.
type Fence struct{ pool *pgxpool.Pool }

// New returns the fence of db.
func New(db *database.DB) *Fence { return &Fence{db.Vital} }

// ForUsers returns the same fence for those who read it on behalf of requests.
func ForUsers(db *database.DB) *Fence { return &Fence{db.Users} }

// Read returns the database's state.
func (f *Fence) Read(ctx context.Context) (Reading, error) {
	return f.read(ctx, "SELECT *, 0 FROM roskva.read_ledger()")
}

// ReadExactly is Read with the Tail, which takes a step for each transaction since the last heartbeat.
func (f *Fence) ReadExactly(ctx context.Context) (Reading, error) {
	return f.read(ctx, "SELECT *, (SELECT count(*) FROM roskva.epoch e, roskva.transactions(e.epoch, e.snapshot)) FROM roskva.read_ledger()")
}

func (f *Fence) read(ctx context.Context, sql string) (Reading, error) {
	var (
		r     Reading
		until pgtype.Timestamptz
	)
	err := f.pool.QueryRow(ctx, sql).Scan(&r.Revision, &r.Record, &r.Now, &r.Run, &r.Restarted, &r.Switched,
		&r.Epoch, &r.Ours, &r.Heartbeat, &r.Mark, &r.Horizon, &r.Reach, &until, &r.Tail)
	if err != nil {
		return r, fmt.Errorf("read the ledger: %w", err)
	}
	r.Deadline = Deadline{Until: until.Time, Forever: until.InfinityModifier == pgtype.Infinity}
	return r, nil
}

// Store replaces the record and the gate together, if the ledger is still at revision and the server in that run.
func (f *Fence) Store(ctx context.Context, revision, run int64, record json.RawMessage, gate Gate) error {
	until := pgtype.Timestamptz{Time: gate.Until, Valid: gate.Forever || !gate.Until.IsZero()}
	if gate.Forever {
		until.InfinityModifier = pgtype.Infinity
	}
	return f.conditional(ctx, "store the ledger", "SELECT roskva.store_ledger($1, $2, $3, $4, $5, $6, $7)",
		revision, run, record, gate.Epoch, until, gate.Solitary, gate.Floor)
}

// BeginEpoch records the cut and makes epoch this region's, if the ledger is still at revision and the server in that
// run. The fence stays closed until a Store opens it. Unless the database has the whole of the epoch before, its
// sequences skip what that epoch's primary may have given out.
func (f *Fence) BeginEpoch(ctx context.Context, revision, run, epoch int64, whole bool) error {
	return f.conditional(ctx, "begin an epoch", "SELECT CASE $2::bigint WHEN roskva.this_run() THEN roskva.begin_epoch($1, $3, $4) ELSE false END",
		revision, run, epoch, whole)
}

// Seal is a Store for a fence that admits no more writes. It first waits for those that are open, for at most patience, and
// logs a heartbeat that bears the new revision. Whoever has that has all of the epoch.
func (f *Fence) Seal(ctx context.Context, revision, run int64, record json.RawMessage, patience time.Duration) error {
	_, err := f.pool.Exec(ctx, "SELECT roskva.seal($1, $2, $3, $4)", revision, run, record, max(1, patience.Milliseconds()))
	if database.SQLState(err) == database.SerializationFailure {
		return ErrChanged
	}
	return database.Explain(err)
}

// CloseEpoch ends this region's epoch for good. The caller first stores a closed gate. An admitted write that stays
// open is ended.
func (f *Fence) CloseEpoch(ctx context.Context, epoch int64) error {
	if _, err := f.pool.Exec(ctx, "SELECT roskva.close_epoch($1)", epoch); err != nil {
		return fmt.Errorf("close epoch %d, for which every admitted write must end: %w", epoch, err)
	}
	return nil
}

func (f *Fence) conditional(ctx context.Context, what, sql string, args ...any) error {
	var done bool
	if err := f.pool.QueryRow(ctx, sql, args...).Scan(&done); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if !done {
		return ErrChanged
	}
	return nil
}
