package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/roskva/roskva/internal/cli"
	"github.com/roskva/roskva/internal/wire"
)

// scriptedNode answers a put with the value's length as the version, and a get by the id's name.
func scriptedNode(t *testing.T) string {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /v1/objects/{id...}", func(w http.ResponseWriter, r *http.Request) {
		if match := r.Header.Get("If-Match"); match != "" {
			wire.Problemf(412, wire.CodePreconditionFailed, "not at %s", match).Write(w)
			return
		}
		n, _ := io.Copy(io.Discard, r.Body)
		wire.WriteJSON(w, 200, wire.Written{ID: r.PathValue("id"), Version: n, Durability: "local"})
	})
	mux.HandleFunc("GET /v1/objects/{id}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"7"`)
		switch r.PathValue("id") {
		case "json":
			fmt.Fprintf(w, `{"min": %q}`, r.FormValue("min_version"))
		case "bytes":
			w.Header().Set(wire.HeaderStale, "9")
			fmt.Fprint(w, "\xff\x00")
		case "published":
			w.WriteHeader(http.StatusNoContent)
		case "gone":
			wire.Problemf(404, wire.CodeNotFound, "there is no object gone").Write(w)
		}
	})
	mux.HandleFunc("POST /v1/publish", func(w http.ResponseWriter, _ *http.Request) {
		wire.WriteJSON(w, 200, wire.Published{Versions: map[string]int64{"a": 1, "b": 2}})
	})
	mux.HandleFunc("GET /v1/connect", func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		for register := []byte(nil); err == nil && !strings.Contains(string(register), `"register"`); {
			_, register, err = socket.Read(t.Context())
		}
		for _, frame := range []string{
			`{"type":"welcome","heartbeat_ms":60000}`, `{"type":"stale","stale":true}`,
			`{"type":"registered","ids":["a","b"]}`, `{"type":"notify","changed":{"a":1},"unknown":["b"]}`,
		} {
			if err == nil {
				err = socket.Write(t.Context(), websocket.MessageText, []byte(frame))
			}
		}
		for err == nil {
			_, _, err = socket.Read(t.Context())
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// interrupter is an output that interrupts the command once it holds the expected text.
type interrupter struct {
	text      strings.Builder
	expected  string
	interrupt func()
}

func (w *interrupter) Write(p []byte) (int, error) {
	if w.text.Write(p); w.text.Len() >= len(w.expected) {
		w.interrupt()
	}
	return len(p), nil
}

func TestObjectCommands(t *testing.T) {
	t.Setenv("ROSKVA_URL", scriptedNode(t))
	t.Setenv("ROSKVA_KEY", "key")
	for _, c := range []struct {
		args           string
		code           int
		stdout, stderr string
	}{
		{"put a/b xyz", 0, "a/b\t3\n", ""},
		{"put a - --json", 0, `{"id":"a","version":5,"durability":"local"}` + "\n", ""},
		{"put -- a -5", 0, "a\t2\n", ""},
		{"put a x --if-match 0", 1, "", `not at "0"`},
		{"put a x --durability Regions", 0, "a\t1\n", "only local durability"},
		{"put a x --durability all", 2, "", "give local or regions"},
		{"put a", 2, "", "roskva put ID VALUE"},
		{"get json --min-version 6", 0, `{"min": "6"}`, ""},
		{"get json --json", 0, `{"id":"json","version":7,"value":{"min":""}}` + "\n", ""},
		{"get bytes", 0, "\xff\x00", "may be stale: for 9s"},
		{"get bytes --json", 0, `{"id":"bytes","version":7,"base64":"/wA=","stale":true}` + "\n", ""},
		{"get empty --json", 0, `{"id":"empty","version":7,"base64":""}` + "\n", ""},
		{"get published --json", 0, `{"id":"published","version":7}` + "\n", ""},
		{"get published", 0, "", "has no value"},
		{"get gone", 1, "", "there is no object gone"},
		{"publish b a", 0, "a\t1\nb\t2\n", ""},
		{"watch a b", 0, "a\t1\nb\tunknown\n", "signals may be late"},
		{"watch a b --json", 0, `{"id":"a","version":1}` + "\n" + `{"id":"b","unknown":true}` + "\n", ""},
		{"watch", 2, "", "roskva watch ID..."},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		stdout, stderr := &interrupter{expected: c.stdout, interrupt: cancel}, new(strings.Builder)
		root := newRootCommand()
		root.SetIn(strings.NewReader("piped"))
		root.SetOut(stdout)
		root.SetErr(stderr)
		root.SetArgs(strings.Fields(c.args))
		if code := cli.Run(ctx, root); code != c.code || stdout.text.String() != c.stdout || !strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("%s: status %d, stdout %q, stderr %q", c.args, code, &stdout.text, stderr)
		}
		cancel()
	}
}
