package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/dnsctl/operator"
	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/clusterfile"
	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/tlsconf"
)

// cluster is a dev cluster with default settings, whose folder is home/.roskva.
type cluster struct {
	*devcluster.Cluster
	t          *testing.T
	home       string
	east, west []node
}

func startCluster(t *testing.T, regions ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, home: t.TempDir()}
	c.Cluster = rig.Cluster(t, devcluster.Options{Dir: filepath.Join(c.home, devcluster.DefaultDir), Regions: regions})
	c.east, c.west = nodesOf(t, c.Info(), 0), nodesOf(t, c.Info(), 1)
	return c
}

func nodesOf(t *testing.T, info clusterfile.Cluster, region int) (nodes []node) {
	for _, n := range info.Regions[region].Nodes {
		nodes = append(nodes, node{t: t, name: n.Name, url: n.URL, key: info.APIKey})
	}
	return nodes
}

func (c *cluster) all() []node { return slices.Concat(c.east, c.west) }

func (c *cluster) eventually(check func() error) {
	c.t.Helper()
	if err := await.Nil(c.t.Context(), check); err != nil {
		c.t.Fatal(err)
	}
}

// dev runs `roskva dev ACTION TARGET` as a user would.
func (c *cluster) dev(action, target string) { succeed(c.t, c.home, "roskva", "dev", action, target) }

// settle waits until every region is up and could take over, and returns the status.
func (c *cluster) settle() routing.Status {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	if err := c.WaitReady(ctx); err != nil {
		c.t.Fatal(err)
	}
	return c.awaitStatus("there is a status", func(routing.Status) bool { return true })
}

func (c *cluster) controllers() operator.Controllers {
	controllers := operator.Controllers{Token: c.Info().OperatorToken}
	if ca := c.Info().CA; ca != "" {
		controllers.Transport = &http.Transport{TLSClientConfig: must(tlsconf.Trusting(ca)), DisableKeepAlives: true}
	}
	for _, controller := range c.Info().Controllers {
		controllers.URLs = append(controllers.URLs, controller.URL)
	}
	return controllers
}

func (c *cluster) awaitStatus(what string, holds func(routing.Status) bool) (status routing.Status) {
	c.t.Helper()
	c.eventually(func() (err error) {
		if status, err = c.controllers().Status(c.t.Context()); err != nil || !holds(status) {
			return errors.Join(fmt.Errorf("it is not so that %s: %+v", what, status), err)
		}
		return nil
	})
	return status
}

// awaitFinding is awaitStatus for what each controller learns from its own probes. An order goes by their leader's.
func (c *cluster) awaitFinding(what string, holds func(routing.Status) bool) {
	c.t.Helper()
	for _, url := range c.controllers().URLs {
		one := c.controllers()
		one.URLs = []string{url}
		c.eventually(func() error {
			if status, err := one.Status(c.t.Context()); err != nil || !holds(status) {
				return errors.Join(fmt.Errorf("it is not so at %s that %s: %+v", url, what, status), err)
			}
			return nil
		})
	}
}

// leader returns the Raft leader among nodes, and the others.
func (c *cluster) leader(nodes []node) (leader node, others []node) {
	await.That(c.t, "the region has a leader", func() bool {
		i := slices.IndexFunc(nodes, func(n node) bool { return strings.Contains(n.do("GET", "/readyz", "").body, `"leader":true`) })
		if i >= 0 {
			leader, others = nodes[i], slices.Delete(slices.Clone(nodes), i, i+1)
		}
		return i >= 0
	})
	return leader, others
}

// awaitDNS waits until every running controller gives only nodes of one region for a name.
func (c *cluster) awaitDNS(prefix string, region int) {
	c.t.Helper()
	info := c.Info()
	for _, controller := range info.Controllers {
		for _, network := range []string{"udp", "tcp"} {
			c.eventually(func() error {
				if controller.PID == 0 {
					return nil
				}
				addresses, err := controller.Resolve(c.t.Context(), network, prefix+info.Zone)
				if err == nil && !info.Regions[region].Has(addresses) {
					err = fmt.Errorf("%s gives %v for %s, not the nodes of %s", controller.Name, addresses, prefix+info.Zone, info.Regions[region].Name)
				}
				return err
			})
		}
	}
}

func wantPrimary(t *testing.T, status routing.Status, primary string, epoch int64) {
	t.Helper()
	if status.Primary != primary || status.Epoch != epoch {
		t.Fatalf("the primary is %s in epoch %d, want %s in %d", status.Primary, status.Epoch, primary, epoch)
	}
}
