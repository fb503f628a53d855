package client

import (
	"context"
	"net/http"

	"github.com/roskva/roskva/internal/wire"
)

// Shapes of observers.
type (
	// Observer is the state of an observer.
	Observer = wire.Observer
	// Failure is an object whose last run failed, or that ends a chain which is too deep.
	Failure = wire.Failure
	// Step is one run in a chain.
	Step = wire.Step
)

// Observers lists the observers, without their Failures.
func (c *Client) Observers(ctx context.Context) ([]Observer, error) {
	list, err := decode[wire.Observers](c.do(ctx, request{method: http.MethodGet, path: "/v1/observers"}))
	return list.Observers, err
}

// Observer returns one observer, or ErrNotFound.
func (c *Client) Observer(ctx context.Context, name string) (Observer, error) {
	return decode[Observer](c.askObserver(ctx, http.MethodGet, name, "", nil))
}

// CreateObserver makes an observer, or gives one this prefix, and starts no worker. A new one has every object of its
// prefix to run for. Observe does this too.
func (c *Client) CreateObserver(ctx context.Context, name, prefix string) (Observer, error) {
	if prefix != "" { // JSON would change one that is not UTF-8.
		if err := checkIDs(prefix); err != nil {
			return Observer{}, err
		}
	}
	return decode[Observer](c.askObserver(ctx, http.MethodPut, name, "", wire.Observing{Prefix: prefix}))
}

// PauseObserver keeps an observer's workers from claiming. Its backlog goes on growing.
func (c *Client) PauseObserver(ctx context.Context, name string) (Observer, error) {
	return decode[Observer](c.askObserver(ctx, http.MethodPost, name, "/pause", nil))
}

// ResumeObserver ends a pause.
func (c *Client) ResumeObserver(ctx context.Context, name string) (Observer, error) {
	return decode[Observer](c.askObserver(ctx, http.MethodPost, name, "/resume", nil))
}

// RerunObserver has an observer run again for every object of its prefix.
func (c *Client) RerunObserver(ctx context.Context, name string) (Observer, error) {
	return decode[Observer](c.askObserver(ctx, http.MethodPost, name, "/rerun", nil))
}

// RetryObserver has an observer run again for objects that have failed: those named, or all of them if none is.
func (c *Client) RetryObserver(ctx context.Context, name string, ids ...string) (Observer, error) {
	if err := checkIDs(ids...); err != nil {
		return Observer{}, err
	}
	return decode[Observer](c.askObserver(ctx, http.MethodPost, name, "/retry", wire.Retry{IDs: append([]string(nil), ids...)}))
}

// DeleteObserver removes an observer, with its backlog and acknowledgements. What it wrote stays. Its Observe calls
// return ErrNotFound. So may this call, if a first try worked and its reply was lost.
func (c *Client) DeleteObserver(ctx context.Context, name string) error {
	_, err := c.askObserver(ctx, http.MethodDelete, name, "", nil)
	return err
}

func (c *Client) askObserver(ctx context.Context, method, name, action string, body any) (reply, error) {
	r, err := observerRequest(method, name, action, body)
	if err != nil {
		return reply{}, err
	}
	return c.do(ctx, r)
}

// observerRequest makes a request to one of an observer's routes. The server judges the name, unless it is empty, for
// that would be another route.
func observerRequest(method, name, action string, body any) (r request, err error) {
	if name == "" {
		return r, wire.BadRequestf("the observer's name is empty; give one")
	}
	if r.path = "/v1/observers/" + segment(name) + action; body != nil {
		r, err = post(r.path, body)
	}
	r.method = method
	return r, err
}
