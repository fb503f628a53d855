package nodes

import (
	"errors"
	"slices"
	"testing"
)

func set(t *testing.T, urls ...string) *Set {
	s, err := New(urls)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestKnown(t *testing.T) {
	s := set(t, "https://East.example.com:443/api/")
	for address, want := range map[string]bool{
		"https://east.example.com/api/v1/objects/a?x": true, "https://east.example.com/api": true,
		"http://east.example.com/api": false, "https://east.example.com.test/api": false, "https://east.example.com/apis": false,
		"https://east.example.com:8443/api": false, "https://user@east.example.com/api": false, "": false,
		"https://west.east.example.com/api/v1/read": true, "https://a.b.east.example.com/api": false, "https://west.example.com/api": false,
		"http://west.east.example.com/api": false, "https://west.east.example.com:8443/api": false, "https://.east.example.com/api": false,
	} {
		if got := s.Known(address) != nil; got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
}

func TestLearnReplacesAndKeepsTLS(t *testing.T) {
	s := set(t, "https://a")
	s.Learn([]string{"https://retired"})
	retired := s.Known("https://retired")
	s.Learn([]string{"https://a/", "http://plain", "", "ftp://b", "https://west", "https://WEST:443"})
	if _, learnt := s.URLs(); !slices.Equal(learnt, []string{"https://west"}) {
		t.Errorf("learnt %v", learnt)
	}
	if n, _ := s.Pick(retired); n.URL != "https://a" {
		t.Errorf("picked %s", n.URL)
	}
}

func TestWithEveryCircuitOpenANodeIsStillPicked(t *testing.T) {
	s := set(t, "http://a", "http://b")
	var picked []string
	for range 2*tripAfter + 1 {
		n, report := s.Pick(s.PreferredFor(""))
		report(errors.New("down"))
		picked = append(picked, n.URL[len("http://"):])
	}
	if want := []string{"a", "a", "a", "b", "b", "b", "a"}; !slices.Equal(picked, want) {
		t.Errorf("picked %v", picked)
	}
}
