//go:build bench

package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/roskva/roskva/client"
)

// TestDurabilityCost prints the table of docs/durability.md.
func TestDurabilityCost(t *testing.T) {
	c, databases := durableCluster(t, map[string]any{}, "east", "west")
	api := must(client.New(client.Config{URLs: []string{c.east[0].url}, Key: c.east[0].key, HTTPClient: plain}))
	for _, writers := range []int{1, 16} {
		for _, level := range []string{client.DurabilityLocal, client.DurabilityRegions} {
			timeCalls(t, level, writers, func(writer int) {
				must(api.Put(t.Context(), fmt.Sprint("cost/", writer), make([]byte, 100), client.Durability(level)))
			})
		}
	}
	timeCalls(t, "roskva.await_regions()", 1, func(int) { awaitRegions(t, databases[0], "regions") })
}

func timeCalls(t *testing.T, what string, callers int, call func(caller int)) {
	const span = 5 * time.Second
	ctx, cancel := context.WithTimeout(t.Context(), span)
	defer cancel()
	var group sync.WaitGroup
	times := make([][]time.Duration, callers)
	for caller := range callers {
		group.Go(func() {
			for ctx.Err() == nil {
				began := time.Now()
				call(caller)
				times[caller] = append(times[caller], time.Since(began))
			}
		})
	}
	group.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(times...)))
	percentile := func(p int) float64 { return all[len(all)*p/100].Seconds() * 1000 }
	t.Logf("| `%s` | %d | %.1f ms | %.1f ms | %.0f |", what, callers, percentile(50), percentile(99), float64(len(all))/span.Seconds())
}
