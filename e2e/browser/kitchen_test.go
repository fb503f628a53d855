//go:build check

package browser

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/examples/orders"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
)

// firstItem is what the page itself writes as order 1 on its first visit.
const firstItem = "Cardamom buns, half a dozen"

var (
	oneNode    = devcluster.Options{Regions: []string{"east"}, Nodes: 1}
	oneRegion  = devcluster.Options{Regions: []string{"east"}, Nodes: 3}
	twoRegions = devcluster.Options{Regions: []string{"east", "west"}, Nodes: 1}
)

// kitchen is a cluster, and the example application on it.
type kitchen struct {
	*devcluster.Cluster
	t *testing.T
	// tokenLife is that of the JWTs of the pages that are opened from now on.
	tokenLife time.Duration
}

func newKitchen(t *testing.T, options devcluster.Options) *kitchen {
	t.Helper()
	return &kitchen{Cluster: rig.Cluster(t, options), t: t}
}

// open shows the page, and waits until it is live in east. The page is told of no other region.
func (k *kitchen) open(scripts ...string) *tab {
	k.t.Helper()
	cfg := orders.ForCluster(k.Info())
	cfg.Regions, cfg.TokenLife = cfg.Regions[:1], k.tokenLife
	server := httptest.NewServer(orders.Handler(cfg))
	k.t.Cleanup(server.Close)
	tab := openTab(k.t, strings.Replace(server.URL, "127.0.0.1", pageHost, 1), scripts...)
	tab.showsStatus("live east")
	tab.showsOrder(1, "new", firstItem)
	tab.is(`isSecureContext`, "false")
	return tab
}

func (k *kitchen) client(urls ...string) *client.Client {
	k.t.Helper()
	c, err := client.New(client.Config{URLs: urls, Key: k.Info().APIKey})
	must(k.t, err)
	return c
}

// put changes an order behind the page's back, as soon as some region takes writes.
func (k *kitchen) put(number int, stage, item string) {
	k.t.Helper()
	value, err := json.Marshal(map[string]string{"item": item, "stage": stage})
	must(k.t, err)
	var urls []string
	for _, region := range orders.ForCluster(k.Info()).Regions {
		urls = append(urls, region.URLs...)
	}
	c := k.client(urls...)
	must(k.t, await.Nil(k.t.Context(), func() error {
		_, err := c.Put(k.t.Context(), fmt.Sprint("kitchen/orders/", number), value)
		return err
	}))
}

func (k *kitchen) nodeAt(url string) string {
	k.t.Helper()
	for _, region := range k.Info().Regions {
		for _, node := range region.Nodes {
			if node.URL == url {
				return node.Name
			}
		}
	}
	k.t.Fatalf("no node is at %s", url)
	return ""
}
