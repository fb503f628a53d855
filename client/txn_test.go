package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/roskva/roskva/internal/wire"
)

// exchanges answers requests in turn, and keeps their bodies.
func exchanges(w *world, steps ...http.HandlerFunc) (*Client, chan string) {
	bodies, answer := make(chan string, 1000), script(steps...)
	w.serve("a", func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		answer(rw, r)
	})
	return w.client(Config{}, "a"), bodies
}

func says(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

func TestReadTellsTheKindsOfValueApart(t *testing.T) {
	inWorld(t, func(w *world) {
		c, _ := exchanges(w, says(`{"objects": {"json": {"version": 1, "value": [1]}, "null": {"version": 2, "value": null},
			"bytes": {"version": 3, "base64": "/w=="}, "empty": {"version": 4, "base64": ""}, "published": {"version": 5}, "absent": {"version": 0}}}`))
		ids := []string{"absent", "json", "null", "bytes", "empty", "published"}
		objects, err := c.Read(w.Context(), ids...)
		for i, want := range []string{`false ""`, `true "[1]"`, `true "null"`, `true "\xff"`, `true ""`, `false ""`} {
			if o := objects[ids[i]]; err != nil || o.ID != ids[i] || o.Version != int64(i) || fmt.Sprintf("%v %q", o.HasValue, o.Value) != want {
				w.Errorf("%s: got %+v, %v", ids[i], o, err)
			}
		}
	})
}

func TestTxnRunsAgainAfterAConflictWithItsReadsAsConditions(t *testing.T) {
	inWorld(t, func(w *world) {
		c, bodies := exchanges(w, says(`{"objects": {"a": {"version": 1, "value": 1}}}`), problem(409, wire.CodeConflict),
			says(`{"objects": {"a": {"version": 2, "value": 2}}}`), says(`{"versions": {"a": 3}}`))
		committed, err := c.Txn(w.Context(), func(tx *Tx) error {
			objects, err := tx.Read(w.Context(), "a", "b")
			tx.Put("a", "<"+string(objects["a"].Value))
			tx.Put("c", 1)
			tx.Delete("c")
			if again, _ := tx.Read(w.Context(), "a"); string(again["a"].Value) != `"<`+string(objects["a"].Value)+`"` {
				w.Errorf("the transaction reads %s after its own put", again["a"].Value)
			}
			return err
		})
		want := []string{
			`{"ids":["a","b"]}`, `{"if":{"a":1,"b":0},"put":{"a":"<1"},"delete":["c"]}`,
			`{"ids":["a","b"]}`, `{"if":{"a":2,"b":0},"put":{"a":"<2"},"delete":["c"]}`,
		}
		if got := drain(bodies); err != nil || committed.Versions["a"] != 3 || !slices.Equal(got, want) {
			w.Errorf("sent %q; got %+v, %v", got, committed, err)
		}
	})
}

func TestTxnEnds(t *testing.T) {
	inWorld(t, func(w *world) {
		c, bodies := exchanges(w, problem(409, wire.CodeConflict))
		mine := errors.New("too poor")
		if _, err := c.Txn(w.Context(), func(tx *Tx) error { tx.Put("a", 1); return mine }); !errors.Is(err, mine) || len(bodies) > 0 {
			w.Errorf("with the function's error: %v", err)
		}
		if _, err := c.Txn(w.Context(), func(tx *Tx) error { tx.Put("a", make(chan int)); return nil }); err == nil || len(bodies) > 0 {
			w.Errorf("with a value that is no JSON: %v", err)
		}
		if _, err := c.Txn(w.Context(), func(tx *Tx) error { tx.Put("a", 1); return nil }); !errors.Is(err, ErrConflict) || len(bodies) < 10 {
			w.Errorf("after %d conflicts: %v", len(bodies), err)
		}
	})
}

func TestATxnWithNoWritesSeesOneSnapshot(t *testing.T) {
	inWorld(t, func(w *world) {
		c, _ := exchanges(w, says(`{"objects": {"a": {"version": 1}}}`), says(`{"objects": {"a": {"version": 2}, "b": {"version": 2}}}`))
		var a, b map[string]Object
		_, err := c.Txn(w.Context(), func(tx *Tx) (err error) {
			if a, err = tx.Read(w.Context(), "a"); err == nil {
				b, err = tx.Read(w.Context(), "b")
			}
			return err
		})
		if err != nil || a["a"].Version != 2 || b["b"].Version != 2 {
			w.Errorf("got %v and %v, %v", a, b, err)
		}
	})
}
