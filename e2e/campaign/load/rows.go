package load

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/roskva/roskva/failover/drill/check"
)

// paymentPrefix and a serial number stand for a row of payments, among the objects of a history.
const paymentPrefix = "payment "

// teller makes payments in SQL, within its own half of the accounts. After a failure it tries the next region.
type teller struct {
	*Load
	half    int
	durable bool
	region  int
}

func (t *teller) transfer(ctx context.Context) {
	payment, serial := drawTransfer(t.half*accounts/2, accounts/2), t.serial.Add(1)
	s := check.Statement{Region: t.info.Regions[t.region].Name, Start: time.Now()}
	durable, err := t.pay(ctx, payment, serial, &s)
	s.End, s.Err = time.Now(), errorText(err)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		s.Code = refusal.Code
	}
	t.record(func(h *check.History) {
		if h.Statements = append(h.Statements, s); err == nil {
			// A row has no version, so this has only the region's number.
			h.Writes = append(h.Writes, check.Write{
				Writer: "payments", ID: fmt.Sprint(paymentPrefix, serial), Value: strconv.FormatInt(payment.Amount, 10),
				Start: s.Start, End: s.End, Durable: durable, Version: int64(t.region + 1),
			})
		}
	})
	if err != nil {
		t.region = (t.region + 1) % len(t.databases)
	}
}

// pay fails unless the payment commits, and says whether every successor is known to have it. It sets s.InFollower.
func (t *teller) pay(ctx context.Context, p transfer, serial int64, s *check.Statement) (durable bool, err error) {
	conn, err := t.databases[t.region].Acquire(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Release()
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
		const add = "UPDATE accounts SET balance = balance + $2 WHERE id = $1"
		var batch pgx.Batch
		batch.Queue("SELECT NOT ours FROM roskva.epoch").QueryRow(func(row pgx.Row) error { return row.Scan(&s.InFollower) })
		batch.Queue(add, p.Payer, -p.Amount)
		batch.Queue("SELECT pg_sleep(0.02)") // So that faults, and the other teller, find transactions open.
		batch.Queue(add, p.Payee, p.Amount)
		batch.Queue("INSERT INTO payments (serial, payer, payee, amount) VALUES ($1, $2, $3, $4)", serial, p.Payer, p.Payee, p.Amount)
		return tx.SendBatch(ctx, &batch).Close()
	})
	var level string
	if err == nil && t.durable {
		_ = conn.QueryRow(ctx, "SELECT roskva.await_regions('2 seconds')").Scan(&level) // No error undoes the commit.
	}
	return level == "regions", err
}

// tryFence asks a region's database what every write asks it first.
func (l *Load) tryFence(ctx context.Context, region int) {
	a := check.Admission{Region: l.info.Regions[region].Name, Start: time.Now()}
	err := l.databases[region].QueryRow(ctx, "SELECT coalesce(roskva.open_epoch(), 0)").Scan(&a.Epoch)
	if a.End = time.Now(); err == nil && a.Epoch != 0 {
		l.record(func(h *check.History) { h.Admissions = append(h.Admissions, a) })
	}
}

// auditRows adds up a database's balances, unless it is in a resync: the manual tells the application not to read then.
func (l *Load) auditRows(ctx context.Context, region int) {
	audit := check.Audit{At: time.Now(), Where: l.info.Regions[region].Name + "-db", What: "the sum of the rows' balances"}
	const sum = "SELECT (SELECT sum(balance)::bigint FROM accounts) FROM roskva.epoch WHERE resync IS NULL"
	if l.databases[region].QueryRow(ctx, sum).Scan(&audit.Got) == nil {
		l.record(func(h *check.History) { h.Audits = append(h.Audits, audit) })
	}
}

// Admitting says whether some region has been seen to admit writes in a later epoch than the given one.
func (l *Load) Admitting(after int64) (seen bool) {
	l.record(func(h *check.History) {
		seen = len(h.Admissions) > 0 && h.Admissions[len(h.Admissions)-1].Epoch > after
	})
	return seen
}
