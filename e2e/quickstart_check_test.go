//go:build check

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
)

func TestCheckQuickstartOnPostgreSQL18(t *testing.T) {
	bin := os.Getenv("ROSKVA_TEST_POSTGRES_18")
	if bin == "" {
		t.Fatal("set ROSKVA_TEST_POSTGRES_18 to the bin folder of a PostgreSQL 18; `make check` installs one")
	}
	server := pgtest.StartFrom(t, bin)
	if version := count(t, server.DSN(), "SELECT current_setting('server_version_num')::int / 10000"); version != 18 {
		t.Fatalf("%s has PostgreSQL %d", bin, version)
	}
	t.Run("directly", func(t *testing.T) { quickstart(t, pgtest.Owned(t, server)) })
	t.Run("through PgBouncer", func(t *testing.T) { quickstart(t, rig.PgBouncer(t, pgtest.Owned(t, server))) })
}

func TestCheckQuickstartThroughPgBouncer(t *testing.T) {
	server := pgtest.Start(t)
	dsn := rig.PgBouncer(t, pgtest.Owned(t, server))
	quickstart(t, dsn)
	// Whoever gets a server connection next finds nothing of Roskva's in it.
	for range 8 {
		if left := count(t, dsn, `SELECT (SELECT count(*) FROM pg_listening_channels())
			+ (SELECT count(*) FROM pg_prepared_statements) + (SELECT count(*) FROM pg_settings WHERE source = 'session'
			   AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone', 'standard_conforming_strings'))`); left != 0 {
			t.Fatalf("%d things are left in a pooled session", left)
		}
	}

	strict := pgtest.Owned(t, server)
	pgtest.Exec(t, strict, "ALTER ROLE CURRENT_USER SET default_transaction_isolation = serializable")
	if r := run(t, t.TempDir(), "roskva", "serve", "--database", rig.PgBouncer(t, strict), "--listen", "127.0.0.1:0"); r.status != 1 || !strings.Contains(r.stderr, "Connect directly") {
		t.Errorf("with a default that it cannot undo: %+v", r)
	}
}
