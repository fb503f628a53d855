package stranded

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/replication/database"
)

const (
	settlePage = 1000
	pruneChunk = 5000
	// stepTimeout ends a call on a connection that has silently died.
	stepTimeout = 10 * time.Minute
)

// Policy says which stranded transactions may be replayed.
type Policy struct {
	// Age is that of the oldest.
	Age time.Duration
	// SQL includes the application's own.
	SQL bool
}

// Settle settles the stranded transactions that the database holds, in order, if it admits writes. It returns how many had each outcome.
func Settle(ctx context.Context, db *database.DB, policy Policy) (outcomes map[string]int, err error) {
	outcomes = map[string]int{}
	for after := ""; ; {
		var page []string
		if err := step(ctx, db, &page, "SELECT ARRAY(SELECT roskva.to_settle($1, $2))", after, settlePage); err != nil {
			return outcomes, fmt.Errorf("list stranded transactions: %w", err)
		}
		for _, after = range page {
			var outcome *string
			if err := step(ctx, db, &outcome, "SELECT roskva.settle($1, $2, $3)", after, policy.Age, policy.SQL); err != nil {
				return outcomes, fmt.Errorf("settle %s: %w", after, err)
			}
			if outcome != nil {
				outcomes[*outcome]++
			}
		}
		if len(page) < settlePage {
			return outcomes, nil
		}
	}
}

// Prune forgets the stranded transactions whose outcome every successor has.
func Prune(ctx context.Context, db *database.DB) error {
	for gone := pruneChunk; gone == pruneChunk; {
		if err := step(ctx, db, &gone, "SELECT roskva.prune_stranded($1)", pruneChunk); err != nil {
			return fmt.Errorf("forget settled transactions: %w", err)
		}
	}
	return nil
}

func step[T any](ctx context.Context, db *database.DB, result *T, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return pgx.BeginTxFunc(ctx, db.Users, pgx.TxOptions{BeginQuery: database.BeginPatient}, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, sql, args...).Scan(result)
	})
}
