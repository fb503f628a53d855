package database

import (
	"context"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
)

// Dial opens one connection to another region's database. It must be direct, as a subscription's is.
func Dial(ctx context.Context, dsn string) (*pgx.Conn, error) {
	cfg, err := parse(dsn)
	if err != nil {
		return nil, err
	}
	cfg.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	conn, err := pgx.ConnectConfig(ctx, cfg.ConnConfig)
	if err != nil {
		return nil, err
	}
	// A node that is cut off in the middle of a transaction must not keep its locks and its snapshot there.
	if _, err := conn.Exec(ctx, sessionSettings+`, set_config('idle_in_transaction_session_timeout', '2min', false),
		set_config('statement_timeout', '0', false)`); err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

// Pipe streams the rows of a query in one database into a table of another. The table may have a list of columns.
func Pipe(ctx context.Context, from *pgx.Conn, query string, to *pgx.Conn, table string) error {
	reader, writer := io.Pipe()
	var both errgroup.Group
	both.Go(func() error {
		_, err := from.PgConn().CopyTo(ctx, writer, "COPY ("+query+") TO STDOUT (FORMAT binary)")
		writer.CloseWithError(err)
		return err
	})
	both.Go(func() error {
		_, err := to.PgConn().CopyFrom(ctx, reader, "COPY "+table+" FROM STDIN (FORMAT binary)")
		reader.CloseWithError(err)
		return err
	})
	return both.Wait()
}
