//go:build check

package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
)

func TestMain(m *testing.M) { rig.Main(m) }

// pageHost is not loopback by name, so a page from it is no secure context, and has no crypto.subtle.
const pageHost = "orders.test"

// tab is the one tab of a Chromium of its own.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openTab shows url, after running spy.js and the named scripts of testdata.
func openTab(t *testing.T, url string, scripts ...string) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium(t)), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+pageHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.*"))
	// The test's own context ends before its clean-ups, which still need the browser.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	tab := &tab{t, ctx}
	tab.do()
	for _, name := range append([]string{"spy.js"}, scripts...) {
		source, err := os.ReadFile(filepath.Join("testdata", name))
		must(t, err)
		_, err = chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: string(source)})
		must(t, err)
	}
	tab.do(chromedp.Navigate(url))
	t.Cleanup(func() {
		if t.Failed() {
			seen, err := tab.try(`JSON.stringify([document.body.innerText, spy.sockets.map(s => [s.url, s.sent, s.received]), spy.replies])`)
			t.Logf("the page, its sockets and its replies: %s (%v)", seen, err)
		}
	})
	return tab
}

func chromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("this test needs chromium on PATH; `make check` installs it, as does `apt install chromium`")
	return ""
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// try returns the value of a JavaScript expression, which may use await, as text.
func (b *tab) try(expression string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String("+expression+"))()", chromedp.EvalAwaitPromise))
}

func (b *tab) eval(expression string) string {
	b.t.Helper()
	value, err := b.try(expression)
	must(b.t, err)
	return value
}

// is fails the test unless expression has the value now.
func (b *tab) is(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Fatalf("%s is %q, not %q", expression, got, want)
	}
}

// becomes waits for expression to have the value. It asks from outside, since the page's timers may be held back.
func (b *tab) becomes(expression, want string) {
	b.t.Helper()
	must(b.t, await.Nil(b.ctx, func() error {
		got, err := b.try(expression)
		if err == nil && got != want {
			err = fmt.Errorf("%s is %q, not %q", expression, got, want)
		}
		return err
	}))
}

// showsStatus waits for the status, such as "live east" or "connecting".
func (b *tab) showsStatus(want string) {
	b.t.Helper()
	b.becomes(`["#state", "#region"].map(s => document.querySelector(s).textContent).join(" ").trim()`, want)
}

// showsOrder waits for an order to be in a stage's column, with item as its text.
func (b *tab) showsOrder(number int, stage, item string) {
	b.t.Helper()
	b.becomes(fmt.Sprintf(`document.querySelector('[data-stage=%s] [data-number="%d"] .item')?.textContent`, stage, number), item)
}

// node returns the URL of the node that the page is connected to.
func (b *tab) node() string {
	b.t.Helper()
	return strings.Replace(b.eval(`new URL(spy.sockets.at(-1).url).origin`), "ws:", "http:", 1)
}

// setOffline does what the "Offline" of Chromium's developer tools does.
func (b *tab) setOffline(offline bool) {
	b.t.Helper()
	var rules network.EmulateNetworkConditionsByRuleParams
	if rules.MatchedNetworkConditions = []*network.Conditions{}; offline {
		rules.MatchedNetworkConditions = []*network.Conditions{{Offline: true, DownloadThroughput: -1, UploadThroughput: -1}}
	}
	_, err := chromedp.Call(b.ctx, network.EmulateNetworkConditionsByRule, rules)
	must(b.t, err)
	_, err = chromedp.Call(b.ctx, network.OverrideNetworkState,
		network.OverrideNetworkStateParams{Offline: offline, DownloadThroughput: -1, UploadThroughput: -1})
	must(b.t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
