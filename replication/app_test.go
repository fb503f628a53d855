package replication_test

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/postgres"
	"github.com/roskva/roskva/replication/store"
	"github.com/roskva/roskva/replication/tables"
	"github.com/roskva/roskva/replication/touches"
)

// app is an application's database, which it owns as a role that is no superuser, with Roskva installed.
type app struct {
	*region
	server    *postgres.Server
	conn      *pgx.Conn // stays open, so that it keeps its cached plans
	publisher *touches.Publisher
	heard     map[string]bool // what has been published since the last look
	largest   int             // the most changes in one write
}

func openApp(t *testing.T, server *postgres.Server) *app {
	a := &app{region: openRegion(t, pgtest.Owned(t, server), 1).lead(1), server: server, heard: map[string]bool{}}
	a.conn = connect(t, a.dsn)
	a.reader() // It begins the database's run.
	a.restart()
	return a
}

func connect(t *testing.T, dsn string) *pgx.Conn {
	conn := must(pgx.Connect(t.Context(), dsn))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// restart replaces the publisher, as a change of leader does.
func (a *app) restart() {
	a.publisher = touches.New(touches.Config{DB: a.db, IDBytes: 1024, Log: slog.New(slog.DiscardHandler),
		Write: func(ctx context.Context, request store.Request) ([]int64, error) {
			for _, change := range request.Changes {
				a.heard[change.ID] = true
			}
			a.largest = max(a.largest, len(request.Changes))
			return a.store.Write(ctx, request)
		}})
}

func (a *app) exec(sql string, args ...any) {
	a.t.Helper()
	if _, err := a.conn.Exec(a.t.Context(), sql, args...); err != nil {
		a.t.Fatalf("%s: %v", sql, err)
	}
}

// signals runs sql, and then the leader's duties, which must publish exactly ids.
func (a *app) signals(sql string, ids ...string) {
	a.t.Helper()
	a.exec(sql)
	check(tables.CheckShapes(a.t.Context(), a.db))
	check(a.publisher.Drain(a.t.Context()))
	slices.Sort(ids)
	if heard := slices.Sorted(maps.Keys(a.heard)); !slices.Equal(heard, ids) {
		a.t.Fatalf("%s: published %q, want %q", sql, heard, ids)
	}
	clear(a.heard)
}

// sweeps is signals with a new publisher, which spaces no sweep after an earlier one.
func (a *app) sweeps(sql string, ids ...string) {
	a.t.Helper()
	a.restart()
	a.signals(sql, ids...)
}

func (a *app) problems() (text string) {
	for _, problem := range must(tables.Problems(a.t.Context(), a.db)) {
		text += problem.Detail + " " + problem.Remedy + "\n"
	}
	return text
}

// onApps runs each test in a database of its own, on one server.
func onApps(t *testing.T, tests map[string]func(*testing.T, *app)) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(t, openApp(t, server)) })
	}
}
