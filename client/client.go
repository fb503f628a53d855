// Package client is Roskva's Go library: it reads, writes and watches objects, on whichever node answers.
//
// A [Client] makes requests, and tries them again through restarts and failovers. A [Watcher] holds one connection,
// and calls the application whenever an object differs from the version that the application holds. A [Session] is one
// user's work in flight, which outlives its region. [Client.Observe] keeps derived data up to date.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/client/internal/budget"
	"github.com/roskva/roskva/client/internal/credential"
	"github.com/roskva/roskva/client/internal/nodes"
	"github.com/roskva/roskva/internal/wire"
)

// Shapes of the API.
type (
	// Written is the result of a put or a delete.
	Written = wire.Written
	// Published is the result of a publish.
	Published = wire.Published
	// ObjectVersion names one version of one object.
	ObjectVersion = wire.ObjectVersion
	// Problem is a server's refusal. Find it in an error with errors.As; its Code is stable.
	Problem = wire.Problem
)

// Errors to test for with errors.Is.
var (
	// ErrNotFound says that the object was never written, or is deleted; or that there is no such observer.
	ErrNotFound = errors.New("not found")
	// ErrPreconditionFailed says that IfMatch or IfAbsent did not hold, and nothing was written.
	ErrPreconditionFailed = errors.New("precondition failed")
	// ErrConflict says that a condition of a transaction did not hold, and nothing was written.
	ErrConflict = errors.New("conflict")
	// ErrOutcomeUnknown says that a write may have been made. After any other error it was not.
	ErrOutcomeUnknown = errors.New("the write may have been made")
)

// DefaultRetryFor spans a failover.
const DefaultRetryFor = 15 * time.Second

// Config says how to reach a deployment. It needs URLs, and either Key or Token.
type Config struct {
	// URLs are nodes or load balancers, of any regions. The credential is sent only to these, to names one label
	// below theirs, and to the regions that they name to a Watcher.
	URLs []string
	// Key is an API key.
	Key string
	// Token returns a credential, usually an end user's JWT. It is called at the first need, before the JWT expires,
	// and when a server refuses the last one. Calls do not overlap. It must return when ctx ends.
	Token func(ctx context.Context) (string, error)
	// TLS is optional. Its RootCAs verify the servers of a deployment that has its own CA.
	TLS *tls.Config
	// HTTPClient is optional. Its CheckRedirect is not used.
	HTTPClient *http.Client
	// AttemptTimeout is how long one URL has to answer. The default is 10 s.
	AttemptTimeout time.Duration
	// RetryFor is how long a request is tried again, after each URL has had one try, and how long Txn goes on after
	// conflicts. Zero means DefaultRetryFor.
	RetryFor time.Duration
}

// Client is safe for concurrent use. It needs no closing.
type Client struct {
	*shared
	session *Session // nil unless it is from Session.Client
}

// shared is what a client has in common with the clients of its sessions.
type shared struct {
	nodes          *nodes.Set
	credential     *credential.Source
	requests       *http.Client
	sockets        *http.Client
	attemptTimeout time.Duration
	retryFor       time.Duration
	budget         budget.Budget
	watching       atomic.Int32 // how many watchers run, and so may learn of regions

	mu       sync.Mutex // guards watchers
	watchers []*Watcher // those that skip this client's own writes; replaced, never changed in place
}

// New checks cfg and returns a client. It makes no connection.
func New(cfg Config) (*Client, error) {
	set, err := nodes.New(cfg.URLs)
	if err != nil {
		return nil, err
	}
	source, err := credential.New(cfg.Key, cfg.Token)
	if err != nil {
		return nil, err
	}
	if cfg.AttemptTimeout < 0 || cfg.RetryFor < 0 {
		return nil, errors.New("a duration in the config is negative; give a positive one, or zero for the default")
	}
	requests, sockets, err := httpClients(cfg)
	if err != nil {
		return nil, err
	}
	return &Client{shared: &shared{
		nodes: set, credential: source, requests: requests, sockets: sockets,
		attemptTimeout: cmp.Or(cfg.AttemptTimeout, 10*time.Second), retryFor: cmp.Or(cfg.RetryFor, DefaultRetryFor),
	}}, nil
}
