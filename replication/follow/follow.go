// Package follow looks after the link from one other region. If that region is primary, it does whatever it takes
// to follow it: from the cut if the logs allow, and else by a resync.
package follow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/link"
	"github.com/roskva/roskva/replication/resync"
	"github.com/roskva/roskva/replication/stranded"
)

const (
	// lookTimeout bounds a look at either database, and workTimeout a step whose time grows with the data or with the
	// application's transactions.
	lookTimeout = 3 * time.Second
	workTimeout = 30 * time.Minute
)

// ErrCostly marks a failure of work that is not to be tried again at once.
var ErrCostly = errors.New("it is tried again after a pause")

// Cause is why a link waits.
type Cause string

// The causes, which docs/regions.md explains.
const (
	Unreachable Cause = "unreachable"
	Setup       Cause = "setup"
	Schema      Cause = "schema"
	Resync      Cause = "resync"
	Rewound     Cause = "rewound"
	Failing     Cause = "failing"
)

// State is how a link stands.
type State struct {
	// Cause and Reason are empty unless it waits.
	Cause  Cause
	Reason string
	// Blocked says that the peer is primary and at work, and yet the region cannot follow it.
	Blocked bool
	// Unsettled counts the stranded transactions that the region holds.
	Unsettled int64
	Resync    *resync.Progress
}

// View is what the routing table says.
type View struct {
	// Epoch is the table's if the peer is primary, and else 0.
	Epoch int64
	// Refuses says why a database with that ledger is not to be linked with, or returns nil.
	Refuses func(ledger json.RawMessage) error
}

// Follower tends the link from Peer into DB. It is for one goroutine.
type Follower struct {
	DB     *database.DB
	Number int // of DB's region
	Peer   link.Peer
	// Report is told each state, also in the middle of Tend.
	Report func(State)
	Log    *slog.Logger

	remote    *pgx.Conn
	addressed bool // the subscription has Peer's DSN
	unsettled int64
	stall     stall
	doubts    doubts
}

// wait is an error that says why the link waits.
type wait struct {
	State
	costly bool
}

func (w *wait) Error() string        { return w.Reason }
func (w *wait) Is(target error) bool { return w.costly && target == ErrCostly }

func waiting(cause Cause, blocked bool, format string, args ...any) error {
	return &wait{State: State{Cause: cause, Reason: fmt.Sprintf(format, args...), Blocked: blocked}}
}

// failed is waiting, after costly work.
func failed(cause Cause, blocked bool, format string, args ...any) error {
	return &wait{State: State{Cause: cause, Reason: fmt.Sprintf(format, args...), Blocked: blocked}, costly: true}
}

// Tend takes the link one step further, and returns why it waits, if it does.
func (f *Follower) Tend(ctx context.Context, view View) error {
	err := f.tend(ctx, view)
	var state State
	if w, ok := errors.AsType[*wait](err); ok {
		state = w.State
	} else if err != nil {
		state = State{Cause: Failing, Reason: err.Error()}
	}
	if f.remote != nil && (f.remote.IsClosed() || state.Cause == Unreachable) {
		f.Close()
		state.Blocked = false // It says nothing of this region that the primary is gone.
	}
	f.report(state)
	return err
}

// Close closes the connection to the peer.
func (f *Follower) Close() {
	if f.remote != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lookTimeout)
		defer cancel()
		_ = f.remote.Close(ctx)
		f.remote = nil
	}
}

func (f *Follower) report(state State) {
	state.Unsettled = f.unsettled
	f.Report(state)
}

func (f *Follower) links() *link.Links { return link.New(f.DB, f.Number) }

