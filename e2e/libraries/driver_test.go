package libraries

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/internal/await"
)

// command and event are the lines that the package's comment describes.
type command struct {
	N          int               `json:"n"`
	Op         string            `json:"op"`
	URLs       []string          `json:"urls,omitzero"`
	Store      string            `json:"store"`
	Token      string            `json:"token,omitzero"`
	Objects    map[string]*int64 `json:"objects,omitzero"`
	IDs        []string          `json:"ids,omitzero"`
	ID         string            `json:"id,omitzero"`
	Value      string            `json:"value"`
	IfMatch    *int64            `json:"if_match,omitzero"`
	MinVersion int64             `json:"min_version,omitzero"`
	Prefix     string            `json:"prefix,omitzero"`
	From       string            `json:"from,omitzero"`
	To         string            `json:"to,omitzero"`
	Amount     int               `json:"amount,omitzero"`
	Durability string            `json:"durability,omitzero"`
	Session    string            `json:"session,omitzero"`
	TTL        int               `json:"ttl,omitzero"`
	Ticket     client.Ticket     `json:"ticket,omitzero"`
}

type event struct {
	Event    string           `json:"event"`
	N        int              `json:"n,omitzero"`
	State    string           `json:"state,omitzero"`
	Region   string           `json:"region,omitzero"`
	ID       string           `json:"id,omitzero"`
	Code     string           `json:"code,omitzero"`
	Version  *int64           `json:"version"`
	Value    string           `json:"value,omitzero"`
	Versions map[string]int64 `json:"versions,omitzero"`
	IDs      []string         `json:"ids,omitzero"`
	Error    *failure         `json:"error,omitzero"`

	Durability string        `json:"durability,omitzero"`
	Ticket     client.Ticket `json:"ticket,omitzero"`
	Members    []event       `json:"members,omitzero"`
}

type failure struct {
	Code   string `json:"code"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// unknown stands for a signal's null.
const unknown = -1

// driver is a running library.
type driver struct {
	t       *testing.T
	process *exec.Cmd
	exited  chan struct{}

	writing sync.Mutex // guards the next two
	in      *json.Encoder
	n       int

	mu      sync.Mutex         // guards the rest
	results map[int]chan event // each holds one
	status  event
	signals map[string][]int64 // since the last heardOnly
	refused map[string]string
	asked   int // for a token
}

// launch starts a driver. token is given the number of the question, from 1.
func launch(t *testing.T, lib library, token func(asked int) string) *driver {
	d := &driver{
		t: t, process: exec.Command(lib[0], lib[1:]...), exited: make(chan struct{}),
		results: map[int]chan event{}, signals: map[string][]int64{}, refused: map[string]string{},
	}
	var stderr bytes.Buffer
	d.process.Stderr, d.in = &stderr, json.NewEncoder(must(d.process.StdinPipe()))
	out := must(d.process.StdoutPipe())
	check(d.process.Start())
	go func() {
		defer close(d.exited)
		d.read(out, token)
		_ = d.process.Wait() // Most drivers end by being killed.
	}()
	t.Cleanup(func() {
		if d.kill(); t.Failed() {
			t.Logf("the driver's last status is %q, and its standard error: %s", d.status.State, &stderr)
		}
	})
	return d
}

func (d *driver) kill() {
	_ = d.process.Process.Kill() // It may have exited.
	<-d.exited
}

func (d *driver) read(out io.Reader, token func(int) string) {
	for events := json.NewDecoder(out); ; {
		var e event
		if events.Decode(&e) != nil {
			return
		}
		d.mu.Lock()
		switch e.Event {
		case "result":
			d.results[e.N] <- e
		case "status":
			d.status = e
		case "signal":
			if e.Version == nil {
				e.Version = new(int64(unknown))
			}
			d.signals[e.ID] = append(d.signals[e.ID], *e.Version)
		case "refused":
			d.refused[e.ID] = e.Code
		case "token":
			d.asked++
			go d.send(command{Op: "token", Token: token(d.asked)})
		}
		d.mu.Unlock()
	}
}

// send returns the command's number.
func (d *driver) send(cmd command) int {
	d.writing.Lock()
	defer d.writing.Unlock()
	d.n++
	cmd.N = d.n
	d.mu.Lock()
	d.results[cmd.N] = make(chan event, 1)
	d.mu.Unlock()
	_ = d.in.Encode(cmd) // A driver that has gone shows as an answer that never comes.
	return cmd.N
}

// await waits until holds, which runs under the lock, comes true.
func (d *driver) await(what string, holds func() bool) {
	d.t.Helper()
	await.That(d.t, what, func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return holds()
	})
}

// result waits for a command's answer, which can be taken once. Any goroutine may call it.
func (d *driver) result(n int) event {
	d.mu.Lock()
	answer := d.results[n]
	d.mu.Unlock()
	select {
	case result := <-answer:
		return result
	case <-time.After(time.Minute):
	case <-d.t.Context().Done():
	}
	return event{Error: &failure{Detail: "the driver gives no answer"}}
}

func (d *driver) success(n int) event {
	d.t.Helper()
	result := d.result(n)
	if result.Error != nil {
		d.t.Fatalf("command %d failed: %+v", n, *result.Error)
	}
	return result
}

func (d *driver) do(cmd command) event {
	d.t.Helper()
	return d.success(d.send(cmd))
}

func (d *driver) fails(cmd command, status int, code string) {
	d.t.Helper()
	if got := d.result(d.send(cmd)).Error; got == nil || got.Status != status || got.Code != code {
		d.t.Fatalf("%s %s gave %+v, want %d %s", cmd.Op, cmd.ID, got, status, code)
	}
}

func (d *driver) close() {
	d.t.Helper()
	d.do(command{Op: "close"})
	d.await("the driver has exited", func() bool {
		select {
		case <-d.exited:
			return true
		default:
			return false
		}
	})
}

// watch watches ids of which the application holds no version.
func (d *driver) watch(ids ...string) {
	d.t.Helper()
	objects := map[string]*int64{}
	for _, id := range ids {
		objects[id] = nil
	}
	d.do(command{Op: "watch", Objects: objects})
}

// follow watches ids, and takes their first signals.
func (d *driver) follow(ids ...string) {
	d.t.Helper()
	d.watch(ids...)
	d.await("every id has a first signal", func() bool {
		return !slices.ContainsFunc(ids, func(id string) bool { return d.signals[id] == nil })
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.signals)
}

// is waits for a state; and for a region, unless that is empty.
func (d *driver) is(state, region string) {
	d.t.Helper()
	d.await("the status is "+state+" "+region, func() bool { return d.status.State == state && (region == "" || d.status.Region == region) })
}

func (d *driver) hears(id string, version int64) {
	d.t.Helper()
	d.await(fmt.Sprintf("the last signal for %s is %d", id, version), func() bool {
		return len(d.signals[id]) > 0 && d.signals[id][len(d.signals[id])-1] == version
	})
}

// heardOnly waits for the signals, and fails if there has been any other since its last call. To show that one is not
// merely late, include a write that was made after it.
func (d *driver) heardOnly(want map[string]int64) {
	d.t.Helper()
	for id, version := range want {
		d.hears(id, version)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !maps.EqualFunc(d.signals, want, func(got []int64, _ int64) bool { return len(got) == 1 }) {
		d.t.Fatalf("the signals were %.2000s, want %v", fmt.Sprint(d.signals), want)
	}
	clear(d.signals)
}
