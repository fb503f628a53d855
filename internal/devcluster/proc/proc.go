// Package proc runs child processes that write to a log file, can be killed with all their children, and on Linux do
// not outlive their parent.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const pollEvery = 20 * time.Millisecond

// Spec says what to run.
type Spec struct {
	// Name is what errors call the process.
	Name string
	Path string
	Args []string
	Env  []string
	Dir  string
	// Log is the file that its output is appended to.
	Log string
	// User is who it runs as, if not the caller.
	User *syscall.Credential
	// Files become its descriptors 3 and up.
	Files []*os.File
	// Orphaned is the signal that it gets on Linux when the caller dies. The default is SIGKILL.
	Orphaned syscall.Signal
}

// Process is a child that was started. It is safe for concurrent use.
type Process struct {
	name     string
	log      string
	logStart int64 // where this run's output begins
	cmd      *exec.Cmd
	id       ID
	done     chan struct{}
	err      error // written before done is closed
}

// Start runs spec in a process group of its own, so that a terminal's Ctrl-C reaches only the caller.
func Start(spec Spec) (*Process, error) {
	log, err := os.OpenFile(spec.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the log of %s: %w", spec.Name, err)
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return nil, fmt.Errorf("open the log of %s: %w", spec.Name, err)
	}

	cmd := exec.Command(spec.Path, spec.Args...)
	cmd.Env, cmd.Dir, cmd.ExtraFiles = spec.Env, spec.Dir, spec.Files
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: spec.User}
	if spec.Orphaned == 0 {
		spec.Orphaned = syscall.SIGKILL
	}
	signalWhenOrphaned(cmd.SysProcAttr, spec.Orphaned)

	p := &Process{name: spec.Name, log: spec.Log, logStart: info.Size(), cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Name, err)
	}
	return p, nil
}

// run keeps its thread for the child's whole life, since Linux sends the orphan's signal when the thread that forked
// ends, not the process.
func (p *Process) run(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := p.cmd.Start(); err != nil {
		started <- err
		return
	}
	info, _ := inspect(p.cmd.Process.Pid)
	p.id = ID{PID: p.cmd.Process.Pid, Born: info.Born}
	started <- nil
	p.err = p.cmd.Wait()
	close(p.done)
}

// ID identifies the process, also after it has ended.
func (p *Process) ID() ID { return p.id }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running says whether the process has yet to end. A nil Process is not running.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait waits for a process that is meant to finish, and kills it if ctx ends first.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), p.Kill())
	case <-p.done:
	}
	if p.err != nil {
		return p.Exited()
	}
	return nil
}

// Await polls ready until it returns nil. It fails if the process or ctx ends first.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.Exited()
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready (%w): %w; see %s", p.name, err, context.Cause(ctx), p.log)
		case <-time.After(pollEvery):
		}
	}
}

// Exited describes the end of a process that was meant to go on, with the tail of its log. Done must be closed.
func (p *Process) Exited() error {
	return fmt.Errorf("%s exited (%s). The end of %s:\n%s", p.name, p.cmd.ProcessState, p.log, tail(p.log, p.logStart))
}

// Signal sends sig, which fails only if the process has ended.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Stop sends sig, and kills the process if it has not ended within patience.
func (p *Process) Stop(sig syscall.Signal, patience time.Duration) error {
	p.Signal(sig)
	p.Signal(syscall.SIGCONT) // One that was paused can then act on sig.
	select {
	case <-p.done:
		return nil
	case <-time.After(patience):
		return p.Kill()
	}
}

// Kill sends SIGKILL to the process and its descendants, and returns when they are gone.
func (p *Process) Kill() error {
	if err := Kill(p.id); err != nil {
		return fmt.Errorf("kill %s: %w", p.name, err)
	}
	_ = p.cmd.Process.Kill() // It is ours, so it ends even if it could not be identified.
	<-p.done
	return nil
}

// Environ returns the caller's environment less the variables that start with one of the prefixes.
func Environ(without ...string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(without, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}

// tail returns the last lines of the file, indented, leaving out what lies before the offset.
func tail(path string, offset int64) string {
	const maxBytes, maxLines = 4096, 15
	file, err := os.Open(path)
	if err != nil {
		return "  " + err.Error()
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil {
		offset = max(offset, info.Size()-maxBytes)
	}
	buf := make([]byte, maxBytes)
	n, _ := file.ReadAt(buf, offset)
	if n == 0 {
		return "  (it wrote nothing)"
	}
	lines := strings.Split(strings.TrimSpace(string(buf[:n])), "\n")
	return "  " + strings.Join(lines[max(0, len(lines)-maxLines):], "\n  ")
}
