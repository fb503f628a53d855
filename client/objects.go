package client

import (
	"bytes"
	"cmp"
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

// Put stores a value.
func (c *Client) Put(ctx context.Context, id string, value []byte, options ...WriteOption) (Written, error) {
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	return c.write(ctx, id, request{method: http.MethodPut, header: header, body: value}, options)
}

// Delete removes an object, and signals its watchers.
func (c *Client) Delete(ctx context.Context, id string, options ...WriteOption) (Written, error) {
	return c.write(ctx, id, request{method: http.MethodDelete, header: http.Header{}}, options)
}

func (c *Client) write(ctx context.Context, id string, r request, options []WriteOption) (Written, error) {
	r.path, r.writes = objectPath(id), true
	if err := cmp.Or(checkIDs(id), r.apply(options, true)); err != nil {
		return Written{}, err
	}
	versions := map[string]int64{}
	defer c.beginWrite([]string{id})(versions)
	written, err := decode[Written](c.do(ctx, r))
	if err == nil {
		versions[id] = written.Version
	}
	return written, err
}

// Get reads an object. With ErrNotFound, the result still says whether the node was stale.
func (c *Client) Get(ctx context.Context, id string, options ...ReadOption) (Object, error) {
	if err := checkIDs(id); err != nil {
		return Object{}, err
	}
	query := url.Values{}
	for _, option := range options {
		if option.minVersion != 0 {
			query.Set("min_version", strconv.FormatInt(option.minVersion, 10))
		}
	}
	got, err := c.do(ctx, request{method: http.MethodGet, path: withQuery(objectPath(id), query)})
	object := got.object(id)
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

// object returns an object with what the reply's header says of it.
func (r reply) object(id string) Object {
	object := Object{ID: id}
	object.Stale, object.StaleFor = r.staleness()
	return object
}

func (r reply) staleness() (bool, time.Duration) {
	seconds := r.header.Get(wire.HeaderStale)
	age, _ := time.ParseDuration(seconds + "s") // The header's presence is what counts.
	return seconds != "", age
}

// ListOptions choose a page of a listing.
type ListOptions struct {
	// After is the previous page's Next.
	After string
	// Limit is the most objects on the page. Zero leaves it to the server.
	Limit int
}

// Page is a part of a listing.
type Page struct {
	Objects []ObjectVersion
	// Next is nil on the last page.
	Next *string
	// Stale and StaleFor are as in an Object.
	Stale    bool
	StaleFor time.Duration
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
	got, err := c.do(ctx, request{method: http.MethodGet, path: withQuery("/v1/objects", query)})
	listed, err := decode[wire.Page](got, err)
	page := Page{Objects: listed.Objects, Next: listed.Next}
	page.Stale, page.StaleFor = got.staleness()
	return page, err
}

// Publish gives each object a new version and signals its watchers. A value, if there is one, stays. This client's
// own watchers are told too, since a publish does not show what else has changed in the object.
func (c *Client) Publish(ctx context.Context, ids []string, options ...WriteOption) (Published, error) {
	r, err := post("/v1/publish", wire.Publish{IDs: ids})
	if err := cmp.Or(checkIDs(ids...), err, r.apply(options, false)); err != nil {
		return Published{}, err
	}
	r.writes = true
	return decode[Published](c.do(ctx, r))
}

// post makes a request with a JSON body.
func post(path string, body any) (request, error) {
	text, err := encode(body)
	return request{method: http.MethodPost, path: path, header: http.Header{"Content-Type": {"application/json"}}, body: text}, err
}

// encode is json.Marshal, but leaves <, > and & as they are, since values are stored as they are sent.
func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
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

func objectPath(id string) string { return "/v1/objects/" + segment(id) }

// segment makes text one segment of a path, so that nothing on the way cleans its slashes or dots.
func segment(text string) string {
	if text == "." || text == ".." {
		return strings.Repeat("%2E", len(text))
	}
	return url.PathEscape(text)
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
