// Package nodes keeps the addresses that a client may send its credential to, and a circuit breaker for each.
package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	// tripAfter failures in a row open a node's circuit, for openFor. Then one try is let through.
	tripAfter = 3
	openFor   = 5 * time.Second
	// maxLearnt is well above the number of regions that a deployment can have.
	maxLearnt = 64
)

// Node is the address of a node, or of a load balancer.
type Node struct {
	// URL has no trailing slash.
	URL     string
	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
}

// Report tells a node's breaker how a try ended: nil if the node works, and ErrAbandoned if the try shows nothing.
// It must be called once.
type Report func(error)

// ErrAbandoned is for a Report.
var ErrAbandoned = errors.New("the try was abandoned")

func newNode(address string) *Node {
	return &Node{URL: address, breaker: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     openFor,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= tripAfter },
		IsExcluded:  func(err error) bool { return errors.Is(err, ErrAbandoned) },
	})}
}

// Set is safe for concurrent use.
type Set struct {
	given int // how many of all are from the config

	mu  sync.Mutex // guards the rest
	all []*Node    // the given ones, then the learnt ones; replaced, never changed in place
	// preferred has the node that worked last: for the sessions of each region, and under "" for all else. They differ
	// while a region drains.
	preferred map[string]*Node
}

// New returns a set of the given addresses.
func New(urls []string) (*Set, error) {
	if len(urls) == 0 {
		return nil, errors.New("there is no URL; give at least one node's")
	}
	s := &Set{}
	for i, address := range urls {
		base, ok := clean(address)
		if !ok {
			return nil, fmt.Errorf("URLs[%d] must be an http or https URL with no user, query or fragment, such as http://10.0.0.1:7400", i)
		}
		if find(s.all, base) == nil {
			s.all = append(s.all, newNode(base))
		}
	}
	s.given, s.preferred = len(s.all), map[string]*Node{"": s.all[0]}
	return s, nil
}

func clean(address string) (base string, ok bool) {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.ContainsAny(address, "?#") {
		return "", false
	}
	return canonical(u), true
}

// canonical spells a URL so that equal addresses compare equal: no usual port, query or trailing slash.
func canonical(u *url.URL) string {
	usualPort := ":80"
	if u.Scheme == "https" {
		usualPort = ":443"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort) + strings.TrimRight(u.EscapedPath(), "/")
}

func find(nodes []*Node, base string) *Node {
	if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.URL == base }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// Learn replaces the learnt addresses, so that a retired region is forgotten. One that is malformed is left out,
// and so is one without TLS if every given one has it.
func (s *Set) Learn(urls []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Clone(s.all[:s.given])
	plainAllowed := slices.ContainsFunc(all, func(n *Node) bool { return strings.HasPrefix(n.URL, "http:") })
	for _, address := range urls[:min(len(urls), maxLearnt)] {
		base, ok := clean(address)
		if !ok || find(all, base) != nil || (strings.HasPrefix(base, "http:") && !plainAllowed) {
			continue
		}
		node := find(s.all, base)
		if node == nil {
			node = newNode(base)
		}
		all = append(all, node)
	}
	s.all = all
}

// URLs returns the given addresses, and the learnt ones.
func (s *Set) URLs() (given, learnt []string) {
	var urls []string
	for _, n := range s.list() {
		urls = append(urls, n.URL)
	}
	return urls[:s.given:s.given], urls[s.given:]
}

func (s *Set) list() []*Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all
}

// Len returns the number of addresses.
func (s *Set) Len() int { return len(s.list()) }

// Known returns the node that address is, or is a route of; or nil. Regions are named one label below the service, so
// such an address of a given one is known too, and is learnt.
func (s *Set) Known(address string) *Node {
	u, err := url.Parse(address)
	if err != nil || u.User != nil {
		return nil
	}
	for _, n := range s.list() {
		if serves(n, u) {
			return n
		}
	}
	label, parent, _ := strings.Cut(strings.ToLower(u.Host), ".")
	u.Host = parent
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.all[:s.given] {
		if label == "" || !serves(n, u) || len(s.all) >= s.given+2*maxLearnt {
			continue
		}
		base := strings.Replace(n.URL, "://", "://"+label+".", 1)
		if find(s.all, base) == nil {
			s.all = append(slices.Clip(s.all), newNode(base))
		}
		return find(s.all, base)
	}
	return nil
}

func serves(n *Node, u *url.URL) bool {
	at := canonical(u)
	return at == n.URL || strings.HasPrefix(at, n.URL+"/v1/")
}

// PreferFor makes a node the first to be tried for the sessions of a region, or with "" for all else.
func (s *Set) PreferFor(region string, n *Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.preferred) > maxLearnt { // The names come from tickets, which anyone can make up.
		s.preferred = map[string]*Node{"": s.preferred[""]}
	}
	s.preferred[region] = n
}

// PreferredFor returns the node that worked last for the sessions of a region, or else for all else.
func (s *Set) PreferredFor(region string) *Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.preferred[region], s.preferred[""])
}

// After returns the node whose turn follows n's.
func (s *Set) After(n *Node) *Node {
	all := s.list()
	return all[(slices.Index(all, n)+1)%len(all)]
}

// Pick returns the first node, from a given one on, whose circuit lets a try through. If none does, it returns that
// one all the same: there is nowhere better to go, and the caller's backoff spares it.
func (s *Set) Pick(from *Node) (*Node, Report) {
	all := s.list()
	first := max(slices.Index(all, from), 0)
	for i := range all {
		n := all[(first+i)%len(all)]
		if report, err := n.breaker.Allow(); err == nil {
			return n, report
		}
	}
	return all[first], func(error) {}
}
