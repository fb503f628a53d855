package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
	"github.com/roskva/roskva/internal/wire"
)

func textCell(text string) *wire.Cell { return &wire.Cell{Text: &text, Size: len(text)} }

// conflictsNode serves three conflicts, one to a page, each with 150 changes. Applying the third fails.
func conflictsNode(t *testing.T) (url string, resolved *[]string) {
	const hostile = "a\x1b[2J\u009b\x7f\r\n"
	resolved = new([]string)
	conflict := func(n int) wire.Conflict {
		return wire.Conflict{ID: fmt.Sprint("1-", n), Outcome: wire.OutcomeParked, Reason: hostile, Summary: hostile, SettledAt: time.Unix(int64(n), 0)}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/conflicts", func(w http.ResponseWriter, r *http.Request) {
		after, _ := strconv.Atoi(r.FormValue("after"))
		page := wire.Conflicts{Conflicts: []wire.Conflict{conflict(after + 1)}}
		if after < 2 {
			page.Next = new(fmt.Sprint(after + 1))
		}
		wire.WriteJSON(w, 200, page)
	})
	mux.HandleFunc("GET /v1/conflicts/1-1", func(w http.ResponseWriter, r *http.Request) {
		after, _ := strconv.Atoi(r.FormValue("after"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		part, end := wire.ConflictDetail{Conflict: conflict(1)}, min(after+limit, after+60, 150)
		for range end - after {
			part.Changes = append(part.Changes, wire.ConflictChange{Action: "put", ID: hostile, Wrote: &wire.Content{Value: textCell(hostile)}})
		}
		if end < 150 {
			part.Next = &end
		}
		wire.WriteJSON(w, 200, part)
	})
	mux.HandleFunc("POST /v1/conflicts/apply", func(w http.ResponseWriter, r *http.Request) {
		var body wire.Resolve
		_ = json.NewDecoder(r.Body).Decode(&body)
		var done wire.Resolved
		for _, id := range body.IDs {
			if id == "1-3" {
				done.Conflicts = append(done.Conflicts, wire.Resolution{ID: id, Outcome: wire.OutcomeFailed, Reason: hostile})
				break
			}
			*resolved, done.Conflicts = append(*resolved, id), append(done.Conflicts, wire.Resolution{ID: id, Outcome: "applied"})
		}
		wire.WriteJSON(w, 200, done)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL, resolved
}

func TestConflictsCommands(t *testing.T) {
	for _, test := range []struct {
		args, typed, repeated string // Standard input is a terminal if something is typed.
		times, status         int
		resolved              string
	}{
		{args: "list", repeated: "parked", times: 3},
		{args: "list --json", repeated: `"id"`, times: 3},
		{args: "show 1-1", repeated: "FOUND", times: 100},
		{args: "show 1-1", repeated: "--all shows", times: 1},
		{args: "show 1-1 --all", repeated: "FOUND", times: 150},
		{args: "show 1-1 --json", repeated: `"action"`, times: 150},
		{args: "apply 1-2 1-1", repeated: "applied", times: 2, resolved: "1-2 1-1"},
		{args: "apply 1-1 1-3 1-2 --json", repeated: `"outcome"`, times: 2, status: 1, resolved: "1-1"},
		{args: "apply --all", typed: "n\n", repeated: "apply 3 parked", times: 1, status: 1},
		{args: "apply --all", typed: "y\n", repeated: "applied", times: 2, status: 1, resolved: "1-1 1-2"},
		{args: "apply --all --yes", typed: "n\n", repeated: "[y/N]", status: 1, resolved: "1-1 1-2"},
		{args: "apply --all 1-1", repeated: "either", times: 1, status: 2},
		{args: "discard", repeated: "either", times: 1, status: 2},
	} {
		url, resolved := conflictsNode(t)
		var stdout, stderr bytes.Buffer
		root := &cobra.Command{Use: "roskva"}
		root.AddCommand(newConflictsCommand(func(any) bool { return test.typed != "" }))
		root.SetArgs(strings.Fields("conflicts " + test.args + " --key k --url " + url))
		root.SetIn(strings.NewReader(test.typed))
		root.SetOut(&stdout)
		root.SetErr(&stderr)
		status := cli.Run(t.Context(), root)
		all := stdout.String() + stderr.String()
		if status != test.status || strings.Count(all, test.repeated) != test.times || strings.Join(*resolved, " ") != test.resolved {
			t.Errorf("%s: status %d, resolved %q, and printed\n%.2000s", test.args, status, *resolved, all)
		}
		if strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("%s prints a control character: %.500q", test.args, all)
		}
		if strings.Contains(test.args, "--json") && !json.Valid(stdout.Bytes()) {
			t.Errorf("%s prints no JSON: %.500s", test.args, &stdout)
		}
	}
}

func TestAChangeIsShownSideBySide(t *testing.T) {
	row := func(status string, note *wire.Cell) *wire.Content {
		return &wire.Content{Row: map[string]*wire.Cell{"id": textCell("42"), "status": textCell(status), "note": note}}
	}
	got := formatChange(wire.ConflictChange{
		Action: "update", Table: "public.orders", Key: "(42)", Columns: []string{"id", "status", "note"}, Differing: []string{"status", "note"},
		Found: row("new", nil), Wrote: row("packed", nil), Current: row("new", textCell("call first")), Changed: true,
	})
	if page, err := os.ReadFile("../../docs/conflicts.md"); err != nil || !strings.Contains(string(page), got) {
		t.Errorf("the example in docs/conflicts.md is not\n%s (%v)", got, err)
	}

	long := func(middle string) *wire.Content {
		return &wire.Content{Value: textCell(strings.Repeat("é", 500) + middle + strings.Repeat("z", 500))}
	}
	got = formatChange(wire.ConflictChange{
		Action: "put", ID: "a", Found: &wire.Content{Value: &wire.Cell{Base64: []byte{0}, Size: 1}}, Wrote: long("east"), Current: long("west"),
	})
	for _, part := range []string{"(binary, 1 bytes)", "east", "west", "(cut from 1504 bytes; see --json)"} {
		if !strings.Contains(got, part) || strings.Count(got, "\n") > cellLines+3 {
			t.Errorf("want %q, briefly, in\n%s", part, got)
		}
	}
}
