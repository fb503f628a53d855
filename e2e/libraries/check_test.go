//go:build check

package libraries

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
)

const typeScriptFolder = "../../client/js"

// typeScriptLibrary builds the library, so that no test runs an old build.
func typeScriptLibrary(t *testing.T) library {
	steps := [][]string{{"run", "build"}}
	if _, err := os.Stat(typeScriptFolder + "/node_modules"); err != nil {
		steps = [][]string{{"ci"}, steps[0]}
	}
	for _, args := range steps {
		npm := exec.CommandContext(t.Context(), "npm", args...)
		npm.Dir = typeScriptFolder
		if out, err := npm.CombinedOutput(); err != nil {
			t.Fatalf("npm %s in client/js, which needs Node on PATH: %v\n%s", strings.Join(args, " "), err, out)
		}
	}
	return library{"node", typeScriptFolder + "/test/driver.mjs"}
}

func TestCheckTypeScriptLibrary(t *testing.T) { suite(t, typeScriptLibrary(t)) }

func TestCheckTenRoundTripsUnderLoad(t *testing.T) {
	roundTrips(t, traffic{trips: 10, nodes: 3, sessions: 100, watchers: 1000, ids: 100}, goLibrary(), typeScriptLibrary(t))
}

func TestCheckNginxAnswers502ForAWhile(t *testing.T) {
	libraries := map[string]library{"Go": goLibrary(), "TypeScript": typeScriptLibrary(t)}
	shared := newStage(t, nil, 1, "east")
	var all sync.WaitGroup
	defer all.Wait()
	for name, lib := range libraries {
		s := *shared
		s.lib = lib
		all.Go(func() { s.play(scenario{name, badGateway}) })
	}
}

func badGateway(s *stage) {
	const outage = 10 * time.Second
	node, watched, written := s.nodes()[0].URL, s.Name()+"/watched", s.Name()+"/written"
	p := s.tap(node)
	nginx := rig.Nginx(s, strings.TrimPrefix(p.url, "http://"), rig.WebSocketDirectives)
	d := s.start("", nginx)
	d.follow(watched)
	d.heardOnly(s.puts(watched))

	p.route("")
	d.is("connecting", "")
	changed, began := s.puts(watched), time.Now()
	lasts := func(d time.Duration) {
		await.That(s, "the outage has lasted", func() bool {
			if status := s.statusOf(nginx + "/healthz"); status != http.StatusBadGateway {
				s.Fatalf("nginx answers %d", status)
			}
			return time.Since(began) > d
		})
	}
	lasts(outage - 2*time.Second)
	put := d.send(command{Op: "put", ID: written, Value: "begun in the outage"})
	lasts(outage)

	p.route(node)
	d.success(put)
	d.heardOnly(changed)
	d.is("live", "east")
	p.wantNoResend()
}
