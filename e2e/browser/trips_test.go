//go:build check

package browser

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/roskva/roskva/e2e/rig"
)

// meter holds the page's requests for the next step, until the test allows that step.
const meter = "meter.js"

func TestCheckATripFinishesThroughASoftAndAHardFailover(t *testing.T) {
	cluster, dir := rig.Cluster(t, twoRegions), t.TempDir()
	program := filepath.Join(dir, "trips")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "../../examples/trips").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	link := startProgram(t, program, dir, `Book a trip: (http://\S+)\n`, "--port=0", "--cluster", rig.ClusterFile(t, cluster))[1]
	rider := openTab(t, link+"?step_ms=10", meter)
	text := func(selector string) string { return fmt.Sprintf(`document.querySelector(%q).innerText`, selector) }
	const step = `document.querySelector("#trip").dataset.step`
	drive := func(steps int, reaches string) {
		t.Helper()
		rider.eval(fmt.Sprint("meter.allow(", steps, ")"))
		rider.becomes(step, reaches)
	}
	book := func() {
		rider.becomes(`document.querySelector("#book").hidden`, "false")
		rider.do(chromedp.Click("#book button"))
		rider.becomes(step, "0")
		drive(20, "20")
	}
	finish := func(log string) {
		t.Helper()
		rider.eval("meter.allow(72 - " + step + ")")
		rider.becomes(text("#stage")+`+" "+`+text("#fare"), "You have arrived €20.30")
		rider.is(text("#log"), log)
		rider.is("meter.failures", "0")
	}

	book()
	rider.is("document.cookie", "")
	rig.Dnsctl(t, cluster, "failover", "--to", "west", "--yes")
	rider.showsStatus("live west")
	finish("Booked in east\nPicked up at Harbour\nDropped off at Airport")

	rig.Dnsctl(t, cluster, "failover", "--to", "east", "--yes")
	rig.Dnsctl(t, cluster, "restore", "west")
	must(t, cluster.WaitReady(t.Context()))
	book()
	rider.do(chromedp.Reload())
	drive(5, "25")
	friend := openTab(t, rider.eval(`document.querySelector("#share").href`))
	friend.becomes(step, "25")
	must(t, cluster.Kill("east"))
	drive(20, "45")
	friend.becomes(step, "45")
	finish("Booked in east\nPicked up at Harbour\nThe session goes on in west\nDropped off at Airport")
	friend.becomes(text("#stage"), "You have arrived")
}

// The page has the session itself here, and a browser hides from it where a redirect leads.
func TestCheckASessionOfAPageOutlivesReloadsAndFailovers(t *testing.T) {
	k := newKitchen(t, twoRegions)
	tab := k.open()
	connect := func() {
		tab.eval(fmt.Sprintf(`window.roskva = new (await import("./roskva.js")).Roskva({
			urls: %q, token: async () => (await fetch("token", {method: "POST"})).text()})`, k.Info().Regions[0].Nodes[0].URL))
	}
	const keep = `trip.onChange((ticket) => sessionStorage.setItem("trip", JSON.stringify(ticket)))`
	const state = `await trip.read() + " in " + trip.region`
	connect()
	tab.eval(`(window.trip = await roskva.startSession("booked"), ` + keep + `, trip.watch("kitchen/trip", (s) => window.heard = s.version))`)
	tab.becomes("window.heard", "0")

	rig.Dnsctl(t, k.Cluster, "failover", "--to", "west", "--yes")
	tab.showsStatus("live west") // That is the page's other client, which has no session.
	tab.eval(`await roskva.put("kitchen/other", "sent away")`)
	tab.becomes("window.heard", tab.eval(`(await trip.objects.publish(["kitchen/trip"])).versions.get("kitchen/trip")`))
	tab.eval(`await trip.save("riding")`)
	tab.is(state+` + ", watched in " + roskva.status.region`, "riding in east, watched in east")

	tab.do(chromedp.Reload())
	connect()
	tab.becomes("roskva.status.state", "live")
	tab.eval(`(window.trip = roskva.importSession(JSON.parse(sessionStorage.getItem("trip"))), ` + keep + `)`)
	tab.is(state, "riding in east")
	must(t, k.Kill("east"))
	tab.is(state, "riding in west")
	tab.is(`(await trip.end(), trip.ended)`, "true")
}
