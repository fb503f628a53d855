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

// start runs roskva in dir until the test ends. It waits for pattern in the output, and returns the submatches.
func start(t *testing.T, dir, pattern string, args ...string) []string {
	return startProgram(t, rig.Program("roskva"), dir, pattern, args...)
}

func startProgram(t *testing.T, program, dir, pattern string, args ...string) (printed []string) {
	name := filepath.Base(program)
	log, err := os.Create(filepath.Join(dir, name+".log"))
	must(t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	must(t, cmd.Start())
	var output []byte
	t.Cleanup(func() {
		must(t, cmd.Process.Signal(os.Interrupt))
		if err := cmd.Wait(); err != nil || t.Failed() {
			t.Errorf("%s %s ended with %v:\n%s", name, args[0], err, output)
		}
	})
	await.That(t, name+" has printed "+pattern, func() bool {
		output, err = os.ReadFile(log.Name())
		printed = regexp.MustCompile(pattern).FindStringSubmatch(string(output))
		return printed != nil
	})
	return printed
}

func TestCheckDevLinksToAPageThatWorks(t *testing.T) {
	dir := t.TempDir()
	link := start(t, dir, `order screen: (http://\S+)\n`, "dev", "--port", "0", "--nodes", "1")[1]
	tab := openTab(t, link+"?region=west")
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