func (f *Follower) tend(ctx context.Context, view View) error {
	here, there, err := f.look(ctx, view)
	if err != nil {
		return err
	}
	intact := there.Slot != "" && here.Subscribed == there.Slot
	if !there.Ours || there.Epoch < here.Epoch {
		// Nothing that the peer has written so far needs to come by this link, so a new one misses nothing.
		return f.stand(ctx, here, there, intact)
	}
	if there.Epoch != view.Epoch || !there.Admits || here.Ours {
		// A failover is under way, or the peer's database has been restored. It is no source until that is decided.
		return nil
	}
	switch {
	case here.Holes:
		err = f.resync(ctx, view, "its data is not whole")
	case here.Epoch == 0:
		err = f.resync(ctx, view, "it has none of the history")
	case !intact:
		err = f.resync(ctx, view, "its slot is gone")
	case here.Epoch < there.Epoch:
		err = f.rebase(ctx, view)
	case here.Gap:
		err = f.resync(ctx, view, "its link cannot bring all that it lacks")
	default:
		if err = errors.Join(f.stand(ctx, here, there, true), f.handOver(ctx)); err == nil {
			err = f.watch(ctx, view, here, there)
		}
		if err == nil {
			err = f.checkTables(ctx, view)
		}
	}
	return err
}

// look reads both ends; the peer's first, so that whatever it says has been confirmed is here.
func (f *Follower) look(ctx context.Context, view View) (here, there link.End, err error) {
	if there, err = f.lookThere(ctx); err != nil {
		return here, there, err
	}
	switch refusal := view.Refuses(there.Record); {
	case there.Number != f.Peer.Number:
		return here, there, waiting(Setup, view.Epoch > 0, "the `database` of %s leads to that of region number %d, not %d", f.Peer.Name, there.Number, f.Peer.Number)
	case refusal != nil:
		return here, there, waiting(Setup, false, "the database of %s %v", f.Peer.Name, refusal)
	case !there.Published:
		return here, there, waiting(Setup, false, "the database of %s has no publication yet; restart its nodes with this region in their config", f.Peer.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	if here, err = link.ReadEnd(ctx, f.DB.Control, f.Peer.Number); err != nil {
		return here, there, fmt.Errorf("read this region's end of the link: %w", err)
	}
	if f.unsettled = 0; view.Epoch > 0 {
		f.unsettled, err = stranded.Unsettled(ctx, f.DB)
	}
	return here, there, err
}

func (f *Follower) lookThere(ctx context.Context) (there link.End, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	if f.remote == nil {
		f.remote, err = database.Dial(ctx, f.Peer.DSN)
	}
	if err == nil {
		_, err = database.CheckSchema(ctx, f.remote)
	}
	if err == nil {
		there, err = link.ReadEnd(ctx, f.remote, f.Number)
	}
	switch state := database.SQLState(err); {
	case err == nil:
		return there, nil
	case errors.As(err, new(database.NewerSchema)):
		// Its entries wait in its slot until this region can read them.
		if err := f.links().Enable(ctx, f.Peer, false); err != nil {
			return there, err
		}
		return there, waiting(Schema, false, "in the database of %s, %v in this region", f.Peer.Name, err)
	case database.Untrusted(err):
		return there, waiting(Setup, false, "the certificate of the database of %s is not trusted; check the host and sslrootcert of its `database` in `regions`: %v", f.Peer.Name, err)
	case state == database.InvalidSchemaName || state == database.UndefinedFunction || errors.Is(err, pgx.ErrNoRows):
		return there, waiting(Setup, false, "no node of %s has run on its database yet", f.Peer.Name)
	}
	return there, waiting(Unreachable, false, "the database of %s does not answer: %v", f.Peer.Name, err)
}

// stand sees to it that the link is there and runs.
func (f *Follower) stand(ctx context.Context, here, there link.End, intact bool) (err error) {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	switch {
	case !intact:
		err = f.make(ctx, false)
	case !f.addressed:
		err = f.links().Subscribe(ctx, f.Peer, there.Slot)
	}
	if f.addressed = err == nil; err == nil && (!intact || !here.Enabled) {
		err = f.links().Enable(ctx, f.Peer, true)
	}
	return err
}

func (f *Follower) make(ctx context.Context, blocked bool) error {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	f.report(State{Cause: Setup, Blocked: blocked, Reason: "a slot is being made in " + f.Peer.Name + ", which waits for the transactions that are open on that server"})
	if err := f.links().Make(ctx, f.Peer, f.remote); err != nil {
		return failed(Setup, blocked, "cannot %v", err)
	}
	return nil
}
