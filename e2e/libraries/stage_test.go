package libraries

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/clusterfile"
	"github.com/roskva/roskva/internal/devcluster"
)

// stage is what a scenario runs on.
type stage struct {
	*testing.T
	lib     library
	cluster *devcluster.Cluster
	other   *client.Client // somebody else, who writes
}

func newStage(t *testing.T, lib library, nodes int, regions ...string) *stage {
	cluster := rig.Cluster(t, devcluster.Options{Regions: regions, Nodes: nodes, Settings: map[string]any{"heartbeat": 2 * time.Second}})
	cfg := client.Config{Key: cluster.Info().APIKey, RetryFor: time.Minute}
	for _, region := range cluster.Info().Regions {
		for _, node := range region.Nodes {
			cfg.URLs = append(cfg.URLs, node.URL)
		}
	}
	return &stage{T: t, lib: lib, cluster: cluster, other: must(client.New(cfg))}
}

func (s *stage) play(sc scenario) bool {
	return s.Run(sc.name, func(t *testing.T) { sc.run(&stage{T: t, lib: s.lib, cluster: s.cluster, other: s.other}) })
}

// together runs scenarios that leave the cluster be. They mostly wait, so t.Parallel's limit would only slow them.
func (s *stage) together(scenarios ...scenario) {
	var all sync.WaitGroup
	for _, sc := range scenarios {
		all.Go(func() { s.play(sc) })
	}
	all.Wait()
}

// inTurn runs each scenario on a whole cluster. One that fails may leave it broken, and so ends the row.
func (s *stage) inTurn(scenarios ...scenario) {
	for _, sc := range scenarios {
		if s.settle(); !s.play(sc) {
			return
		}
	}
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) settle() {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	s.must(s.cluster.WaitReady(ctx))
}

func (s *stage) statusOf(url string) int {
	s.Helper()
	resp, err := http.Get(url)
	s.must(err)
	defer resp.Body.Close()
	return resp.StatusCode
}

// nodes returns the first region's.
func (s *stage) nodes() []clusterfile.Node { return s.cluster.Info().Regions[0].Nodes }

// roles returns the two regions.
func (s *stage) roles() (primary, successor clusterfile.Region) {
	regions := s.cluster.Info().Regions
	if s.statusOf(regions[0].Nodes[0].URL+"/v1/primary") != http.StatusOK {
		return regions[1], regions[0]
	}
	return regions[0], regions[1]
}

// dnsctl runs the command as an operator would.
func (s *stage) dnsctl(args ...string) {
	s.Helper()
	rig.Dnsctl(s, s.cluster, args...)
}

// leader waits until one of nodes leads their Raft group, and returns it and the others.
func (s *stage) leader(nodes []clusterfile.Node) (clusterfile.Node, []clusterfile.Node) {
	s.Helper()
	i := -1
	await.That(s, "there is a Raft leader", func() bool {
		i = slices.IndexFunc(nodes, func(node clusterfile.Node) bool {
			resp, err := http.Get(node.URL + "/readyz")
			if err != nil {
				return false
			}
			defer resp.Body.Close()
			var ready struct{ Leader bool }
			return json.NewDecoder(resp.Body).Decode(&ready) == nil && ready.Leader
		})
		return i >= 0
	})
	return nodes[i], slices.Delete(slices.Clone(nodes), i, i+1)
}

// put writes as somebody else, and returns the version.
func (s *stage) put(id string) int64 {
	s.Helper()
	written, err := s.other.Put(s.Context(), id, []byte("by another"))
	s.must(err)
	return written.Version
}

// puts writes each id in turn.
func (s *stage) puts(ids ...string) map[string]int64 {
	s.Helper()
	versions := map[string]int64{}
	for _, id := range ids {
		versions[id] = s.put(id)
	}
	return versions
}

// jwt mints a token with every verb on one grant.
func (s *stage) jwt(grant string, expires time.Time) string {
	grants := []string{grant}
	claims := jwt.MapClaims{"sub": "7", "exp": expires.Unix(), "watch": grants, "read": grants, "write": grants}
	return must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(s.cluster.Info().JWTSecret)))
}

// start runs the library with the API key.
func (s *stage) start(store string, urls ...string) *driver {
	s.Helper()
	key := s.cluster.Info().APIKey
	return s.startWith(func(int) string { return key }, store, urls...)
}

func (s *stage) startWith(token func(asked int) string, store string, urls ...string) *driver {
	s.Helper()
	d := launch(s.T, s.lib, token)
	d.do(command{Op: "start", URLs: urls, Store: store})
	return d
}
