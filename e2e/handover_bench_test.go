//go:build bench

package e2e

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/roskva/roskva/client"
)

// As for Patroni's figure, one writer tries every 10 ms, and the pause is the longest time between two of its successes.
func TestBenchHandoverPause(t *testing.T) {
	const patroni = 1300 * time.Millisecond
	c := startCluster(t)
	api := must(client.New(client.Config{URLs: urls(c.all()), Key: c.east[0].key}))
	var longest atomic.Int64
	go func() {
		for last := time.Now(); t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			if _, err := api.Put(t.Context(), "a", []byte("x")); err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
			longest.Store(max(longest.Load(), int64(time.Since(last))))
			last = time.Now()
		}
	}()
	var pauses []time.Duration
	for i := range 20 {
		longest.Store(0)
		succeed(t, c.home, "dnsctl", "failover", "--to", []string{"west", "east"}[i%2], "--wait")
		pauses = append(pauses, time.Duration(longest.Load()).Round(time.Millisecond))
	}
	t.Log(pauses)
	t.Logf("median %s, from %s to %s", percentile(pauses, 50), percentile(pauses, 0), percentile(pauses, 100))
	if percentile(pauses, 100) > patroni/4 {
		t.Errorf("a pause was longer than %s", patroni/4)
	}
}
