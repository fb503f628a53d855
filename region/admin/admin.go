// Package admin does an operator's work on the application's database, in every region.
package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/doctor"
	"github.com/roskva/roskva/replication/tables"
)

// Routes on the peer port.
const (
	pathPing    = "/ping"              // nothing to nothing
	pathPlan    = "/tables/plan"       // tables.Job to []tables.Step
	pathTables  = "/tables"            // tables.Job to []wire.Table
	pathDoctor  = "/doctor"            // the age of a long transaction to []wire.Finding
	pathList    = "/conflicts/list"    // conflicts.Page to wire.Conflicts
	pathShow    = "/conflicts/show"    // conflicts.Part to wire.ConflictDetail
	pathResolve = "/conflicts/resolve" // conflicts.Order to wire.Resolved
)

const (
	// answerTimeout bounds a call that waits for no lock.
	answerTimeout = 15 * time.Second
	// reachTimeout bounds a call that does nothing.
	reachTimeout  = 3 * time.Second
	watchInterval = 2 * time.Second
)

// Admin is one node's way to every region's database.
type Admin struct {
	Config config.Node
	DB     *database.DB
	Peers  *peer.Client
	// Table returns the routing table that the node knows.
	Table func() (routing.Table, context.Context)
}

// Mount serves the other regions' calls.
func (a *Admin) Mount(mux *http.ServeMux) {
	peer.Handle(mux, pathPing, ping)
	peer.Handle(mux, pathPlan, a.planJob)
	peer.Handle(mux, pathTables, a.runJob)
	peer.Handle(mux, pathList, a.desk().List)
	peer.Handle(mux, pathShow, a.desk().Show)
	peer.Handle(mux, pathResolve, a.desk().Resolve)
	peer.Handle(mux, pathDoctor, a.examine)
}

func (a *Admin) examine(ctx context.Context, long time.Duration) ([]wire.Finding, error) {
	return doctor.Examine(ctx, a.Config.Database, long)
}

// regions lists the regions of the table, or of the config while there is no table. This node's own comes first.
func (a *Admin) regions() []string {
	table, _ := a.Table()
	names := table.Names()
	if len(names) == 0 {
		names = a.Config.RegionNames()
	}
	if i := slices.Index(names, a.Config.Home().Name); i > 0 {
		names = slices.Concat(names[i:i+1], names[:i], names[i+1:])
	}
	return names
}

// primary names the primary region, or is empty while the node knows of none.
func (a *Admin) primary() string {
	table, _ := a.Table()
	return table.Primary
}

func noPrimary(format string, args ...any) error {
	return wire.Problemf(http.StatusServiceUnavailable, wire.CodeNoPrimary, format, args...)
}

// in does the work here, or has a node of the other region do it.
func in[In, Out any](ctx context.Context, a *Admin, region, path string, here func(context.Context, In) (Out, error), arg In) (Out, error) {
	if region == a.Config.Home().Name {
		return here(ctx, arg)
	}
	return peer.CallAny[Out](ctx, a.Peers, a.Config.PeersOf(region, 0), path, arg)
}

func ping(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil }

// reach soon finds out whether a region answers, also one whose packets are dropped.
func (a *Admin) reach(ctx context.Context, region string) error {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	_, err := in(ctx, a, region, pathPing, ping, struct{}{})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("its nodes did not answer within %s", reachTimeout)
	}
	return err
}

// ask is in for work that changes nothing, and waits for no lock.
func ask[In, Out any](ctx context.Context, a *Admin, region, path string, here func(context.Context, In) (Out, error), arg In) (out Out, err error) {
	if err := a.reach(ctx, region); err != nil {
		return out, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return in(ctx, a, region, path, here, arg)
}

// Watch reports what is wrong with this region's tracked tables, until ctx ends.
func (a *Admin) Watch(ctx context.Context, log *slog.Logger, report func(problems []string)) {
	var known []string
	duty.Every(ctx, log, "check the tracked tables", watchInterval, answerTimeout, func(ctx context.Context) error {
		findings, err := tables.Problems(ctx, a.DB)
		if err != nil {
			return err
		}
		var problems []string
		for _, finding := range findings {
			problem := finding.Detail + ". " + finding.Remedy
			if problems = append(problems, problem); !slices.Contains(known, problem) {
				log.Warn("a tracked table needs mending", "problem", problem)
			}
		}
		known = problems
		report(problems)
		return nil
	})
}

// Doctor examines each region's database.
func (a *Admin) Doctor(ctx context.Context, long time.Duration) []wire.Finding {
	var all []wire.Finding
	for _, region := range a.regions() {
		findings, err := ask(ctx, a, region, pathDoctor, a.examine, long)
		if err != nil {
			findings = []wire.Finding{{Check: "region", Level: wire.LevelError, Detail: err.Error(),
				Remedy: "Start its nodes and its database. dnsctl status says what the controllers see of it."}}
		}
		for _, finding := range findings {
			finding.Region = region
			all = append(all, finding)
		}
	}
	return all
}
