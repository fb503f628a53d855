//go:build check

package browser

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/roskva/roskva/internal/await"
)

// beside is an expression that runs body beside the page's own code, with the library and a token at hand.
func beside(body string, args ...any) string {
	return `await (async () => {
		const {Roskva, sessionStore} = await import("./roskva.js");
		const token = await (await fetch("token", {method: "POST"})).text();` + fmt.Sprintf(body, args...) + `})()`
}

func TestCheckAWriteThatMeetsA307ReachesTheServingRegion(t *testing.T) {
	k := newKitchen(t, twoRegions)
	tab := k.open()
	info := k.Info()
	east, west := info.Regions[0].Nodes[0].URL, info.Regions[1].Nodes[0].URL

	// Without its database east is down, but its node still answers.
	must(t, k.Kill("east-db"))
	k.put(1, "ready", "west is primary")
	await.That(t, "east redirects", func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, east+"/v1/objects/a", nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+info.APIKey)
		reply, err := http.DefaultTransport.RoundTrip(request)
		must(t, err)
		defer reply.Body.Close()
		return reply.StatusCode == http.StatusTemporaryRedirect
	})
	tab.showsStatus("live west")

	// A client that knows only east learns of west from the `move` that answers its WebSocket.
	for _, urls := range []string{fmt.Sprintf("[%q, %q]", east, west), fmt.Sprintf("[%q]", east)} {
		tab.eval(`spy.replies = []`)
		// The write is under way before any `move` can have come.
		version := tab.eval(beside(`
			const roskva = new Roskva({urls: %s, token});
			return (await roskva.put("kitchen/note", %q).finally(() => roskva.close())).version;`, urls, urls))
		puts := `spy.replies.filter(reply => reply.startsWith("PUT"))`
		tab.is(puts+`.at(0)`, "PUT "+east+" opaqueredirect 0")
		tab.is(puts+`.at(-1)`, "PUT "+west+" cors 200")
		object, err := k.client(west).Get(t.Context(), "kitchen/note")
		must(t, err)
		if string(object.Value) != urls || fmt.Sprint(object.Version) != version {
			t.Fatalf("west holds %q at version %d, not %q at %s", object.Value, object.Version, urls, version)
		}
	}
}

func TestCheckThePageRenewsItsJWTOnTheOpenConnection(t *testing.T) {
	k := newKitchen(t, oneNode)
	k.tokenLife = 10 * time.Second
	tab := k.open()
	// By the third renewal, the first JWT has expired.
	tab.becomes(`spy.sockets[0].sent.filter(type => type == "auth").length >= 3`, "true")
	k.put(1, "ready", "renewed")
	tab.showsOrder(1, "ready", "renewed")
	tab.is(`spy.sockets.length`, "1")
}

func TestCheckAReloadedTabResumesFromItsSessionStore(t *testing.T) {
	k := newKitchen(t, oneNode)
	tab := k.open()
	start := beside(`
		globalThis.heard = [];
		const roskva = new Roskva({urls: %q, token, store: sessionStore()});
		for (const number of [1, 2]) roskva.watch("kitchen/orders/" + number, ({id}) => heard.push(id));`, tab.node())
	tab.eval(start)
	tab.becomes(`heard.length`, "2")
	// This is what a duplicate of the tab would get.
	tab.is(`sessionStorage.length`, "0")

	tab.do(chromedp.Reload())
	tab.showsOrder(1, "new", firstItem)
	k.put(2, "ready", "between two pages")
	tab.eval(start)
	tab.becomes(`heard`, "kitchen/orders/2")
	tab.is(`spy.sockets.at(-1).sent.includes("register")`, "false")
	tab.is(resends, "0")
}
