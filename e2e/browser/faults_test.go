//go:build check

package browser

import (
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/roskva/roskva/internal/await"
)

// resends counts how often the server has asked the page for all its ids.
const resends = `spy.sockets.flatMap(s => s.received).filter(type => type == "resend").length`

func TestCheckThePageEndsCurrentAfterTheNetworkIsOffAndOn(t *testing.T) {
	k := newKitchen(t, oneNode)
	tab := k.open()
	tab.setOffline(true)
	tab.showsStatus("connecting")
	k.put(1, "ready", "while offline")
	failed := tab.eval(`spy.sockets.length`)
	tab.becomes(`spy.sockets.length > `+failed, "true")
	tab.showsOrder(1, "new", firstItem)

	tab.setOffline(false)
	tab.showsOrder(1, "ready", "while offline")
	tab.showsStatus("live east")
}

func TestCheckThePageEndsCurrentAfterItsNodeIsKilled(t *testing.T) {
	k := newKitchen(t, oneRegion)
	tab := k.open()
	first := tab.node()
	must(t, k.Kill(k.nodeAt(first)))
	k.put(1, "ready", "after the node")
	tab.showsOrder(1, "ready", "after the node")
	tab.showsStatus("live east")
	if tab.node() == first {
		t.Fatalf("the page is still on %s", first)
	}
}

func TestCheckThePageEndsCurrentAfterItsRegionIsKilled(t *testing.T) {
	k := newKitchen(t, twoRegions)
	tab := k.open()
	// The page's own first write might be stranded otherwise, and with it the order that is to change.
	west := k.client(k.Info().Regions[1].Nodes[0].URL)
	must(t, await.Nil(t.Context(), func() error {
		_, err := west.Get(t.Context(), "kitchen/orders")
		return err
	}))

	must(t, k.Kill("east"))
	k.put(1, "cooking", "after the region")
	tab.showsOrder(1, "cooking", "after the region")
	tab.showsStatus("live west")

	tab.do(chromedp.Click(`[data-number="1"] button`))
	tab.showsOrder(1, "ready", "after the region")
}

func TestCheckThePageEndsCurrentAfterAllRaftFoldersAreDeleted(t *testing.T) {
	k := newKitchen(t, oneRegion)
	tab := k.open()
	nodes := k.Info().Regions[0].Nodes
	// The change falls between the old Raft state and the new one, so only the page's resend can show it.
	tab.setOffline(true)
	tab.showsStatus("connecting")
	k.put(1, "ready", "between two states")
	for _, node := range nodes {
		must(t, k.Kill(node.Name))
		must(t, os.RemoveAll(node.Dir))
	}
	tab.setOffline(false)
	must(t, k.Start(t.Context(), "east"))

	tab.showsOrder(1, "ready", "between two states")
	tab.showsStatus("live east")
	tab.is(resends+` > 0`, "true")
	k.put(2, "new", "in the new state")
	tab.showsOrder(2, "new", "in the new state")
}

// With the default heartbeat, a minute is three heartbeats. Here the timers wait for five.
func TestCheckAHiddenTabKeepsItsConnection(t *testing.T) {
	options := oneNode
	options.Settings = map[string]any{"heartbeat": "1s"}
	k := newKitchen(t, options)
	tab := k.open("hidden.js")
	tab.becomes(`spy.sockets[0].received.filter(type => type == "pong").length >= 3`, "true")
	tab.is(`wakeUps >= 3`, "true")
	k.put(1, "cooking", "while hidden")
	tab.showsOrder(1, "cooking", "while hidden")
	tab.is(`spy.sockets.length`, "1")

	must(t, k.Kill("east-1"))
	tab.showsStatus("connecting")
	must(t, k.Start(t.Context(), "east-1"))
	k.put(1, "ready", "after a reconnect")
	tab.showsOrder(1, "ready", "after a reconnect")
	tab.showsStatus("live east")
}
