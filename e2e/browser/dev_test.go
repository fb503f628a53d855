//go:build check

package browser

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
)

func TestCheckDevLinksToAPageThatWorks(t *testing.T) {
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "dev.log"))
	must(t, err)
	defer log.Close()
	dev := exec.Command(rig.Program("roskva"), "dev", "--port", "0", "--nodes", "1")
	dev.Dir, dev.Stdout, dev.Stderr = dir, log, log
	must(t, dev.Start())
	var output []byte
	t.Cleanup(func() {
		must(t, dev.Process.Signal(os.Interrupt))
		if err := dev.Wait(); err != nil || t.Failed() {
			t.Errorf("roskva dev ended with %v:\n%s", err, output)
		}
	})
	link := regexp.MustCompile(`order screen: (http://\S+)\n`)
	await.That(t, "roskva dev has printed its link", func() bool {
		output, err = os.ReadFile(log.Name())
		return err == nil && link.Match(output)
	})

	tab := openTab(t, string(link.FindSubmatch(output)[1])+"?region=west")
	tab.showsStatus("live west")
	tab.showsOrder(1, "new", firstItem)

	const markup = `<img src=x onerror=alert(1)> & <b>tea</b>`
	tab.do(chromedp.SendKeys(`#new input`, markup), chromedp.Click(`#new button`))
	for _, stage := range []string{"new", "cooking", "ready"} {
		tab.showsOrder(5, stage, markup)
		tab.do(chromedp.Click(`[data-number="5"] button`))
	}
	tab.becomes(`document.querySelectorAll("li").length`, "4")

	hint := exec.CommandContext(t.Context(), "sh", "-c", tab.eval(`document.querySelector("footer code").textContent`))
	hint.Dir, hint.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(rig.Program("roskva")))
	if out, err := hint.CombinedOutput(); err != nil {
		t.Fatalf("the command that the page suggests: %v\n%s", err, out)
	}
	tab.showsOrder(1, "ready", "Waffles")
}
