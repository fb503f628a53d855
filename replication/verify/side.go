package verify

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/replication/database"
)

const (
	connectTimeout = 5 * time.Second
	// statementTimeout ends the wait for a database that has gone silent. The other one ends an idle snapshot as soon.
	statementTimeout = time.Minute
)

// side is one of the two databases.
type side struct {
	name string
	conn *pgx.Conn

	// The rest is as of its snapshot.
	epoch           int64
	ours, resyncing bool
	holdings        string
	tables          []table
}

type table struct {
	name, sorting       string
	columns, types, key []string
}

func connect(ctx context.Context, name, dsn string) (*side, error) {
	if dsn == "" {
		return nil, fmt.Errorf("this node's config has no DSN for %s", name)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// Unlike database.Dial, this keeps nothing in the session: a node's own DSN may lead through a pooler.
	db, err := database.Connect(ctx, dsn)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer db.Close()
	conn, err := db.Dedicated(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &side{name: name, conn: conn}, nil
}

func (s *side) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	defer cancel()
	_ = s.conn.Close(ctx) // The transaction has only read.
}

// each runs a query, and calls fn, if there is one, with each row in into.
func (s *side) each(ctx context.Context, sql string, args, into []any, fn func()) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	rows, _ := s.conn.Query(ctx, sql, args...)
	_, err := pgx.ForEachRow(rows, into, func() error {
		if fn != nil {
			fn()
		}
		return nil
	})
	return s.explain(err)
}

func (s *side) exec(ctx context.Context, sql string) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	_, err := s.conn.Exec(ctx, sql)
	return s.explain(err)
}

func (s *side) explain(err error) error {
	if err == nil || database.SQLState(err) == database.RaiseException {
		return database.Explain(err)
	}
	return fmt.Errorf("read %s: %w", s.name, database.Explain(err))
}

// freeze takes the snapshot that all later reads see. The tables are locked first, since one that is rewritten after a
// snapshot looks empty to it.
func (s *side) freeze(ctx context.Context) error {
	var lock, needed string
	if err := s.each(ctx, "SELECT roskva.lock_sql()", nil, []any{&lock}, nil); err != nil {
		return err
	}
	err := s.exec(ctx, fmt.Sprintf(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = '250ms';
		SET LOCAL statement_timeout = %d; SET LOCAL idle_in_transaction_session_timeout = %[1]d; %s; SELECT roskva.pin(true)`,
		statementTimeout.Milliseconds(), lock))
	if err != nil {
		return err
	}
	err = s.each(ctx, `SELECT epoch, ours, resync IS NOT NULL OR last_value > 0, roskva.holdings()::text, roskva.lock_sql() FROM roskva.epoch, roskva.gap`,
		nil, []any{&s.epoch, &s.ours, &s.resyncing, &s.holdings, &needed}, nil)
	if err != nil {
		return err
	} else if needed != lock {
		return fmt.Errorf("the tables that %s replicates are changing", s.name)
	}
	var t table
	return s.each(ctx, "SELECT * FROM roskva.compared_tables()", nil, []any{&t.name, &t.columns, &t.types, &t.key, &t.sorting},
		func() { s.tables = append(s.tables, t) })
}

func (s *side) table(name string) *table {
	if i := slices.IndexFunc(s.tables, func(t table) bool { return t.name == name }); i >= 0 {
		return &s.tables[i]
	}
	return nil
}
