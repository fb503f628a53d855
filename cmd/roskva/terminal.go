package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/mattn/go-isatty"

	"github.com/roskva/roskva/internal/cli"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// printable writes what a terminal would obey or hide as an escape. Unlike cli.OneLine it keeps two texts apart that differ.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// safeJSON encodes one of the wire types, and also escapes the control characters that JSON allows.
func safeJSON(value any) string {
	var plain, out strings.Builder
	_ = cli.PrintJSON(&plain, value) // What came as JSON can be encoded.
	for _, r := range strings.TrimSpace(plain.String()) {
		if unicode.IsControl(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
