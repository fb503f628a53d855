package admin_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/admin"
	"github.com/roskva/roskva/replication/conflicts"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/tables"
)

func TestAFollowerWhosePrimaryIsGone(t *testing.T) {
	ctx, dsn := t.Context(), pgtest.Database(t, pgtest.Start(t))
	db, err := database.Connect(ctx, dsn)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.Install(ctx, "west", 2); err != nil {
		t.Fatal(err)
	}
	pgtest.Exec(t, dsn, `CREATE TABLE own (id int PRIMARY KEY); CREATE TABLE shared (id int PRIMARY KEY);
		UPDATE roskva.epoch SET epoch = 1; SELECT roskva.adopt_table('shared', '{"shared/{id}"}')`)
	east := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer east.Close()
	a := &admin.Admin{
		DB: db, Peers: peer.NewClient("secret"),
		Config: config.Node{Name: "west-1", Database: dsn, Deployment: config.Deployment{Regions: []config.Region{
			{Name: "east", Number: 1, Nodes: []config.NodeAddress{{Name: "east-1", Peer: east.Listener.Addr().String()}}},
			{Name: "west", Number: 2, Nodes: []config.NodeAddress{{Name: "west-1"}}},
		}}},
		Table: func() (routing.Table, context.Context) {
			return routing.Table{Primary: "east", Regions: []routing.Region{{Name: "east"}, {Name: "west"}}}, ctx
		},
	}
	wantNoPrimary := func(_ any, err error) {
		t.Helper()
		if err == nil || wire.AsProblem(err).Code != wire.CodeNoPrimary || !strings.Contains(err.Error(), "cannot be reached") {
			t.Errorf("got %v, want no_primary", err)
		}
	}
	wantNoPrimary(a.Tables(ctx, tables.Job{Track: wire.Track{Tables: []string{"own"}, Replicate: true}}))
	wantNoPrimary(a.Tables(ctx, tables.Job{Track: wire.Track{Tables: []string{"own", "shared"}}}))
	wantNoPrimary(a.Tables(ctx, tables.Job{Track: wire.Track{All: true}, Untrack: true}))
	wantNoPrimary(a.Resolve(ctx, conflicts.Order{IDs: []string{"1-1"}}))

	done, err := a.Tables(ctx, tables.Job{Track: wire.Track{Tables: []string{"own"}}})
	if err != nil || len(done) != 2 || done[0].Outcome != wire.OutcomeFailed || done[1].Outcome != wire.OutcomeTracked {
		t.Errorf("tracking a table of its own gives %+v, %v", done, err)
	}
	if list, err := a.Conflicts(ctx, conflicts.Page{Limit: 1}); err != nil || !list.Stale {
		t.Errorf("its conflicts are %+v, %v", list, err)
	}
	if found, err := a.Verify(ctx, 0); err != nil || found.Same || found.Regions[0].Problem == "" {
		t.Errorf("verify finds %+v, %v", found, err)
	}
}
