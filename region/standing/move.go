package standing

import (
	"slices"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/region/notifier"
)

// leaving is what is known once the node has been told to stop.
type leaving struct {
	by    time.Time // when its last client is to go; zero while it stays
	heirs []string  // the other nodes of the region that are ready, and stay
}

// Leave says that the node is stopping, when its last client is to go, and which nodes of its region can take over.
// With none it stays ready to its end: else the region would be found down sooner than a quick restart has it.
func (m *Monitor) Leave(by time.Time, heirs []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leaving.by.IsZero() || !slices.Equal(heirs, m.leaving.heirs) {
		m.leaving = leaving{by: by, heirs: heirs}
		m.wake()
	}
}

// Relieved says that the node is stopping, and other nodes of its region do its work.
func (m *Monitor) Relieved() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.leaving.heirs) > 0
}

// Move returns where the node's connections are to go, and how.
func (m *Monitor) Move() notifier.Move {
	m.mu.Lock()
	defer m.mu.Unlock()
	var move notifier.Move
	if url := m.elsewhere(); url != "" {
		move.To = []string{url}
		row, _ := m.status.Region(m.home)
		if !m.whole() || row.State != routing.Draining && row.State != routing.Drained {
			return move
		}
		move.Gradual, move.By, move.Sessions = true, row.Deadline, row.State == routing.Draining
	}
	if m.leaving.by.IsZero() {
		return move
	}
	if move.Gradual = true; move.By.IsZero() || m.leaving.by.Before(move.By) {
		move.By = m.leaving.by
	}
	siblings := m.siblings()
	switch {
	case move.Sessions:
		move.Sessions, move.Siblings = len(siblings) > 0, siblings
	case len(move.To) > 0:
	case len(siblings) > 0:
		move.To = siblings
	default:
		move.To = m.abroad()
	}
	return move
}

// siblings returns where clients reach the heirs. It needs mu.
func (m *Monitor) siblings() []string {
	return urlsOf(m.cfg.Home(), func(node string) bool { return slices.Contains(m.leaving.heirs, node) })
}

// abroad returns where clients reach another region that serves: the primary, if that will do. It needs mu.
func (m *Monitor) abroad() (urls []string) {
	for _, region := range m.cfg.Regions {
		if region.Name == m.home || !m.status.Serves(region.Name) {
			continue
		}
		found := urlsOf(region, func(node string) bool { return m.ready(region.Name, node) })
		if len(found) > 0 && region.Name == m.status.Primary {
			return found
		}
		urls = append(urls, found...)
	}
	return urls
}

// urlsOf returns the URLs of the region's nodes that are fit, or the region's own URL in their place.
func urlsOf(region config.Region, fit func(node string) bool) (urls []string) {
	for _, node := range region.Nodes {
		if fit(node.Name) {
			urls = append(urls, node.URL)
		}
	}
	if len(urls) > 0 && region.URL != "" {
		return []string{region.URL}
	}
	return urls
}
