// Package client is Roskva's Go library: it reads, writes and watches objects, on whichever node answers.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

// Shapes of the API.
type (
	// Written is the result of a put or a delete.
	Written = wire.Written
	// Published is the result of a publish.
	Published = wire.Published
	// Page is a part of a listing. Next is nil on the last.
	Page = wire.Page
	// ObjectVersion names one version of one object.
	ObjectVersion = wire.ObjectVersion
	// Problem is a server's refusal. Find it in an error with errors.As; its Code is stable.
	Problem = wire.Problem
)

// Errors to test for with errors.Is.
var (
	// ErrNotFound says that the object was never written, or is deleted.
	ErrNotFound = errors.New("not found")
	// ErrPreconditionFailed says that IfMatch or IfAbsent did not hold, and nothing was written.
	ErrPreconditionFailed = errors.New("precondition failed")
)

// DefaultRetryFor spans a failover.
const DefaultRetryFor = 15 * time.Second

// Config says how to reach a deployment.
type Config struct {
	// URLs are nodes or load balancers, of any regions. The key is sent to no other address.
	URLs []string
	// Key is an API key.
	Key string
	// HTTPClient is optional. Its CheckRedirect is not used.
	HTTPClient *http.Client
	// AttemptTimeout is how long one URL has to answer. The default is 10 s.
	AttemptTimeout time.Duration
	// RetryFor is how long a request is tried again, after each URL has had one try. Zero means DefaultRetryFor.
	RetryFor time.Duration
	// OnWatchState is optional. Watch calls it with nil when it is live, and with the reason when signals may be
	// late: it has no connection, or its node is stale.
	OnWatchState func(trouble error)
}

// Client is safe for concurrent use.
type Client struct {
	cfg Config
	// preferred is the index of the URL that answered last. Any goroutine may set it.
	preferred atomic.Int64
}

// New checks cfg and returns a client. It makes no connection.
func New(cfg Config) (*Client, error) {
	if len(cfg.URLs) == 0 {
		return nil, errors.New("there is no URL; give at least one node's")
	}
	if cfg.Key = strings.TrimSpace(cfg.Key); cfg.Key == "" || strings.ContainsFunc(cfg.Key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, errors.New("the key is empty, or is not printable ASCII; give an API key")
	}
	cfg.URLs = slices.Clone(cfg.URLs)
	for i, address := range cfg.URLs {
		u, err := url.Parse(address)
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.ContainsAny(address, "?#") {
			return nil, fmt.Errorf("URLs[%d] must be an http or https URL with no user, query or fragment, such as http://10.0.0.1:7400", i)
		}
		cfg.URLs[i] = canonical(u)
	}
	httpClient := *cmp.Or(cfg.HTTPClient, &http.Client{})
	httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	cfg.HTTPClient = &httpClient
	cfg.AttemptTimeout = cmp.Or(cfg.AttemptTimeout, 10*time.Second)
	cfg.RetryFor = cmp.Or(cfg.RetryFor, DefaultRetryFor)
	return &Client{cfg: cfg}, nil
}

// canonical spells a URL so that equal addresses compare equal: no usual port, query or trailing slash.
func canonical(u *url.URL) string {
	usualPort := ":80"
	if u.Scheme == "https" {
		usualPort = ":443"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort) + strings.TrimRight(u.EscapedPath(), "/")
}

// known returns the index of the configured URL that address is at or under, or -1.
func (c *Client) known(address string) int {
	u, err := url.Parse(address)
	if err != nil {
		return -1
	}
	return slices.IndexFunc(c.cfg.URLs, func(base string) bool {
		return canonical(u) == base || strings.HasPrefix(canonical(u), base+"/v1/")
	})
}
