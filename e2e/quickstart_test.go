package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/ports"
)

// terminal runs a block of the manual in a shell, until stop or the end of the test. Its output goes to dir/name.
func terminal(t *testing.T, dir, name, script string) (output func() string, stop func()) {
	log := must(os.Create(filepath.Join(dir, name)))
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(rig.Program("roskva")), "ROSKVA_LISTEN=127.0.0.1:0")
	check(cmd.Start())
	check(log.Close())
	output = func() string { return string(must(os.ReadFile(log.Name()))) }
	stop = func() {
		if cmd.ProcessState != nil {
			return
		}
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It may have ended by itself.
		_ = cmd.Wait()
		await.That(t, "the terminal's processes are gone", func() bool { return syscall.Kill(-cmd.Process.Pid, 0) != nil || t.Context().Err() != nil })
		if t.Failed() {
			t.Logf("%s:\n%s", name, output())
		}
	}
	t.Cleanup(stop)
	return output, stop
}

func TestQuickstart(t *testing.T) { quickstart(t, pgtest.Owned(t, pgtest.Start(t))) }

// quickstart does what docs/quickstart.md says, in the database at dsn.
func quickstart(t *testing.T, dsn string) {
	const page, exampleDSN = "docs/quickstart.md", "postgres://app:secret@localhost/shop"
	home, sql, shell := t.TempDir(), rig.Blocks(t, page, "sql"), rig.Blocks(t, page, "sh")
	pgtest.Exec(t, dsn, sql[0])
	if before := succeed(t, home, "roskva", "doctor", "--database", dsn); !strings.Contains(before, "not installed") {
		t.Errorf("before the installation, doctor says:\n%s", before)
	}
	_, stop := terminal(t, home, "roskva.log", strings.ReplaceAll(shell[0], exampleDSN, "'"+dsn+"'"))
	n := served(t, home)
	second, _ := terminal(t, home, "second.log", strings.NewReplacer("http://127.0.0.1:7400", n.url, "YOUR_KEY", n.key).Replace(shell[1]))
	shows := func(id, version string) {
		t.Helper()
		await.That(t, "watch has printed "+id+" at "+version, func() bool { return regexp.MustCompile(id + "\t" + version + "\n").MatchString(second()) })
	}
	shows("orders/1", "0")
	shows("customers/7/orders", "0")
	pgtest.Exec(t, dsn, sql[1])
	shows("orders/1", `\d{10,}`)
	shows("customers/7/orders", `\d{10,}`)
	transactions(t, n)
	idempotency(t, n)
	succeed(t, home, "roskva", "doctor", "--url", n.url, "--key", n.key)

	// What changes while it is stopped is signalled when it starts, here with two more nodes.
	kept := n.put("kept", "yes")
	before := count(t, dsn, "SELECT roskva.version('orders/1')")
	stop()
	pgtest.Exec(t, dsn, sql[1])
	var pool ports.Pool
	t.Cleanup(pool.Release)
	addresses := []string{"YOUR_KEY", n.key, exampleDSN, "'" + dsn + "'", "roskva.yaml", filepath.Join(home, "roskva.yaml"), "10.0.0.1:7400", n.url[len("http://"):]}
	for _, example := range []string{"10.0.0.2:7400", "10.0.0.3:7400", "10.0.0.1:7401", "10.0.0.2:7401", "10.0.0.3:7401"} {
		addresses = append(addresses, example, ports.Address("127.0.0.1", must(pool.Reserve("127.0.0.1"))))
	}
	here := strings.NewReplacer(addresses...)
	check(os.WriteFile(filepath.Join(home, "roskva.yaml"), []byte(here.Replace(rig.Blocks(t, page, "yaml")[0])), 0o600))
	var nodes []node
	for i, dir := range []string{home, t.TempDir(), t.TempDir()} {
		name, listen := fmt.Sprint("local-", i+1), fmt.Sprintf("10.0.0.%d:7400", i+1)
		terminal(t, dir, name+".log", here.Replace(strings.NewReplacer("local-1", name, "10.0.0.1:7400", listen).Replace(shell[2])))
		nodes = append(nodes, node{t: t, name: name, url: "http://" + here.Replace(listen), key: n.key})
	}
	for _, n := range nodes {
		await.That(t, n.name+" is ready", func() bool { return n.do("GET", "/readyz", "").status == 200 })
		n.wantValue("kept", kept, "yes")
	}
	await.That(t, "the change is published", func() bool { return count(t, dsn, "SELECT roskva.version('orders/1')") > before })
	shows("orders/1", fmt.Sprint(count(t, dsn, "SELECT roskva.version('orders/1')")))
	allHear(watch(nodes, "kept"), "kept", nodes[2].put("kept", "again"), "again")
}

func TestTheREADMEShowsTheQuickstartsCommands(t *testing.T) {
	readme, page := strings.Join(rig.Blocks(t, "README.md", "sh"), ""), strings.Join(rig.Blocks(t, "docs/quickstart.md", "sh"), "")
	for _, command := range []string{"roskva serve ", "roskva track ", "roskva watch "} {
		if line := regexp.MustCompile(command + ".*").FindString(page); line == "" || !strings.Contains(readme, line) {
			t.Errorf("the README lacks %q", line)
		}
	}
}
