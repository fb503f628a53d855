package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/wire"
)

// node is one node's API, with no retry and no redirect, so that a test sees every failure.
type node struct {
	t              *testing.T
	name, url, key string
}

// reply has status 0, and the error as its body, if nothing answered.
type reply struct {
	status int
	header http.Header
	body   string
}

var plain = &http.Client{
	Timeout:       time.Minute,
	Transport:     &http.Transport{MaxIdleConnsPerHost: 16},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (n node) request(method, path, body string, header ...string) *http.Request {
	req := must(http.NewRequestWithContext(n.t.Context(), method, n.url+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+n.key)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	return req
}

func (n node) do(method, path, body string, header ...string) reply {
	req := n.request(method, path, body, header...)
	resp, err := plain.Do(req)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	r := reply{resp.StatusCode, resp.Header, string(data)}
	holdAgainstSpec(n.t, req, r)
	return r
}

// want fails the test unless the reply has the status, and the text in its body.
func (r reply) want(t *testing.T, status int, text string) reply {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, text) {
		t.Fatalf("got %d %.300q, want %d with %q", r.status, r.body, status, text)
	}
	return r
}

func (r reply) version() int64 {
	var written wire.Written
	check(json.Unmarshal([]byte(r.body), &written))
	return written.Version
}

func (n node) put(id, value string) int64 {
	n.t.Helper()
	return n.do("PUT", "/v1/objects/"+id, value).want(n.t, 200, "").version()
}

// putOnceAdmitted tries until the write is taken.
func (n node) putOnceAdmitted(id, value string) int64 {
	n.t.Helper()
	var r reply
	await.That(n.t, n.name+" takes a write", func() bool {
		r = n.do("PUT", "/v1/objects/"+id, value)
		return r.status == 200
	})
	return r.version()
}

// wantValue reads an object at a version that the node's region has signalled.
func (n node) wantValue(id string, version int64, value string) {
	n.t.Helper()
	r := n.do("GET", fmt.Sprintf("/v1/objects/%s?min_version=%d", id, version), "")
	if r.status != 200 || r.body != value || r.header.Get("ETag") != fmt.Sprintf(`"%d"`, version) {
		n.t.Fatalf("%s has %s as %+v, want %q at version %d", n.name, id, r, value, version)
	}
}

// awaitValue is wantValue for a version that may still be on its way.
func (n node) awaitValue(id string, version int64, value string) {
	n.t.Helper()
	await.That(n.t, n.name+" has "+id, func() bool {
		return n.do("GET", fmt.Sprintf("/v1/objects/%s?min_version=%d", id, version), "").status == 200
	})
	n.wantValue(id, version, value)
}

// writtenIn returns the number of the region that wrote a version, and writtenAt its database's clock then.
func writtenIn(version int64) int64 { return version & 15 }

func writtenAt(version int64) time.Time {
	return time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(version>>12) * time.Millisecond)
}
