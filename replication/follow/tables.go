package follow

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/replication/verify"
)

const (
	// compareWait is how long a comparison waits for the region to catch up, and comparePause the rest after one that could not be made.
	compareWait  = time.Second
	comparePause = 3 * time.Second
)

// doubt is a table that has been altered, here or in the primary, since the two were last compared. Stamp names those changes.
type doubt struct{ Table, Stamp string }

// doubts spares the databases comparisons that would come to nothing. Which ones are due is kept in the database.
type doubts struct {
	unlike    map[string]string // by table, the stamp at which its layouts differed
	notBefore time.Time
}

// checkTables makes up for what migrations have done to the replicated tables, of which the link brings nothing.
func (f *Follower) checkTables(ctx context.Context, view View) error {
	lacking, due, err := f.lookAtTables(ctx)
	if err != nil {
		return fmt.Errorf("look for altered tables: %w", err)
	}
	if lacking {
		return f.resync(ctx, view, "it has lost a replicated table")
	}
	for _, d := range due {
		if f.doubts.unlike[d.Table] != d.Stamp && time.Now().After(f.doubts.notBefore) {
			return f.compare(ctx, view, d) // One at a time, so that the link is looked after in between.
		}
	}
	return nil
}

// lookAtTables says whether the region has lost a table that the primary replicates, and which are to be compared.
func (f *Follower) lookAtTables(ctx context.Context) (lacking bool, due []doubt, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	var lost, theirs []string
	if err := f.DB.Control.QueryRow(ctx, "SELECT ARRAY(TABLE roskva.lost)").Scan(&lost); err != nil {
		return false, nil, err
	}
	if len(lost) > 0 {
		// Any table counts, since the primary may have the lost one under another name.
		if err := f.remote.QueryRow(ctx, "SELECT array_agg(name) FROM roskva.shared_tables()").Scan(&theirs); err != nil {
			return false, nil, err
		}
		if err := f.DB.Control.QueryRow(ctx, "SELECT NOT array_agg(name) @> $1 FROM roskva.shared_tables()", theirs).Scan(&lacking); err != nil || lacking {
			return lacking, nil, err
		}
		if _, err := f.DB.Control.Exec(ctx, "DELETE FROM roskva.lost WHERE name = ANY ($1)", lost); err != nil {
			return false, nil, err
		}
	}
	var alterations json.RawMessage
	if err := f.remote.QueryRow(ctx, "SELECT roskva.alterations()").Scan(&alterations); err != nil {
		return false, nil, err
	}
	rows, _ := f.DB.Control.Query(ctx, "SELECT * FROM roskva.to_compare($1, $2)", f.Peer.Number, alterations)
	if due, err = pgx.CollectRows(rows, pgx.RowToStructByPos[doubt]); len(due) == 0 {
		f.doubts.unlike = nil
	}
	return false, due, err
}

// compare holds a table against the primary's while the link goes on, and resyncs only if their rows differ.
func (f *Follower) compare(ctx context.Context, view View, d doubt) error {
	f.report(State{})
	found := verify.CompareTable(ctx, f.Peer.DSN, f.DB.Control.Config().ConnString(), d.Table, compareWait)
	switch {
	case found.Same:
		_, err := f.DB.Control.Exec(ctx, "SELECT roskva.note_compared($1, $2, $3)", f.Peer.Number, d.Table, d.Stamp)
		return err
	case found.Problem != "":
		f.Log.Info("an altered table cannot be compared with the primary's yet", "table", d.Table, "why", found.Problem)
		f.doubts.notBefore = time.Now().Add(comparePause)
		return nil
	case found.Differences[0].Layout != nil:
		f.Log.Warn("a replicated table is unlike the primary's; its rows are compared once the migration has run in both",
			"table", d.Table, "differences", found.Differences[0].Layout)
		if f.doubts.unlike == nil {
			f.doubts.unlike = map[string]string{}
		}
		f.doubts.unlike[d.Table] = d.Stamp
		return nil
	}
	if _, err := f.DB.Control.Exec(ctx, "SELECT setval('roskva.gap', roskva.gap_within()) FROM roskva.epoch WHERE NOT ours"); err != nil {
		return err
	}
	return f.resync(ctx, view, "a migration has left the rows of "+d.Table+" unlike the primary's")
}
