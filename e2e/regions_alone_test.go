package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/ports"
)

// The blank region is listed first, where it would start a second history if the order decided.
const grownConfig = `
peer_secret: secret
operator_tokens: [{name: ann, token: token}]
regions:
  - {name: west, number: 2, database: %q, nodes: [{name: west-1, url: "http://%s", peer: %q}]}
  - {name: %s, number: 1, database: %q, nodes: [{name: local-1, url: "http://%s", peer: %q}]}
controllers: [{name: ctl, peer: %q}]
`

func TestAPlainServeGrowsToTwoRegions(t *testing.T) {
	t.Parallel()
	var pool ports.Pool
	t.Cleanup(pool.Release)
	address := func() string { return ports.Address("127.0.0.1", must(pool.Reserve("127.0.0.1"))) }
	localDB, westDB := pgtest.Start(t, "wal_level=logical").DSN(), pgtest.Start(t, "wal_level=logical").DSN()
	localAPI, westAPI, controllerAPI := address(), address(), address()
	home, controllerHome := t.TempDir(), t.TempDir()
	config := func(name string) string {
		path := filepath.Join(home, name+".yaml")
		check(os.WriteFile(path, fmt.Appendf(nil, grownConfig, westDB, westAPI, address(), name, localDB, localAPI, address(), address()), 0o600))
		return path
	}
	grown := config("local")
	dnsctl := func(args ...string) result {
		return run(t, home, "dnsctl", append(args, "--url", "http://"+controllerAPI, "--key", "token")...)
	}

	local, stop := serve(t, home, localDB)
	version := local.put("a", "from before")
	west := node{t: t, name: "west-1", url: "http://" + westAPI, key: local.key}
	background(t, t.TempDir(), "serve", "--config", grown, "--name", "west-1", "--database", westDB, "--listen", westAPI, "--key", local.key)
	background(t, controllerHome, "controller", "--config", grown, "--name", "ctl", "--zone", "roskva.test", "--listen", controllerAPI, "--dns-listen", address())
	await.That(t, "the controller waits for the region that has the data", func() bool {
		return strings.Contains(string(must(os.ReadFile(filepath.Join(controllerHome, "roskva.log")))), "waits for a node of local")
	})

	stop()
	asLocal := []string{"serve", "--name", "local-1", "--database", localDB, "--listen", localAPI, "--key", local.key, "--config"}
	wantRefusal(t, run(t, home, "roskva", append(asLocal, config("east"))...), "keep the name local and the number 1")
	background(t, home, append(asLocal, grown)...)
	west.awaitStatusCode("/v1/objects/a", 307)
	if r := dnsctl("status"); !strings.Contains(r.stdout, "Primary:     local") || !strings.Contains(r.stdout, "`dnsctl region add west` joins it") {
		t.Fatalf("%+v", r)
	}
	wantRefusal(t, run(t, t.TempDir(), "roskva", "serve", "--database", localDB, "--listen", "127.0.0.1:0"), "without `controllers`")

	if r := dnsctl("region", "add", "west", "--deadline", "1m"); r.status != 0 {
		t.Fatalf("%+v", r)
	}
	west.awaitValue("a", version, "from before")
	if written := west.put("b", "through west"); writtenIn(written) != 1 {
		t.Fatalf("version %d is not of the first region", written)
	}
}
