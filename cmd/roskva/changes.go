package main

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

// A value takes up to cellLines lines of cellWidth characters, so that three fit side by side.
const (
	cellWidth = 32
	cellLines = 6
)

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }

func shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

func formatPart(part wire.ConflictDetail, heading bool) string {
	var out strings.Builder
	if heading {
		fmt.Fprintf(&out, "%s was %s at %s: %s\n", part.ID, part.Outcome, formatTime(part.SettledAt), printable(part.Reason))
		if part.Outcome == wire.OutcomeParked {
			fmt.Fprintf(&out, "It was made in %s at %s, and has %d write(s).\n", part.Region, formatTime(part.At), part.Writes)
		}
	}
	for _, change := range part.Changes {
		out.WriteString("\n" + formatChange(change))
	}
	return out.String()
}

// formatAdvice ends the text, after the last part that is shown.
func formatAdvice(last wire.ConflictDetail) (text string) {
	if last.Outcome != wire.OutcomeParked {
		return "Its changes are kept only while it is parked.\n"
	}
	if last.Next != nil {
		text = "\nIt has more changes, which --all shows.\n"
	}
	return text + fmt.Sprintf("\nTo put WROTE in the place of CURRENT:  roskva conflicts apply %s\nTo keep CURRENT:                       roskva conflicts discard %[1]s\n", last.ID)
}

// formatChange sets the three sides of a change beside each other. A star marks the columns in which they differ.
func formatChange(c wire.ConflictChange) string {
	var out strings.Builder
	title := c.Action + " " + c.ID
	if c.Table != "" {
		title = fmt.Sprintf("%s %s %s", c.Action, c.Table, shorten(c.Key, 100))
	}
	if c.Changed {
		title += ", which has changed since"
	} else if c.Unreadable != "" {
		title += ", which cannot be read in this region: " + c.Unreadable
	}
	out.WriteString(printable(title) + "\n")

	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tFOUND\tWROTE\tCURRENT")
	sides := [3]*wire.Content{c.Found, c.Wrote, c.Current}
	if c.Table == "" {
		writeLines(table, "  value", objectCells(c.Action, sides))
	}
	for i, column := range c.Columns {
		var (
			cells [3]*wire.Cell
			none  [3]string
		)
		for side, content := range sides {
			switch {
			case content != nil:
				cells[side], none[side] = content.Row[column], "(null)"
			case i == 0 && side == 2 && c.Unreadable != "":
				none[side] = "(unknown)"
			case i == 0:
				none[side] = "(no row)"
			}
		}
		mark := "  "
		if slices.Contains(c.Differing, column) {
			mark = "* "
		}
		writeLines(table, mark+printable(column), wrapCells(cells, none))
	}
	_ = table.Flush() // A strings.Builder does not fail.
	lines := strings.Split(out.String(), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n")
}

func objectCells(action string, sides [3]*wire.Content) [3][]string {
	var cells [3]*wire.Cell
	none := [3]string{"(no object)", "(deleted)", "(no object)"}
	for side, content := range sides {
		if content != nil {
			cells[side], none[side] = content.Value, "(no value)"
		}
	}
	switch action {
	case "check":
		none[1] = "(only tested)"
	case "publish":
		if none[1] = "(only a new version)"; sides[0] != nil {
			none[0] = "(not read)"
		}
	}
	return wrapCells(cells, none)
}

func writeLines(table *tabwriter.Writer, label string, cells [3][]string) {
	for i := range max(len(cells[0]), len(cells[1]), len(cells[2])) {
		line := []string{label, "", "", ""}
		for side, lines := range cells {
			if i < len(lines) {
				line[side+1] = lines[i]
			}
		}
		fmt.Fprintln(table, strings.Join(line, "\t"))
		label = ""
	}
}

// wrapCells returns the lines of each cell, or none for one that is nil. Texts that are too long are shown from just
// before their first difference.
func wrapCells(cells [3]*wire.Cell, none [3]string) (lines [3][]string) {
	const room = cellWidth * cellLines
	var texts [3][]rune
	for side, cell := range cells {
		if cell != nil && cell.Text != nil {
			texts[side] = []rune(printable(*cell.Text))
		}
	}
	start := 0
	if at := firstDifference(texts, room); at > room-cellWidth {
		start = at - cellWidth
	}
	for side, cell := range cells {
		text := texts[side]
		switch {
		case cell == nil:
			lines[side] = []string{none[side]}
		case cell.Text == nil:
			lines[side] = []string{fmt.Sprintf("(binary, %d bytes)", cell.Size)}
		case len(text) == 0:
			lines[side] = []string{"(empty)"}
		case len(text) <= room:
			lines[side] = wrap(text)
		default:
			if start > 0 {
				text = append([]rune("…"), text[start:min(len(text), start+room)]...)
			}
			lines[side] = append(wrap([]rune(shorten(string(text), room))), fmt.Sprintf("(cut from %d bytes; see --json)", cell.Size))
		}
	}
	return lines
}

// firstDifference returns where the texts that are longer than least part, or 0 if they do not.
func firstDifference(texts [3][]rune, least int) int {
	long := slices.DeleteFunc(texts[:], func(text []rune) bool { return len(text) <= least })
	if len(long) == 0 {
		return 0
	}
	for at := 0; ; at++ {
		for _, text := range long {
			if (at == len(text)) != (at == len(long[0])) || at < len(text) && text[at] != long[0][at] {
				return at
			}
		}
		if at == len(long[0]) {
			return 0
		}
	}
}

func wrap(text []rune) (lines []string) {
	for line := range slices.Chunk(text, cellWidth) {
		lines = append(lines, string(line))
	}
	return lines
}
