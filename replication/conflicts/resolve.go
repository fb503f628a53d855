package conflicts

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
)

// Order is an operator's word on parked conflicts.
type Order struct {
	IDs []string
	// Apply writes them over whatever is there now. Otherwise they are discarded.
	Apply bool
	// Who is recorded with the outcome.
	Who string
}

// Resolve carries the order out, in the primary, with a transaction for each conflict. Unless all are parked it does
// nothing. It stops at the first that fails, since later ones may build on it; that is an error only if none went before.
func (d Desk) Resolve(ctx context.Context, order Order) (done wire.Resolved, err error) {
	// Writing rows prepares statements, and may wait for locks, so it stays out of the pools.
	conn, err := d.DB.Dedicated(ctx)
	if err != nil {
		return done, wire.AsProblem(fmt.Errorf("reach the database: %w", err))
	}
	defer conn.Close(context.WithoutCancel(ctx))
	if err := allParked(ctx, conn, order.IDs); err != nil {
		return done, wire.AsProblem(err)
	}
	defer d.DB.Wake()
	for i, id := range order.IDs {
		if slices.Contains(order.IDs[:i], id) {
			continue
		}
		resolution := wire.Resolution{ID: id}
		err := pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{BeginQuery: database.BeginPatient}, func(tx pgx.Tx) error {
			if err := tx.QueryRow(ctx, "SELECT roskva.resolve($1, $2, $3)", id, order.Apply, order.Who).Scan(&resolution.Outcome); err != nil {
				return err
			}
			return tx.QueryRow(ctx, "SELECT reason FROM roskva.outcomes WHERE txn = $1", id).Scan(&resolution.Reason)
		})
		if err == nil {
			done.Conflicts = append(done.Conflicts, resolution)
			continue
		}
		problem := explain(id, err)
		if i == 0 {
			return done, problem
		}
		done.Conflicts = append(done.Conflicts, wire.Resolution{ID: id, Outcome: wire.OutcomeFailed, Reason: problem.Detail})
		break
	}
	return done, nil
}

func allParked(ctx context.Context, conn *pgx.Conn, ids []string) error {
	if i := slices.IndexFunc(ids, func(id string) bool { return !isID(id) }); i >= 0 {
		return unknown(ids[i])
	}
	var (
		id              string
		outcome, reason *string
	)
	rows, _ := conn.Query(ctx, `SELECT id, outcome, reason FROM unnest($1::text[]) WITH ORDINALITY u (id, n)
		LEFT JOIN roskva.outcomes ON txn = id WHERE outcome IS DISTINCT FROM 'parked' ORDER BY n LIMIT 1`, ids)
	_, err := pgx.ForEachRow(rows, []any{&id, &outcome, &reason}, func() error {
		if outcome == nil {
			return unknown(id)
		}
		return wire.Conflictf("%s is not parked: it was %s (%s)", id, *outcome, *reason)
	})
	return err
}

func explain(id string, err error) *wire.Problem {
	state := database.SQLState(err)
	serversTrouble := database.InClass(err, database.ClassConnection, database.ClassRollback, database.ClassResources,
		database.ClassOperatorIntervention, database.ClassSystem, database.ClassInternal)
	switch {
	case state == database.ReadOnlySQLTransaction:
		return wire.Problemf(http.StatusServiceUnavailable, wire.CodeNoPrimary, "%s stays parked: the primary admits no writes now; dnsctl status says why", id)
	case state == database.LockNotAvailable || state == database.DeadlockDetected:
		return wire.Unavailablef("%s stays parked: another transaction holds what it needs; try again", id)
	case state == database.ObjectNotInPrerequisiteState:
		return wire.Conflictf("%s cannot be resolved: %v", id, database.Explain(err))
	case state != "" && !serversTrouble:
		return wire.Conflictf(
			"%s stays parked, and nothing of it is written: %v. Mend that and apply it again, or discard it", id, database.Explain(err))
	}
	return wire.Problemf(http.StatusServiceUnavailable, wire.CodeOutcomeUnknown,
		"the database did not confirm %s (%v); roskva conflicts list shows whether it is still parked", id, database.Explain(err))
}
