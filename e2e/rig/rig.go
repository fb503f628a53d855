// Package rig is what the end-to-end suites share: the built programs, a dev cluster, and nginx.
package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/roskva/roskva/internal/clusterfile"
	"github.com/roskva/roskva/internal/devcluster"
)

// binVariable names the folder of the built programs, so that a test binary which runs itself again finds them too.
const binVariable = "E2E_PROGRAMS"

// Main builds roskva and dnsctl, runs the tests, and exits. It is a suite's whole TestMain.
func Main(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	bin, err := os.MkdirTemp("", "roskva-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(bin)
	const cmd = "github.com/roskva/roskva/cmd/"
	if out, err := exec.Command("go", "build", "-o", bin, cmd+"roskva", cmd+"dnsctl").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("build the programs: %w\n%s", err, out)
	}
	if err := os.Setenv(binVariable, bin); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// Program returns the path of "roskva" or "dnsctl".
func Program(name string) string { return filepath.Join(os.Getenv(binVariable), name) }

// Cluster runs a dev cluster until the test ends, in a temporary folder unless options name one. If the test
// fails, the end of each process's log is shown.
func Cluster(t testing.TB, options devcluster.Options) *devcluster.Cluster {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	options.Executable = Program("roskva")
	cluster, err := devcluster.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			ShowLogs(t, options.Dir)
		}
		if err := cluster.Destroy(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

// ClusterFile writes a copy of a cluster's cluster.json, and returns its path.
func ClusterFile(t testing.TB, cluster *devcluster.Cluster) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), clusterfile.Name)
	data, err := json.Marshal(cluster.Info())
	if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// Dnsctl runs a command of dnsctl on a cluster, and fails the test if that fails.
func Dnsctl(t testing.TB, cluster *devcluster.Cluster, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Program("dnsctl"), append(args, "--cluster", ClusterFile(t, cluster))...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("dnsctl %q: %v\n%s", args, err, out)
	}
}

// ShowLogs logs the end of each log in a dev folder.
func ShowLogs(t testing.TB, dir string) {
	const shown = 25
	files, _ := filepath.Glob(filepath.Join(dir, "logs", "*.log"))
	for _, file := range files {
		data, _ := os.ReadFile(file) // A log that cannot be read shows as empty.
		lines := strings.SplitAfter(string(data), "\n")
		t.Logf("%s:\n%s", filepath.Base(file), strings.Join(lines[max(0, len(lines)-shown):], ""))
	}
}
