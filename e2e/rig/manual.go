package rig

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
)

// Blocks returns the code blocks in one language of a page of the manual, whose path starts at the project's root.
func Blocks(t testing.TB, page, language string) (blocks []string) {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	text, err := os.ReadFile(filepath.Join(filepath.Dir(here), "..", "..", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}
