// Package demo is `roskva demo`: a hard and a soft failover on a cluster of its own, told as they are observed.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/client"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
)

const order = "orders/42"

// story is one run of the demo.
type story struct {
	*narrator
	cluster    *devcluster.Cluster
	east, west *client.Client
	watcher    *watcher
}

// Run tells the story on out, and leaves nothing behind.
func Run(ctx context.Context, out io.Writer) (err error) {
	s := &story{narrator: &narrator{out: out}}
	s.chapter("Two regions: each has three nodes and a PostgreSQL. Three controllers serve DNS.")
	dir, err := os.MkdirTemp("", "roskva-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if s.cluster, err = devcluster.Start(ctx, devcluster.Options{Dir: dir, Progress: func(line string) { s.say("%s", line) }}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.cluster.Destroy()) }()
	s.say("East is primary, and west could take over")
	if s.east, err = s.connect(0); err != nil {
		return err
	}
	if s.west, err = s.connect(1); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// The watcher has a client of its own, or it would not be told of the writes in west.
	watching, err := s.connect(1)
	if err != nil {
		return err
	}
	if s.watcher, err = watch(ctx, watching); err != nil {
		return err
	}

	if err := s.ordinaryDay(ctx); err != nil {
		return err
	}
	outage, err := s.disaster(ctx)
	if err != nil {
		return err
	}
	if err := s.homecoming(ctx); err != nil {
		return err
	}
	pause, err := s.handBack(ctx)
	if err != nil {
		return err
	}
	s.chapter(fmt.Sprintf("Writes resumed %.1f s after east was killed, with no operator.\n"+
		"The planned move back paused them for %d ms, and failed none.\nTo try it by hand: roskva dev", outage.Seconds(), pause.Milliseconds()))
	return nil
}

// connect returns a client of one region that does not retry, so that the story sees each failure.
func (s *story) connect(region int) (*client.Client, error) {
	info := s.cluster.Info()
	cfg := client.Config{Key: info.APIKey, RetryFor: time.Nanosecond}
	for _, node := range info.Regions[region].Nodes {
		cfg.URLs = append(cfg.URLs, node.URL)
	}
	return client.New(cfg)
}

func (s *story) ordinaryDay(ctx context.Context) error {
	s.chapter("A client in west watches " + order + ". The application writes in east.")
	addresses, err := s.resolve(ctx)
	if err != nil {
		return err
	}
	s.say("DNS gives %s (east)", strings.Join(addresses, ", "))
	if _, err := s.watcher.hears(ctx, 0); err != nil {
		return err
	}
	for _, status := range []string{"placed", "paid", "packed"} {
		sent := time.Now()
		written, err := s.east.Put(ctx, order, []byte(status))
		if err != nil {
			return err
		}
		heard, err := s.watcher.hears(ctx, written.Version)
		if err != nil {
			return err
		}
		object, err := s.west.Get(ctx, order, client.MinVersion(written.Version))
		if err != nil {
			return err
		}
		s.say("East takes %q. After %.1f ms the watcher hears of version %d, and reads %q in west",
			status, heard.Sub(sent).Seconds()*1000, written.Version, object.Value)
	}
	return nil
}

// disaster returns how long no write was possible.
func (s *story) disaster(ctx context.Context) (outage time.Duration, err error) {
	s.chapter("East is killed: its nodes, its database and its controller, with SIGKILL.")
	killed := time.Now()
	if err := s.cluster.Kill("east"); err != nil {
		return 0, err
	}
	s.say("East is gone. West has promised not to take over for one lease, and keeps its word")
	observers, ctx := errgroup.WithContext(ctx)
	observers.Go(func() error {
		return await.Nil(ctx, func() error {
			status, err := s.status(ctx)
			if err != nil || status.Primary != "west" {
				return errors.Join(err, errors.New("the controllers have not promoted west"))
			}
			s.say("West is primary, in epoch %d (%s)", status.Epoch, status.Row("west").Reason)
			addresses, err := s.resolve(ctx)
			if err == nil && !s.cluster.Info().Regions[1].Has(addresses) {
				return fmt.Errorf("DNS still gives %v", addresses)
			} else if err == nil {
				s.say("DNS gives %s (west)", strings.Join(addresses, ", "))
			}
			return err
		})
	})
	observers.Go(func() error {
		var written client.Written
		if err := await.Nil(ctx, func() (err error) {
			written, err = s.west.Put(ctx, order, []byte("shipped"))
			return err
		}); err != nil {
			return err
		}
		outage = time.Since(killed)
		s.say("West takes %q", "shipped")
		_, err := s.watcher.hears(ctx, written.Version)
		if err == nil {
			s.say("The watcher hears of version %d: it is current again", written.Version)
		}
		return err
	})
	err = observers.Wait()
	return outage, err
}

func (s *story) homecoming(ctx context.Context) error {
	s.chapter("East is started again.")
	if err := s.cluster.Start(ctx, "east"); err != nil {
		return err
	}
	ready, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := s.cluster.WaitReady(ready); err != nil {
		return err
	}
	status, err := s.status(ctx)
	if err != nil {
		return err
	}
	object, err := s.east.Get(ctx, order)
	if err != nil {
		return err
	}
	s.say("East has caught up, and reads %q. The primary is %s; %s could take over", object.Value, status.Primary, strings.Join(status.Successors, ", "))
	return nil
}
