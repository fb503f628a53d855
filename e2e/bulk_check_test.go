//go:build check

package e2e

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
)

func TestCheckAMillionRowsByCopyWithTheLeaderKilledMidway(t *testing.T) {
	const rows, step = 1_000_000, 100_000
	c := &cluster{t: t, Cluster: rig.Cluster(t, devcluster.Options{Regions: []string{"east"}})}
	dsn := c.Info().Regions[0].Database.DSN
	pgtest.Exec(t, dsn, "CREATE TABLE orders (id int PRIMARY KEY, n int); SELECT roskva.track('orders')")
	leader, others := c.leader(nodesOf(t, c.Info(), 0))
	var ids []string
	for row := 2500; row <= rows; row += 2500 {
		ids = append(ids, fmt.Sprint("orders/", row))
	}
	watchers := watch(others, ids...)
	reach := func(row int) {
		for _, w := range watchers {
			w.await(fmt.Sprint("it has heard of row ", row), func() bool { return w.versions[fmt.Sprint("orders/", row)] > 0 })
		}
	}

	conn := must(pgx.Connect(t.Context(), dsn))
	must(conn.CopyFrom(t.Context(), pgx.Identifier{"orders"}, []string{"id"}, pgx.CopyFromSlice(rows, func(i int) ([]any, error) { return []any{i + 1}, nil })))
	check(conn.Close(t.Context()))
	reach(step)
	check(c.Kill(leader.name))
	if count(t, dsn, "SELECT count(*) FROM (SELECT FROM roskva.touches LIMIT 1) t") == 0 {
		t.Fatal("the leader was done before it was killed")
	}
	for row := 2500; row <= rows; row += 2500 {
		reach(row)
	}
	await.That(t, "no touch waits", func() bool { return count(t, dsn, "SELECT count(*) FROM roskva.touches") == 0 })
	if stored := count(t, dsn, "SELECT count(*) FROM roskva.objects"); stored != rows {
		t.Errorf("%d rows have a version", stored)
	}
}
