//go:build check

package replication_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/postgres"
	"github.com/roskva/roskva/replication/fence"
)

func postgres18(t *testing.T) *postgres.Server {
	bin := os.Getenv("ROSKVA_TEST_POSTGRES_18")
	if bin == "" {
		t.Fatal("set ROSKVA_TEST_POSTGRES_18 to the bin folder of a PostgreSQL 18; `make check` installs one")
	}
	return pgtest.StartFrom(t, bin, "wal_level=logical", "wal_retrieve_retry_interval=100ms")
}

// managed returns the DSN of a role that owns a database, and beside that has only rights which RDS gives its first user.
func managed(t *testing.T, server *postgres.Server, grants ...string) string {
	dsn := pgtest.Owned(t, server)
	role := connect(t, dsn).Config().User
	for _, grant := range grants {
		pgtest.Exec(t, server.DSN(), map[string]string{
			"slots":         "ALTER ROLE " + role + " REPLICATION",
			"subscriptions": "GRANT pg_create_subscription TO " + role,
			"copying":       "GRANT SET ON PARAMETER session_replication_role TO " + role,
			"ending":        "GRANT pg_signal_backend TO " + role,
		}[grant])
	}
	return dsn
}

func TestCheckVersion18WithoutASuperuserAndBesideTheOlderOne(t *testing.T) {
	older, newer := linkable(t), postgres18(t)
	on18 := func() string { return managed(t, newer, "slots", "subscriptions", "copying") }
	for name, dsns := range map[string]func() (string, string){
		"18 and 18":    func() (string, string) { return on18(), managed(t, postgres18(t), "slots", "subscriptions", "copying") },
		"older and 18": func() (string, string) { return pgtest.Database(t, older), on18() },
		"18 and older": func() (string, string) { return on18(), pgtest.Database(t, older) },
	} {
		t.Run(name, func(t *testing.T) {
			first, second := dsns()
			regions := linkedAt(t, first, second)
			carriesAllTypes(t, regions[0], regions[1])

			west, east := regions[1], regions[0]
			east.pause(west)
			west.keyed("key", put("stranded", "x"))
			converge(east.takeOver(west), west)
			wantOutcomes(t, east.settle(false), 1, 0, 0)
			byLink(east, west)
			for _, r := range regions {
				must(r.links.Survey(t.Context()))
				must(r.links.Bound(t.Context(), nil, nil, 0))
				r.wantRows("SELECT peer FROM roskva.slots UNION ALL SELECT peer FROM roskva.subscriptions", "")
			}
		})
	}
}

func TestCheckClosingAnEpochOn18EndsAnotherRolesWrite(t *testing.T) {
	server := postgres18(t)
	for _, granted := range []bool{false, true} {
		grants := []string{"slots", "subscriptions", "copying"}
		if granted {
			grants = append(grants, "ending")
		}
		east := linkedAt(t, managed(t, server, grants...), pgtest.Database(t, postgres18(t)))[0]
		if found := east.diagnosis("links"); strings.Contains(found, "cannot end other roles' transactions") == granted {
			t.Errorf("with the right granted (%t), the doctor finds: %s", granted, found)
		}
		other := connect(t, pgtest.Owned(t, server)).Config()
		other.Database = connect(t, east.dsn).Config().Database
		east.exec("GRANT USAGE ON SCHEMA roskva TO " + other.User)
		conn := must(pgx.ConnectConfig(t.Context(), other))
		must(conn.Exec(t.Context(), "BEGIN; SELECT pg_advisory_xact_lock_shared(roskva.fence_lock())"))
		east.gate(fence.Gate{})
		if err := east.fence.CloseEpoch(t.Context(), 1); (err == nil) != granted {
			t.Errorf("with the right granted (%t), closing gives: %v", granted, err)
		}
		check(conn.Close(t.Context()))
	}
}

func TestCheckVirtualColumnsAndMissingRightsOn18(t *testing.T) {
	server := postgres18(t)
	regions := linkedAt(t, pgtest.Database(t, server), pgtest.Database(t, server))
	east, west := regions[0], regions[1]
	replicate("CREATE TABLE sums (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) VIRTUAL)", east, west)
	east.exec("INSERT INTO sums VALUES (1, 1), (2, 2); UPDATE sums SET n = 3 WHERE id = 1")
	byLink(east, west)
	west.pause(east)
	east.exec("UPDATE sums SET n = 4 WHERE id = 1; DELETE FROM sums WHERE id = 2")
	byLink(west.takeOver(east), east)
	wantOutcomes(t, west.settle(true), 1, 0, 0)
	byLink(west, east)
	east.wantRows("TABLE sums", "(1,4,8)")

	weak := openRegion(t, managed(t, server), 3)
	wantError(t, weak.links.Check(t.Context(), 1), "GRANT SET ON PARAMETER session_replication_role")
	wantError(t, weak.tend(east), "lists the rights that links need")
}
