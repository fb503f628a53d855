package e2e

import (
	"bufio"
	"net/http"
	"testing"

	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/wire"
)

func TestADrainingRegionKeepsOnlyTheStreamsOfOpenSessions(t *testing.T) {
	c := startClusterWith(t, devcluster.Options{Nodes: 1})
	east, west := c.east[0], c.west[0]
	// The second session keeps west draining when the first ends.
	trip, _ := west.open(`"trip"`), west.open(`"cart"`)
	others := watch(c.west, "a")
	succeed(t, c.home, "dnsctl", "drain", "west")
	for _, w := range others {
		w.await("it is moved to east", func() bool { return w.moved == east.url })
	}
	west.do("GET", "/v1/watch?id=a&session=forged", "").want(t, http.StatusTemporaryRedirect, "")

	resp, err := plain.Do(west.request("GET", "/v1/watch?id=a", "", wire.HeaderSession, trip.Token))
	check(err)
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	if !awaitLine(lines, `"version":0`) {
		t.Fatalf("the session's stream was not served: status %d", resp.StatusCode)
	}
	if east.put("a", "1"); !awaitLine(lines, "event: changed") {
		t.Fatal("the session's stream did not hear of a write")
	}
	west.on(trip, "DELETE", "").want(t, http.StatusNoContent, "")
	if !awaitLine(lines, east.url) {
		t.Fatal("the stream ended with no move")
	}
}
