package devcluster

import (
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/roskva/roskva/internal/clusterfile"
	"github.com/roskva/roskva/internal/devcluster/proc"
)

func TestAKilledSupervisorLeavesNoProcess(t *testing.T) {
	dir := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	supervisor, err := proc.Start(proc.Spec{Name: "supervisor", Path: self, Args: []string{"supervise", dir}, Log: filepath.Join(t.TempDir(), "log")})
	must(t, err)
	t.Cleanup(func() { must(t, supervisor.Kill()) })
	eventually(t, "cluster.json is written", func() bool {
		if !supervisor.Running() {
			t.Fatal(supervisor.Exited())
		}
		_, err := os.Stat(filepath.Join(dir, clusterfile.Name))
		return err == nil
	})
	before := children(t, dir)
	t.Cleanup(func() { must(t, proc.Kill(before...)) })
	if living(before) != 3 {
		t.Fatalf("%d children run", living(before))
	}

	must(t, syscall.Kill(supervisor.ID().PID, syscall.SIGKILL))
	<-supervisor.Done()
	wantError(t, Control(t.Context(), dir, ActionKill, "solo"), "no roskva dev is running")
	if runtime.GOOS == "linux" {
		eventually(t, "the children have ended", func() bool { return living(before) == 0 })
	}
	start(t, Options{Dir: dir})
	if living(before) != 0 {
		t.Error("the next run has left a child of the last")
	}
}

func TestSweepEndsOnlyOrphans(t *testing.T) {
	f := folder(t.TempDir())
	child, err := proc.Start(proc.Spec{Name: "sleep", Path: "sleep", Args: []string{"300"}, Log: f.path("log")})
	must(t, err)
	t.Cleanup(func() { must(t, child.Kill()) })
	gone := proc.ID{PID: os.Getpid(), Born: "earlier"}

	for _, test := range []struct {
		name  string
		last  run
		lives bool
	}{
		{"a copy of a folder in use", run{Supervisor: proc.Self(), Children: []proc.ID{child.ID()}}, true},
		{"a pid that was given out again", run{Supervisor: gone, Children: []proc.ID{{PID: child.ID().PID, Born: "earlier"}}}, true},
		{"an orphan", run{Supervisor: gone, Children: []proc.ID{child.ID()}}, false},
	} {
		must(t, f.write(runFile, test.last))
		must(t, f.sweep())
		if child.ID().Alive() != test.lives {
			t.Errorf("%s: alive = %v", test.name, !test.lives)
		}
	}
}
