// Package peer carries calls between nodes and controllers: HTTP on the peer port, behind the deployment's secret.
package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/roskva/roskva/internal/requestid"
	"github.com/roskva/roskva/internal/wire"
)

// Client calls peers. It is safe for concurrent use.
type Client struct {
	secrets
	http *http.Client
	hold func(ctx context.Context, addr string) error
	tls  func() *tls.Config // nil if peers have no TLS
}

// NewClient returns a client that shows the first of secrets, and whose Guard accepts them all. It never goes through a proxy.
func NewClient(secrets ...string) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute}
	c := &Client{http: &http.Client{Transport: transport}}
	c.SetSecrets(secrets)
	return c
}

// HoldBy has every call but an Upgrade ask hold first, and fail if that does. It is called before any call is made.
func (c *Client) HoldBy(hold func(ctx context.Context, addr string) error) { c.hold = hold }

func (c *Client) do(req *http.Request) (*http.Response, error) {
	if c.hold != nil {
		if err := c.hold(req.Context(), req.URL.Host); err != nil {
			return nil, err
		}
	}
	return c.http.Do(req)
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// NewRequest makes a POST to path at addr (host:port) that the peer's Guard lets through. It has the id of the request
// that ctx serves, if any.
func (c *Client) NewRequest(ctx context.Context, addr, path string, body io.Reader) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+addr+path, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.shown())
	req.Header.Set(protocolHeader, strconv.Itoa(spokenProtocol))
	if id := requestid.From(ctx); id != "" {
		req.Header.Set(wire.HeaderRequestID, id)
	}
	return req, nil
}

// Call posts in as JSON and decodes the reply. What the peer's handler refuses comes back as a *wire.Problem.
// Only ctx bounds the wait.
func Call[Out any](ctx context.Context, c *Client, addr, path string, in any) (Out, error) {
	var out Out
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	req, err := c.NewRequest(ctx, addr, path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	resp, err := c.do(req)
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return out, refusal(resp)
	}
	reply, err := io.ReadAll(resp.Body)
	if err == nil {
		err = json.Unmarshal(reply, &out)
	}
	if err != nil {
		return out, fmt.Errorf("read the reply of %s: %w", addr, err)
	}
	return out, nil
}

// CallAny calls addrs in turn, until one does the work or refuses the request itself.
func CallAny[Out any](ctx context.Context, c *Client, addrs []string, path string, in any) (out Out, err error) {
	err = errors.New("the config lists no node of that region")
	for _, addr := range addrs {
		out, err = Call[Out](ctx, c, addr, path, in)
		if err == nil || Refused(err) {
			break
		}
	}
	return out, err
}

// Refused says whether err is about the request, so that any other node would answer the same.
func Refused(err error) bool {
	problem := wire.AsProblem(err)
	return problem.Status == http.StatusBadRequest || problem.Code == wire.CodeNotFound || problem.Code == wire.CodeConflict
}

// Handle serves fn at path, for Call. An error that is no *wire.Problem is sent as a 503.
func Handle[In, Out any](mux *http.ServeMux, path string, fn func(context.Context, In) (Out, error)) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var in In
		// Reading to the end lets the server notice a caller that has gone, and cancel the context.
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = json.Unmarshal(body, &in)
		}
		if err != nil {
			wire.BadRequestf("malformed call: %v", err).Write(w)
			return
		}
		out, err := fn(r.Context(), in)
		if err != nil {
			wire.AsProblem(err).Write(w)
			return
		}
		wire.WriteJSON(w, http.StatusOK, out)
	})
}
