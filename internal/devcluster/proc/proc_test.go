package proc

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

func shell(t *testing.T, log, script string) *Process {
	t.Helper()
	p, err := Start(Spec{Name: "script", Path: "sh", Args: []string{"-c", script}, Log: log})
	if err != nil {
		t.Error(err)
		runtime.Goexit()
	}
	t.Cleanup(func() { _ = p.Kill() })
	return p
}

func awaitOutput(t *testing.T, p *Process) {
	t.Helper()
	err := p.Await(t.Context(), func(context.Context) error {
		if data, _ := os.ReadFile(p.log); len(data) == 0 {
			return errors.New("no output")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestStopKillsWhatIgnoresItsSignalAndItsChildren(t *testing.T) {
	p := shell(t, filepath.Join(t.TempDir(), "log"), `trap "" TERM; sleep 300 & echo started; wait`)
	awaitOutput(t, p)
	var child ID
	for _, row := range processTable() {
		if row.parent == p.ID().PID {
			child = row.ID
		}
	}
	if !child.Alive() {
		t.Fatal("found no child")
	}
	if err := p.Stop(syscall.SIGTERM, 10*time.Millisecond); err != nil || p.Running() || child.Alive() {
		t.Errorf("got %v; running: %v, child alive: %v", err, p.Running(), child.Alive())
	}
}

func TestAnExitShowsOnlyThisRunsOutput(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	if err := shell(t, log, "echo earlier").Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	err := shell(t, log, "echo the cause >&2; exit 3").Wait(t.Context())
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "the cause") || strings.Contains(err.Error(), "earlier") {
		t.Errorf("got %v", err)
	}
}

func TestAChildOutlivesTheThreadThatAskedForIt(t *testing.T) {
	log, started := filepath.Join(t.TempDir(), "log"), make(chan *Process, 1)
	go func() {
		defer close(started)
		runtime.LockOSThread() // Never unlocked, so the thread ends with the goroutine.
		started <- shell(t, log, "sleep 0.2")
	}()
	if p := <-started; p != nil {
		if err := p.Wait(t.Context()); err != nil {
			t.Error(err)
		}
	}
}
