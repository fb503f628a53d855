package e2e

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/roskva/roskva/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type result struct {
	stdout, stderr string
	status         int
}

// run runs one of the programs in dir, to its end.
func run(t *testing.T, dir, program string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), rig.Program(program), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// succeed is run for a command that must work. It returns what that prints.
func succeed(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	r := run(t, dir, program, args...)
	if r.status != 0 {
		t.Fatalf("%s %q: %+v", program, args, r)
	}
	return r.stdout
}

// background starts roskva in dir, and returns a function that interrupts it and waits for it to exit cleanly.
// Its output goes to dir/roskva.log.
func background(t *testing.T, dir string, args ...string) (stop func()) {
	t.Helper()
	log := must(os.Create(filepath.Join(dir, "roskva.log")))
	cmd := exec.Command(rig.Program("roskva"), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	check(cmd.Start())
	check(log.Close())
	stop = func() {
		if cmd.ProcessState != nil {
			return
		}
		if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil || t.Failed() {
			t.Errorf("roskva %s ended with %v:\n%s", args[0], err, must(os.ReadFile(log.Name())))
		}
	}
	t.Cleanup(stop)
	return stop
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
