package link

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Querier is a connection or a pool.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// End is a database, as it bears on its links with one other region.
type End struct {
	// Number is that of the database's region, and Record its ledger.
	Number    int
	Record    json.RawMessage
	Published bool

	Epoch int64
	// Ours says that it began Epoch and has not closed it, and Admits that its fence is open.
	Ours, Admits bool
	// Gap says that its link cannot go on from where it stands, and Holes that it has no place in the history at all.
	Gap, Holes bool
	// Beat grows with each heartbeat of Epoch that it has. All of them lie before LSN in its WAL.
	Beat, LSN int64

	// Slot is its slot for the other region, if it has one that can be used, and Confirmed how far that has been read.
	Slot      string
	Confirmed int64

	// Subscribed is the other region's slot that it has a subscription to.
	Subscribed       string
	Enabled, Working bool
	// Errors counts the subscription's failures.
	Errors int64
}

// ReadEnd returns a database's end of its links with the region of that number.
func ReadEnd(ctx context.Context, db Querier, other int) (End, error) {
	rows, _ := db.Query(ctx, "SELECT * FROM roskva.link_end($1)", other)
	return pgx.CollectOneRow(rows, pgx.RowToStructByPos[End])
}

// Survey is what an operator wants to know of a region's links and its data.
type Survey struct {
	// Retained has the WAL that is kept for each region, by number, for which there is a slot or a subscription.
	Retained  map[int]int64
	Conflicts int64
	// Unreplicated names the first of the application's tables that are not replicated.
	Unreplicated      []string
	UnreplicatedCount int
	// LongWrite names a transaction that the fence admitted more than a moment ago.
	LongWrite string
}

// Survey looks at the region's database.
func (l *Links) Survey(ctx context.Context) (Survey, error) {
	const named = 50
	rows, _ := l.db.Control.Query(ctx, "SELECT * FROM roskva.survey_links($1)", named)
	survey, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Survey])
	if err != nil {
		return survey, fmt.Errorf("look at the links: %w", err)
	}
	return survey, nil
}
