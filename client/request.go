package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/roskva/roskva/internal/wire"
)

// maxReplyBytes is far above what the server's default limits let a reply or a frame be.
const maxReplyBytes = 256 << 20

type request struct {
	method string
	path   string // escaped, with its query
	header http.Header
	body   []byte
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// redirect is a 307, as an error.
type redirect struct{ from, to string }

func (r redirect) Error() string { return fmt.Sprintf("%s redirects to %s", r.from, r.to) }

func newBackOff(longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 1.6, MaxInterval: longest}
}

// do sends a request until some URL gives an answer that another try would not change.
func (c *Client) do(ctx context.Context, r request) (reply, error) {
	if r.method != http.MethodGet {
		// All tries share the key, so a write whose reply was lost is not made twice.
		r.header.Set(wire.HeaderIdempotencyKey, rand.Text())
	}
	urls := c.cfg.URLs
	turn := int(c.preferred.Load()) // Redirects leave it be, so that they cannot keep any URL from its turn.
	at, turns, deadEnds := turn, 1, 0
	pauses, giveUp := newBackOff(time.Second), time.Now().Add(c.cfg.RetryFor)
	for {
		got, err := c.attempt(ctx, urls[at], r)
		if !retryable(err) {
			c.preferred.Store(int64(at))
			return got, err
		}
		next := -1
		if moved, ok := errors.AsType[redirect](err); ok {
			if next = c.known(moved.to); next < 0 {
				err = fmt.Errorf("%w, which is not among the client's URLs; add it to them", err)
				deadEnds++
			}
		}
		if next < 0 || next == turn || at != turn { // One hop at most, so that redirects make no loop.
			if deadEnds >= len(urls) || (turns >= len(urls) && time.Now().After(giveUp)) {
				return reply{}, fmt.Errorf("no node served the request; the last failure: %w", err)
			}
			turn, turns = (turn+1)%len(urls), turns+1
			next = turn
		}
		at = next
		if !pause(ctx, pauses.NextBackOff()) {
			return reply{}, fmt.Errorf("%w; the last failure: %w", ctx.Err(), err)
		}
	}
}

func retryable(err error) bool {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.Status >= http.StatusBadGateway && problem.Status <= http.StatusGatewayTimeout
	}
	return err != nil
}

func (c *Client) attempt(ctx context.Context, base string, r request) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.AttemptTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return reply{}, err
	}
	maps.Copy(req.Header, r.header)
	req.Header.Set("Authorization", "Bearer "+c.cfg.Key)
	resp, err := c.cfg.HTTPClient.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	got := reply{status: resp.StatusCode, header: resp.Header}
	if resp.StatusCode/100 != 2 {
		return got, refusal(base, resp)
	}
	if got.body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReplyBytes)); err != nil {
		return got, fmt.Errorf("read the reply of %s: %w", base, err)
	}
	return got, nil
}

// refusal turns a reply that is no success into an error.
func refusal(base string, resp *http.Response) error {
	if to, err := resp.Location(); err == nil && resp.StatusCode == http.StatusTemporaryRedirect {
		return redirect{from: base, to: to.String()}
	}
	// It goes by the code, since a proxy's 404 says nothing about the object.
	switch problem := wire.ReadProblem(resp); problem.Code {
	case wire.CodeNotFound:
		return kindOf{problem, ErrNotFound}
	case wire.CodePreconditionFailed:
		return kindOf{problem, ErrPreconditionFailed}
	default:
		return problem
	}
}

// kindOf is a problem that errors.Is also matches with one of this package's errors.
type kindOf struct {
	*Problem
	kind error
}

func (k kindOf) Unwrap() []error { return []error{k.Problem, k.kind} }

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
