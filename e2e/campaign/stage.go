package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/dnsctl/operator"
	"github.com/roskva/roskva/e2e/campaign/fault"
	"github.com/roskva/roskva/e2e/campaign/load"
	"github.com/roskva/roskva/failover/drill/canary"
	"github.com/roskva/roskva/failover/drill/check"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/clusterfile"
	"github.com/roskva/roskva/internal/devcluster"
)

const (
	staleAfter = 3 * time.Second
	pollEvery  = 150 * time.Millisecond
)

func regionNames() []string { return []string{"east", "west", "south"} }

// settings shorten the product's times, so that a fault costs few seconds and a soak sees many prunings.
func settings() map[string]any {
	return map[string]any{
		"failover":  map[string]any{"lease": "3s", "down_after": "2500ms", "up_after": "500ms", "cool_down": "1s"},
		"heartbeat": "2s", "stale_after": staleAfter, "log_retention": "1m", "forget_after": "2m",
		"observers": map[string]any{"backoff": "100ms", "attempts": 100},
	}
}

// stage is the cluster and the application on it, which last through all rounds.
type stage struct {
	options
	dir string
	out io.Writer

	cluster     *devcluster.Cluster
	controllers operator.Controllers
	injector    *fault.Injector
	service     *canary.Service
	load        *load.Load

	// earlier are the lasting writes of the rounds that are over.
	earlier []check.Write
	// busyUntil is the earliest end of a round's load.
	busyUntil time.Time
}

// open must be followed by close, even after an error.
func (s *stage) open(ctx context.Context) (err error) {
	s.cluster, err = devcluster.Start(ctx, devcluster.Options{
		Dir: s.dir, Executable: s.roskva, Regions: regionNames()[:s.regions], Cells: s.cells, Nodes: s.nodes, Settings: settings(),
	})
	if err != nil {
		return err
	}
	info := s.cluster.Info()
	access := canary.Access{Zone: info.Zone, Key: info.APIKey}
	s.controllers.Token = info.OperatorToken
	for _, controller := range info.Controllers {
		s.controllers.URLs, access.NameServers = append(s.controllers.URLs, controller.URL), append(access.NameServers, controller.DNS)
	}
	s.injector = fault.NewInjector(s.cluster, s.controllers)
	for _, region := range info.Regions {
		if err := keepLittleWAL(ctx, region.Database.DSN); err != nil {
			return err
		}
	}
	if s.load, err = load.New(ctx, info); err != nil {
		return err
	}
	for _, args := range [][]string{{"accounts", "--also", "all-accounts"}, {"--replicate", "accounts", "payments"}} {
		if err := s.until(ctx, func() error { return s.command(ctx, append([]string{"track"}, args...)...) }); err != nil {
			return err
		}
	}
	if err := s.until(ctx, func() (err error) { s.service, err = canary.Find(ctx, access); return err }); err != nil {
		return err
	}
	s.service.WriteEvery = 200 * time.Millisecond
	return s.load.Begin(ctx)
}

// keepLittleWAL lets a database fit a small disk, and its WAL level off within a soak.
func keepLittleWAL(ctx context.Context, dsn string) error {
	conn, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, sql := range []string{"ALTER SYSTEM SET min_wal_size = '32MB'", "ALTER SYSTEM SET max_wal_size = '48MB'", "SELECT pg_reload_conf()"} {
		if _, err := conn.Exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) close() (err error) {
	if s.injector != nil {
		err = s.injector.Close()
	}
	if s.load != nil {
		err = errors.Join(err, s.load.Close())
	}
	return err
}

// command runs one of roskva's on the cluster.
func (s *stage) command(ctx context.Context, args ...string) error {
	out, err := exec.CommandContext(ctx, s.roskva, append(args, "--cluster", filepath.Join(s.dir, clusterfile.Name))...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("roskva %s: %w: %s", args[0], err, out)
	}
	return nil
}

// until asks again until try succeeds, or patience runs out.
func (s *stage) until(ctx context.Context, try func() error) error {
	for start := time.Now(); ; pause(ctx, pollEvery) {
		if err := try(); err == nil || ctx.Err() != nil {
			return context.Cause(ctx)
		} else if time.Since(start) > s.patience {
			return fmt.Errorf("after %v: %w", s.patience, err)
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// awaitWhole waits until every region serves and could take over. All that it does for that is restore a drained one.
func (s *stage) awaitWhole(ctx context.Context) (status routing.Status, err error) {
	err = s.until(ctx, func() (err error) {
		if err := s.injector.Revive(ctx); err != nil {
			return err
		}
		if status, err = s.controllers.Status(ctx); err != nil {
			return err
		} else if status.Handover != nil {
			return errors.New("a handover is under way")
		}
		for _, row := range status.Regions {
			if row.State == routing.Drained {
				_, err = s.controllers.Restore(ctx, routing.Service{Region: row.Name})
			}
			if row.State != routing.Up {
				return errors.Join(fmt.Errorf("%s is %s: %s; its links are %+v", row.Name, row.State, row.Reason, row.Links), err)
			}
		}
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		return s.cluster.WaitReady(ctx)
	})
	return status, err
}
