package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/roskva/roskva/internal/devcluster"
)

// databaseHosts tell east's database from west's, which share an address in a dev cluster.
var databaseHosts = []string{"127.0.0.11", "127.0.0.12"}

// giveHook restarts the witness with a hook, and with databaseHosts.
func (c *cluster) giveHook(hook any) {
	file := filepath.Join(c.home, devcluster.DefaultDir, "config", "ctl-witness.json")
	var config map[string]any
	check(json.Unmarshal(must(os.ReadFile(file)), &config))
	for i, region := range config["regions"].([]any) {
		region.(map[string]any)["database_host"] = databaseHosts[i]
	}
	config["hook"] = hook
	check(os.WriteFile(file, must(json.Marshal(config)), 0o600))
	check(c.Terminate(c.t.Context(), "ctl-witness"))
	check(c.Start(c.t.Context(), "ctl-witness"))
	c.settle()
}

func TestTheDatabasesNameAndTheHookFollowASoftFailover(t *testing.T) {
	var (
		mu    sync.Mutex
		calls []string
	)
	// It never answers, which must hold nothing up.
	pooler := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		mu.Lock()
		calls = append(calls, string(body))
		mu.Unlock()
		<-r.Context().Done()
	}))
	t.Cleanup(pooler.Close)
	c := startClusterWith(t, devcluster.Options{Nodes: 1})
	c.giveHook(map[string]string{"url": pooler.URL, "timeout": "1h"})

	var want []string
	for i, primary := range []string{"east", "west"} {
		if i > 0 {
			succeed(t, c.home, "dnsctl", "failover", "--to", primary, "--yes")
		}
		want = append(want, fmt.Sprintf(`{"primary":%q,"epoch":%d,"database_host":%q}`, primary, i+1, databaseHosts[i]))
		c.eventually(func() error {
			info := c.Info()
			addresses, err := info.Controllers[2].Resolve(t.Context(), "udp", "db."+info.Zone)
			mu.Lock()
			defer mu.Unlock()
			if err == nil && (!slices.Equal(addresses, databaseHosts[i:i+1]) || !slices.Equal(calls, want)) {
				err = fmt.Errorf("with %s primary, db.ZONE gives %v, and the hook has had %q", primary, addresses, calls)
			}
			return err
		})
	}
}
