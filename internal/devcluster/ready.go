package devcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

const (
	pollEvery = 100 * time.Millisecond
	// recoveryPatience is how long a second run waits for a region that is recovering, which it may be for good.
	recoveryPatience = 15 * time.Second
	maxStatusBytes   = 1 << 20
)

// status is as much of a controller's routing table as readiness needs.
type status struct {
	Primary    string         `json:"primary"`
	Successors []string       `json:"successors"`
	Regions    []regionStatus `json:"regions"`
}

type regionStatus struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Reason   string `json:"reason"`
	Writable bool   `json:"writable"`
}

// waiting says how await departs from plainly waiting for everything.
type waiting struct {
	// failOnExit ends the wait when a process has exited.
	failOnExit bool
	// excuseRecovering ends it well once only recovering regions have been missing for the time of patience.
	excuseRecovering bool
	patience         time.Duration
	// joining are regions that are never excused.
	joining []string
}

// WaitReady returns when every process runs, every node is ready, and each controller shows that the primary takes
// writes and every other region could take over. A region that has been removed does not count, nor do its processes.
// If ctx ends first, the error says what was missing.
func (c *Cluster) WaitReady(ctx context.Context) error { return c.await(ctx, waiting{}) }

func (c *Cluster) await(ctx context.Context, w waiting) error {
	var missing error
	lastWorse := time.Now() // when more than recovering regions was last missing
	for {
		if w.failOnExit {
			if err := c.exited(); err != nil {
				return err
			}
		}
		recovering, err := c.check(ctx)
		switch joining := slices.ContainsFunc(recovering, func(r regionStatus) bool { return slices.Contains(w.joining, r.Name) }); {
		case err != nil:
			lastWorse = time.Now()
		case len(recovering) == 0 || w.excuseRecovering && !joining && time.Since(lastWorse) >= w.patience:
			for _, region := range recovering {
				c.say(fmt.Sprintf("Going on without %s, which is still recovering: %s", region.Name, region.Reason))
			}
			return nil
		default:
			err = fmt.Errorf("%s is recovering: %s", recovering[0].Name, recovering[0].Reason)
		}
		if missing == nil || ctx.Err() == nil { // A check that was cut short says nothing of the cluster.
			missing = err
		}
		select {
		case <-c.life.Done():
			return context.Cause(c.life)
		case <-ctx.Done():
			return fmt.Errorf("the cluster is not ready (%w): %w; the logs are in %s", missing, context.Cause(ctx), c.folder.path(logFolder))
		case <-time.After(pollEvery):
		}
	}
}

// exited says how a process has ended, if one has.
func (c *Cluster) exited() error {
	for _, m := range c.everyone() {
		if p := m.process.Load(); !p.Running() {
			return p.Exited()
		}
	}
	return nil
}

// check returns the regions that are recovering, or an error if anything else is missing.
func (c *Cluster) check(ctx context.Context) (recovering []regionStatus, err error) {
	excused := map[string]bool{}
	var tables []status
	for _, m := range c.all(controller) {
		if m.pid() == 0 {
			continue
		}
		var s status
		if err = c.get(ctx, m, "/v1/status", &s); err != nil {
			break
		}
		tables = append(tables, s)
		var found []regionStatus
		if found, err = s.judge(); err != nil {
			err = fmt.Errorf("%s shows that %w", m.name, err)
			break
		}
		for _, region := range found {
			if !excused[region.Name] {
				excused[region.Name], recovering = true, append(recovering, region)
			}
		}
	}
	// A process that is down explains more than anything that a table shows.
	members := c.where(func(m *member) bool { return !removed(m.site, tables) })
	for _, m := range members {
		if m.pid() == 0 {
			return nil, fmt.Errorf("%s is not running", m.name)
		}
	}
	for _, m := range members {
		if err == nil && m.kind == node && !excused[m.site] {
			err = c.get(ctx, m, "/readyz", nil)
		}
	}
	return recovering, err
}

// removed says whether the site is a region that there are tables without, and none with.
func removed(site string, tables []status) bool {
	return site != witness && len(tables) > 0 && !slices.ContainsFunc(tables, func(s status) bool { return s.Primary == "" || s.has(site) })
}

func (s status) has(region string) bool {
	return slices.ContainsFunc(s.Regions, func(r regionStatus) bool { return r.Name == region })
}

// judge is check for one controller's table.
func (s status) judge() (recovering []regionStatus, err error) {
	if !s.has(s.Primary) {
		return nil, errors.New("there is no primary yet")
	}
	for _, region := range s.Regions {
		switch name := region.Name; {
		case region.State == "recovering" && name != s.Primary:
			recovering = append(recovering, region)
		case region.State == "down" || region.State == "recovering":
			return nil, fmt.Errorf("%s is %s: %s", name, region.State, region.Reason)
		case name == s.Primary && !region.Writable:
			return nil, fmt.Errorf("the primary, %s, takes no writes yet", name)
		case name != s.Primary && !slices.Contains(s.Successors, name):
			return nil, fmt.Errorf("%s cannot take over yet", name)
		}
	}
	return recovering, nil
}

// get fails unless m answers path with 200. It decodes the reply into reply, unless that is nil.
func (c *Cluster) get(ctx context.Context, m *member, path string, reply any) error {
	return c.call(ctx, m, http.MethodGet, path, nil, reply)
}

func (c *Cluster) call(ctx context.Context, m *member, method, path string, request io.Reader, reply any) error {
	resp, err := send(ctx, c.client, method, m.url()+path, c.identity.OperatorToken, request)
	if err != nil {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s with: %w", m.name, path, wire.ReadProblem(resp))
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxStatusBytes))
	if err == nil && reply != nil {
		err = json.Unmarshal(body, reply)
	}
	if err != nil {
		return fmt.Errorf("read %s of %s: %w", path, m.name, err)
	}
	return nil
}

// newClient returns a client that asks only the server that it is given: by no proxy, and after no redirect.
func newClient(timeout time.Duration) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{},
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func send(ctx context.Context, client *http.Client, method, url, token string, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	return client.Do(req)
}
