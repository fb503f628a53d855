package standing

import (
	"maps"
	"slices"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
)

// Elsewhere returns where clients are to go while this region does not serve them, and else "".
func (m *Monitor) Elsewhere() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.cfg.Regions, func(r config.Region) bool { return r.Name == m.status.Primary })
	// In a resync, the data is of no one moment. The node knows of that before the controllers do.
	whole := m.db.Progress.Epoch > 0 || m.status.Primary == m.home
	if i < 0 || m.status.Serves(m.home) && whole {
		return ""
	}
	return m.url(m.cfg.Regions[i])
}

// URLs returns where clients reach each region of the table, or of the config while there is no table.
func (m *Monitor) URLs() map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	urls := map[string]string{m.home: m.url(m.cfg.Home())}
	for _, region := range m.cfg.Regions {
		urls[region.Name] = m.url(region)
	}
	maps.DeleteFunc(urls, func(name, _ string) bool { return m.status.Epoch > 0 && !m.status.Has(name) })
	return urls
}

// url returns the region's own URL, or that of a ready node. Each node of this region prefers another one, which
// spreads the clients. It needs mu.
func (m *Monitor) url(region config.Region) string {
	if region.URL != "" {
		return region.URL
	}
	found := m.status.Row(region.Name).Nodes
	first := slices.IndexFunc(m.cfg.Home().Nodes, func(n config.NodeAddress) bool { return n.Name == m.cfg.Name })
	for i := range region.Nodes {
		node := region.Nodes[(first+i)%len(region.Nodes)]
		if slices.ContainsFunc(found, func(n routing.NodeStatus) bool { return n.Name == node.Name && n.Ready }) {
			return node.URL
		}
	}
	return region.Nodes[first%len(region.Nodes)].URL
}
