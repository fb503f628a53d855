package replication_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/fence"
	"github.com/roskva/roskva/replication/store"
)

func TestFence(t *testing.T) {
	t.Parallel()
	r := openRegion(t, pgtest.Start(t).DSN(), 1)
	forever := fence.Deadline{Forever: true}
	admits := func(want bool, when string) {
		t.Helper()
		if _, err := r.write(put("a", "")); want && err != nil || !want && !errors.Is(err, store.ErrFenced) {
			t.Fatalf("%s: the write gave %v", when, err)
		}
	}
	admits(false, "in a new database")
	r.gate(fence.Gate{Epoch: 1, Deadline: forever})
	admits(false, "in an epoch that was not begun here")

	stale := r.read().Revision
	r.lead(1)
	admits(true, "before the deadline")
	if err := r.fence.Store(t.Context(), stale, r.read().Run, json.RawMessage(`{}`), fence.Gate{}); !errors.Is(err, fence.ErrChanged) {
		t.Fatalf("a store on an old reading: %v", err)
	}
	admits(true, "after a refused store")

	old := r.begin(pgx.RepeatableRead)
	must(old.Exec(t.Context(), "SELECT FROM roskva.ledger"))
	past := r.read().Now.Truncate(time.Millisecond)
	r.gate(fence.Gate{Epoch: 1, Deadline: fence.Deadline{Until: past}})
	if got := r.read().Deadline; !got.Until.Equal(past) || got.Forever {
		t.Fatalf("stored %s, read %+v", past, got)
	}
	admits(false, "after the deadline")
	if err := publishIn(t, old, "b"); database.SQLState(err) != "25006" {
		t.Fatalf("a snapshot from before the deadline: %v", err)
	}
	check(old.Rollback(t.Context()))

	r.gate(fence.Gate{Epoch: 1, Deadline: forever})
	admits(true, "after a lapsed fence is renewed")

	admitted := r.begin(pgx.ReadCommitted)
	check(publishIn(t, admitted, "c"))
	r.gate(fence.Gate{})
	admits(false, "while closing")
	check(r.fence.CloseEpoch(t.Context(), 1))
	if admitted.Commit(t.Context()) == nil || r.get("c").Live {
		t.Fatal("a write that stayed open has committed in a closed epoch")
	}

	r.gate(fence.Gate{Epoch: 1, Deadline: forever})
	admits(false, "in a closed epoch")
	if err := r.fence.BeginEpoch(t.Context(), r.read().Revision, r.read().Run, 1, false); !errors.Is(err, fence.ErrChanged) {
		t.Fatalf("beginning a closed epoch again: %v", err)
	}
	if err := r.fence.BeginEpoch(t.Context(), stale, r.read().Run, 2, false); !errors.Is(err, fence.ErrChanged) {
		t.Fatalf("beginning an epoch on an old reading: %v", err)
	}
	if err := r.fence.BeginEpoch(t.Context(), r.read().Revision, r.read().Run+1, 2, false); !errors.Is(err, fence.ErrChanged) {
		t.Fatalf("beginning an epoch on a reading of another run: %v", err)
	}
	r.lead(2)
	admits(true, "in the next epoch")
}
