package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/dnsctl/operator"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
)

// narrator prints chapters, and lines with the time since their chapter began.
type narrator struct {
	mu    sync.Mutex // guards the rest
	out   io.Writer
	began time.Time
}

func (n *narrator) chapter(title string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.began = time.Now()
	fmt.Fprintf(n.out, "\n%s\n", title)
}

func (n *narrator) say(format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fmt.Fprintf(n.out, "  %5.2f s  %s\n", time.Since(n.began).Seconds(), fmt.Sprintf(format, args...))
}

// watcher keeps the last signal for the order.
type watcher struct {
	mu      sync.Mutex // guards the rest
	version int64
	at      time.Time
	region  string // of its connection
	err     error  // why there is no connection
}

// watch follows the order until ctx ends.
func watch(ctx context.Context, c *client.Client) (*watcher, error) {
	w := &watcher{version: -1}
	watching, err := c.NewWatcher(ctx, client.WatcherConfig{
		OnSignal: func(signal client.Signal) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.version, w.at = signal.Version, time.Now()
		},
		OnStatus: func(status client.Status) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.region, w.err = status.Region, status.Err
		},
	})
	if err == nil {
		watching.Watch(order)
	}
	return w, err
}

// hears waits for the signal of a version, and returns when it came.
func (w *watcher) hears(ctx context.Context, version int64) (at time.Time, err error) {
	err = await.Nil(ctx, func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if at = w.at; w.version != version {
			return errors.Join(fmt.Errorf("the watcher is at version %d, not %d", w.version, version), w.err)
		}
		return nil
	})
	return at, err
}

// reaches waits until the watcher is connected to a region.
func (w *watcher) reaches(ctx context.Context, region string) error {
	return await.Nil(ctx, func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.region != region {
			return errors.Join(fmt.Errorf("the watcher is not connected to %s", region), w.err)
		}
		return nil
	})
}

// status and resolve ask the last controller, the witness, which the story spares.
func (s *story) status(ctx context.Context) (routing.Status, error) {
	info := s.cluster.Info()
	return operator.Controllers{URLs: []string{info.Controllers[len(info.Controllers)-1].URL}, Token: info.OperatorToken}.Status(ctx)
}

// controllers are all of them, as an operator has them.
func (s *story) controllers() operator.Controllers {
	info := s.cluster.Info()
	all := operator.Controllers{Token: info.OperatorToken}
	for _, controller := range info.Controllers {
		all.URLs = append(all.URLs, controller.URL)
	}
	return all
}

func (s *story) resolve(ctx context.Context) ([]string, error) {
	info := s.cluster.Info()
	return info.Controllers[len(info.Controllers)-1].Resolve(ctx, "udp", info.Zone)
}
