package replication_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/replication/database"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestInstall(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "default_transaction_isolation=serializable", "synchronous_commit=off")
	var nodes sync.WaitGroup
	for range 3 {
		nodes.Go(func() { openRegion(t, server.DSN(), 1) })
	}
	nodes.Wait()
	r := openRegion(t, server.DSN(), 1)
	if r.count("SELECT count(*) WHERE current_setting('synchronous_commit') = 'on' AND current_setting('transaction_isolation') = 'read committed'") != 1 {
		t.Error("the application's defaults reach Roskva's sessions")
	}
	wantError(t, r.db.Install(t.Context(), "west", 2), "belongs to region region1 (number 1)")
	wantError(t, r.links.Check(t.Context(), 1), "wal_level is replica, and linking regions needs logical: set it (on RDS, rds.logical_replication = 1), and restart")

	must(r.db.Users.Exec(t.Context(), "INSERT INTO roskva.migrations (version_id, is_applied) VALUES (9999, true)"))
	wantError(t, r.db.Install(t.Context(), "region1", 1), "run a newer Roskva")

	must(r.db.Users.Exec(t.Context(), "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0"))
	_, err := database.Connect(t.Context(), server.DSNAt(server.Addr(), "latin"))
	wantError(t, err, "encoding is LATIN1")
	_, err = database.Connect(t.Context(), server.DSNAt(server.Addr(), "missing"))
	wantError(t, err, `database "missing" does not exist`)
}
