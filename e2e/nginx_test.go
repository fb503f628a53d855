//go:build check

package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
)

func TestCheckSignalsPassThroughNginx(t *testing.T) {
	// An idle limit of 60 s and the heartbeat of 20 s, both scaled down.
	const idleLimit = 3 * time.Second
	t.Setenv("ROSKVA_HEARTBEAT", "500ms")
	n, _ := serve(t, t.TempDir(), pgtest.Start(t).DSN())
	upstream := strings.TrimPrefix(n.url, "http://")
	behind := func(directives string) node { return node{t, "nginx", rig.Nginx(t, upstream, directives), n.key} }

	// A stock nginx holds a reply back until kilobytes have gathered, which would take these keep-alives minutes.
	resp, err := (&http.Client{Timeout: 30 * time.Second}).Do(behind("").request("GET", "/v1/watch?id=a", ""))
	check(err)
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	if !awaitLine(lines, `"version":0`) || !awaitLine(lines, fmt.Sprint(n.put("a", "first"))) {
		t.Fatalf("events did not come through a stock nginx: %v", lines.Err())
	}

	watchers := watch([]node{behind(fmt.Sprintf("proxy_read_timeout %s; %s", idleLimit, rig.WebSocketDirectives))}, "a")
	for idle := time.Now(); time.Since(idle) < 2*idleLimit; {
		if !lines.Scan() {
			t.Fatalf("the stream has no keep-alives: %v", lines.Err())
		}
	}
	allHear(watchers, "a", n.put("a", "after a long silence"), "after a long silence")
}
