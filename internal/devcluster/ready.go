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
}

// WaitReady returns when every process runs, every node is ready, and each controller shows that the primary takes
// writes and every other region could take over. If ctx ends first, the error says what was missing.
func (c *Cluster) WaitReady(ctx context.Context) error { return c.await(ctx, waiting{}) }

func (c *Cluster) await(ctx context.Context, w waiting) error {
	var missing error
	lastWorse := time.Now() // when more than recovering regions was last missing
	for {
		for _, m := range c.members {
			if p := m.process.Load(); w.failOnExit && !p.Running() {
				return p.Exited()
			}
		}
		recovering, err := c.check(ctx)
		if err != nil {
			lastWorse = time.Now()
		} else if len(recovering) == 0 || (w.excuseRecovering && time.Since(lastWorse) >= w.patience) {
			for _, region := range recovering {
				c.say(fmt.Sprintf("Going on without %s, which is still recovering: %s", region.Name, region.Reason))
			}
			return nil
		} else {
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

// check returns the regions that are recovering, or an error if anything else is missing.
func (c *Cluster) check(ctx context.Context) (recovering []regionStatus, err error) {
	for _, m := range c.members {
		if m.pid() == 0 {
			return nil, fmt.Errorf("%s is not running", m.name)
		}
	}
	excused := map[string]bool{}
	for _, m := range c.all(controller) {
		var s status
		if err := c.get(ctx, m, "/v1/status", &s); err != nil {
			return nil, err
		}
		found, err := s.judge(c.identity.Regions)
		if err != nil {
			return nil, fmt.Errorf("%s shows that %w", m.name, err)
		}
		for _, region := range found {
			if !excused[region.Name] {
				excused[region.Name], recovering = true, append(recovering, region)
			}
		}
	}
	for _, m := range c.all(node) {
		if excused[m.site] {
			continue
		}
		if err := c.get(ctx, m, "/readyz", nil); err != nil {
			return nil, err
		}
	}
	return recovering, nil
}

// judge is check for one controller's table.
func (s status) judge(regions []string) (recovering []regionStatus, err error) {
	if !slices.Contains(regions, s.Primary) {
		return nil, errors.New("there is no primary yet")
	}
	for _, name := range regions {
		i := slices.IndexFunc(s.Regions, func(r regionStatus) bool { return r.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("%s is not in the table yet", name)
		}
		switch region := s.Regions[i]; {
		case region.State == "recovering" && name != s.Primary:
			recovering = append(recovering, region)
		case region.State != "up":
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
	resp, err := send(ctx, c.client, http.MethodGet, m.url()+path, c.identity.OperatorToken)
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

func send(ctx context.Context, client *http.Client, method, url, token string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	return client.Do(req)
}
