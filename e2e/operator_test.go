package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/wire"
)

func TestReplicateVerifyAndResolveConflicts(t *testing.T) {
	t.Parallel()
	c := &cluster{t: t, home: t.TempDir()}
	c.Cluster = rig.Cluster(t, devcluster.Options{Dir: filepath.Join(c.home, devcluster.DefaultDir), Nodes: 1})
	eastNode, westNode := nodesOf(t, c.Info(), 0)[0], nodesOf(t, c.Info(), 1)[0]
	east, west := c.Info().Regions[0].Database.DSN, c.Info().Regions[1].Database.DSN
	roskva := func(line string) result { return run(t, c.home, "roskva", strings.Fields(line)...) }
	says := func(line, text string) {
		t.Helper()
		wantFailure(t, roskva(line), 0, text)
	}

	const tables = "CREATE TABLE shops (id int PRIMARY KEY); CREATE TABLE orders (id int PRIMARY KEY, shop int REFERENCES shops, status text)"
	pgtest.Exec(t, east, tables)
	wantFailure(t, roskva("track --replicate orders"), 1, "Run: roskva track --replicate orders shops")
	wantFailure(t, roskva("track --replicate orders shops"), 1, "region west refuses: it lacks the table public.orders")
	pgtest.Exec(t, west, tables)
	wantFailure(t, roskva("track --replicate --all --database "+west), 1, "it is not the primary")
	says("track --replicate --all --region west", "tracking and replicating orders in east as orders/{id}")
	westNode.do("POST", "/v1/track", `{"tables": ["shops"], "replicate": true}`).want(t, 200, `"replicated":true`)
	pgtest.Exec(t, east, "INSERT INTO shops VALUES (1); INSERT INTO orders VALUES (1, 1, 'new')")
	says("verify", "west holds the same data as east")
	says("conflicts list --json", "[]\n")

	// East goes on writing until its lease ends.
	c.settle()
	check(c.Cut("east"))
	pgtest.Exec(t, east, `BEGIN; UPDATE orders SET status = E'packed\x1b[2J'; COMMIT; INSERT INTO orders VALUES (2, 1)`)
	await.That(t, "west admits writes", func() bool { return westNode.do("GET", "/v1/primary", "").status == 200 })
	pgtest.Exec(t, west, "UPDATE orders SET status = 'cancelled'")
	says("track shops --region west", "pending shops in east: the region could not be checked")
	c.dev("heal", "east")

	var parked []wire.Conflict
	await.That(t, "both are parked", func() bool {
		return json.Unmarshal([]byte(roskva("conflicts list --json --region east").stdout), &parked) == nil && len(parked) == 2
	})
	first, second := parked[0].ID, parked[1].ID
	says("conflicts list", "update public.orders (1)")
	says("conflicts show "+first, `* status  new    packed\x1b[2J  cancelled`)
	says("doctor", "2 stranded transaction(s) are parked")
	eastNode.do("GET", "/v1/conflicts?limit=1", "").want(t, 200, `"region":"east"`)
	eastNode.do("GET", "/v1/conflicts/"+second, "").want(t, 200, `"status":null`)
	eastNode.do("GET", "/v1/conflicts/1-2", "").want(t, 404, "no conflict")
	token := strings.TrimSpace(succeed(t, c.home, "roskva", "token", "--sub", "7", "--write", "*"))
	eastNode.do("POST", "/v1/conflicts/apply", `{"ids": ["`+first+`"]}`, "Authorization", "Bearer "+token).want(t, 403, "API key")
	eastNode.do("POST", "/v1/conflicts/discard", `{"ids": ["`+second+`"]}`).want(t, 200, "by an API key")
	eastNode.do("POST", "/v1/conflicts/apply", `{"ids": ["`+second+`"]}`).want(t, 409, "it was discarded")
	says("conflicts apply --all --region east --key "+c.Info().OperatorToken, "applied "+first)
	if all := roskva("conflicts list --all").stdout; strings.Count(all, " by ") != 2 || strings.Count(all, "by an API key") != 1 {
		t.Errorf("the outcomes do not say who decided:\n%s", all)
	}
	says("verify --wait 1m", "east holds the same data as west")
	if count(t, east, "SELECT count(*) FROM orders WHERE status LIKE 'packed%'") != 1 {
		t.Error("east lacks what was applied")
	}

	pgtest.Exec(t, east, "SET session_replication_role = replica; DELETE FROM orders")
	wantFailure(t, roskva("verify"), 1, "public.orders\n    1 missing: (1)\n")
	westNode.do("GET", "/v1/verify", "").want(t, 200, `"missing":{"count":1,"first":["(1)"]}`)
}
