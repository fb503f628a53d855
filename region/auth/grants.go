package auth

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxExpansions bounds the grants that one template gives a token whose claims are lists.
const maxExpansions = 1000

// grants are the ids that a user may apply one verb to.
type grants struct {
	exact    map[string]bool
	prefixes []string // sorted, and none starts with another
}

func newGrants(own []string, templates []template, claims map[string]any) *grants {
	g := &grants{}
	for _, grant := range own {
		g.add(strings.CutSuffix(grant, "*"))
	}
	for _, t := range templates {
		for _, text := range t.expand(claims) {
			g.add(text, t.prefix)
		}
	}
	slices.Sort(g.prefixes)
	var shortest []string
	for _, prefix := range g.prefixes {
		if len(shortest) == 0 || !strings.HasPrefix(prefix, shortest[len(shortest)-1]) {
			shortest = append(shortest, prefix)
		}
	}
	g.prefixes = shortest
	return g
}

func (g *grants) add(text string, prefix bool) {
	switch {
	case prefix:
		g.prefixes = append(g.prefixes, text)
	case g.exact == nil:
		g.exact = map[string]bool{text: true}
	default:
		g.exact[text] = true
	}
}

func (g *grants) cover(id string) bool { return g.exact[id] || g.coverPrefix(id) }

// coverPrefix says whether every id that starts with prefix is granted.
func (g *grants) coverPrefix(prefix string) bool {
	i, found := slices.BinarySearch(g.prefixes, prefix)
	return found || i > 0 && strings.HasPrefix(prefix, g.prefixes[i-1])
}

// template is a grant of the config's, in which {NAME} stands for a claim.
type template struct {
	head   string
	slots  []slot
	prefix bool
}

// slot is a claim, and the text that follows it.
type slot struct{ claim, tail string }

func parseTemplate(text string) (template, error) {
	var t template
	text, t.prefix = strings.CutSuffix(text, "*")
	parts := strings.Split(text, "{")
	t.head = parts[0]
	for i, part := range parts[1:] {
		claim, tail, closed := strings.Cut(part, "}")
		if !closed || claim == "" {
			return t, errors.New("each { needs a claim's name and a }")
		}
		next, _ := utf8.DecodeRuneInString(tail)
		if last := i == len(parts)-2; tail == "" && (t.prefix || !last) || unicode.IsLetter(next) || unicode.IsDigit(next) {
			return t, errors.New("put a separator such as / after each claim, or user 7 would get what belongs to user 70")
		}
		t.slots = append(t.slots, slot{claim, tail})
	}
	if strings.Count(text, "}") != len(t.slots) || strings.Contains(text, "*") {
		return t, errors.New("a } may only end a claim's name, and a * may only come last")
	}
	return t, nil
}

// expand returns a text for each combination of the claims' values. A value that could reach into another's ids,
// since it is empty or holds a slash or the separator that follows it, gives none.
func (t template) expand(claims map[string]any) []string {
	texts := []string{t.head}
	for _, s := range t.slots {
		separator, _ := utf8.DecodeRuneInString(s.tail)
		var longer []string
		for _, value := range claimValues(claims[s.claim]) {
			if value == "" || strings.ContainsAny(value, "/"+string(separator)) {
				continue
			}
			for _, text := range texts[:min(len(texts), maxExpansions-len(longer))] {
				longer = append(longer, text+value+s.tail)
			}
		}
		texts = longer
	}
	return texts
}

// claimValues reads a claim that is a text, a number, or a list of those.
func claimValues(claim any) []string {
	items, isList := claim.([]any)
	if !isList {
		items = []any{claim}
	}
	var values []string
	for _, item := range items {
		switch value := item.(type) {
		case string:
			values = append(values, value)
		case json.Number:
			values = append(values, value.String())
		}
	}
	return values
}
