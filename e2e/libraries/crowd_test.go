package libraries

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/internal/await"
)

// member is one of a crowd of Go clients in this process.
type member struct {
	mu      sync.Mutex // guards the rest
	version int64
	dials   []time.Time
}

func (m *member) dial(ctx context.Context, network, address string) (net.Conn, error) {
	m.mu.Lock()
	m.dials = append(m.dials, time.Now())
	m.mu.Unlock()
	return new(net.Dialer).DialContext(ctx, network, address)
}

// The pauses themselves are measured on a fake clock, by the tests of package client.
func thousandClients(s *stage) {
	_, followers := s.leader(s.nodes())
	node, crowd := followers[0], make([]*member, 1000)
	for i := range crowd {
		m := &member{version: unknown}
		c := must(client.New(client.Config{
			URLs: []string{node.URL}, Key: s.cluster.Info().APIKey, HTTPClient: &http.Client{Transport: &http.Transport{DialContext: m.dial}},
		}))
		watcher := must(c.NewWatcher(s.Context(), client.WatcherConfig{OnSignal: func(signal client.Signal) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.version = signal.Version
		}}))
		s.Cleanup(func() { s.must(watcher.Close()) })
		watcher.Watch("crowd/a")
		crowd[i] = m
	}
	all := func(what string, holds func(*member) bool) {
		await.That(s, what, func() bool {
			return !slices.ContainsFunc(crowd, func(m *member) bool {
				m.mu.Lock()
				defer m.mu.Unlock()
				return !holds(m)
			})
		})
	}
	all("all have a first signal", func(m *member) bool { m.dials = nil; return m.version == 0 })

	s.must(s.cluster.Kill(node.Name))
	var retries []time.Time
	all("all have tried again", func(m *member) bool { return len(m.dials) > 0 })
	all("the first retries are gathered", func(m *member) bool { retries = append(retries, m.dials[0]); return true })
	slices.SortFunc(retries, time.Time.Compare)
	// The middle 80% of the pauses span 400 ms, and a busy machine only widens that.
	if spread := retries[900].Sub(retries[100]); spread < 200*time.Millisecond {
		s.Errorf("800 first retries came within %v", spread)
	}

	version := s.put("crowd/a")
	s.must(s.cluster.Start(s.Context(), node.Name))
	all("all have heard of the change", func(m *member) bool { return m.version == version })
}
