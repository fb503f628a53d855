package client

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

// Object is the result of a read.
type Object struct {
	ID      string
	Version int64
	// HasValue is false for an object that has only been published. An empty value is a value.
	HasValue bool
	Value    []byte
	// Stale says that the node could not show that it is current, and StaleFor for how long it could not.
	Stale    bool
	StaleFor time.Duration
}

// WriteOption is a condition on a put or a delete.
type WriteOption func(http.Header)

// IfMatch writes only if the object is at the given version.
func IfMatch(version int64) WriteOption {
	return func(h http.Header) { h.Set("If-Match", fmt.Sprintf(`"%d"`, version)) }
}

// IfAbsent writes only if the object was never written, or is deleted.
func IfAbsent() WriteOption { return func(h http.Header) { h.Set("If-None-Match", "*") } }

// ReadOption is a condition on a get.
type ReadOption func(url.Values)

// MinVersion waits for a node that has at least the given version, such as one that a signal named.
func MinVersion(version int64) ReadOption {
	return func(q url.Values) { q.Set("min_version", strconv.FormatInt(version, 10)) }
}

// Put stores a value. An error after which no node answered leaves it open whether the value was stored.
func (c *Client) Put(ctx context.Context, id string, value []byte, options ...WriteOption) (Written, error) {
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	return c.write(ctx, id, request{method: http.MethodPut, header: header, body: value}, options)
}

// Delete removes an object, and signals its watchers.
func (c *Client) Delete(ctx context.Context, id string, options ...WriteOption) (Written, error) {
	return c.write(ctx, id, request{method: http.MethodDelete, header: http.Header{}}, options)
}

func (c *Client) write(ctx context.Context, id string, r request, options []WriteOption) (Written, error) {
	if err := checkIDs(id); err != nil {
		return Written{}, err
	}
	r.path = objectPath(id)
	for _, option := range options {
		option(r.header)
	}
	return decode[Written](c.do(ctx, r))
}

// Get reads an object. With ErrNotFound, the result still says whether the node was stale.
func (c *Client) Get(ctx context.Context, id string, options ...ReadOption) (Object, error) {
	if err := checkIDs(id); err != nil {
		return Object{}, err
	}
	query := url.Values{}
	for _, option := range options {
		option(query)
	}
	got, err := c.do(ctx, request{method: http.MethodGet, path: withQuery(objectPath(id), query)})
	object := Object{ID: id}
	if seconds := got.header.Get(wire.HeaderStale); seconds != "" {
		object.Stale = true
		object.StaleFor, _ = time.ParseDuration(seconds + "s") // The header's presence is what counts.
	}
	if err != nil {
		return object, err
	}
	// A proxy that compresses makes the tag weak.
	tag := strings.Trim(strings.TrimPrefix(got.header.Get("ETag"), "W/"), `"`)
	if object.Version, err = strconv.ParseInt(tag, 10, 64); err != nil {
		return object, fmt.Errorf("the reply's ETag %q is not a version; check that the URL is a Roskva node's", tag)
	}
	if got.status != http.StatusNoContent {
		object.HasValue, object.Value = true, got.body
	}
	return object, nil
}

// ListOptions choose a page of a listing.
type ListOptions struct {
	// After is the previous page's Next.
	After string
	// Limit is the most objects on the page. Zero leaves it to the server.
	Limit int
}

// List returns one page of the objects whose ids start with prefix.
func (c *Client) List(ctx context.Context, prefix string, options ListOptions) (Page, error) {
	query := url.Values{"prefix": {prefix}}
	if options.After != "" {
		query.Set("after", options.After)
	}
	if options.Limit != 0 {
		query.Set("limit", strconv.Itoa(options.Limit))
	}
	return decode[Page](c.do(ctx, request{method: http.MethodGet, path: withQuery("/v1/objects", query)}))
}

// Publish gives each object a new version and signals its watchers. A value, if there is one, stays.
func (c *Client) Publish(ctx context.Context, ids ...string) (Published, error) {
	if err := checkIDs(ids...); err != nil {
		return Published{}, err
	}
	body, err := json.Marshal(wire.Publish{IDs: ids})
	if err != nil {
		return Published{}, err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	return decode[Published](c.do(ctx, request{method: http.MethodPost, path: "/v1/publish", header: header, body: body}))
}

// checkIDs refuses what would reach the server as another id or route. The length is the server's to judge.
func checkIDs(ids ...string) error {
	for _, id := range ids {
		if err := wire.CheckID(id, math.MaxInt); err != nil {
			return wire.Problemf(http.StatusBadRequest, wire.CodeBadID, "%v", err)
		}
	}
	return nil
}

// objectPath makes the id one segment, so that nothing on the way cleans its slashes or dots.
func objectPath(id string) string {
	if id == "." || id == ".." {
		return "/v1/objects/" + strings.Repeat("%2E", len(id))
	}
	return "/v1/objects/" + url.PathEscape(id)
}

func withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

func decode[T any](got reply, err error) (T, error) {
	var result T
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(got.body, &result); err != nil {
		return result, fmt.Errorf("the reply is not Roskva's; check that the URL is a node's: %w", err)
	}
	return result, nil
}
