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
	pathTables = "/tables" // tables.Job to []wire.Table
	pathDoctor = "/doctor" // the age of a long transaction to []wire.Finding
)

const (
	// answerTimeout bounds a call that waits for no lock.
	answerTimeout = 15 * time.Second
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
	peer.Handle(mux, pathTables, a.runJob)
	peer.Handle(mux, pathDoctor, a.examine)
}

func (a *Admin) runJob(ctx context.Context, job tables.Job) ([]wire.Table, error) {
	return tables.Run(ctx, a.DB, job)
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

// in does the work here, or has a node of the other region do it.
func in[In, Out any](ctx context.Context, a *Admin, region, path string, here func(context.Context, In) (Out, error), arg In) (Out, error) {
	if region == a.Config.Home().Name {
		return here(ctx, arg)
	}
	return peer.CallAny[Out](ctx, a.Peers, a.Config.PeersOf(region, 0), path, arg)
}

// Tables does the job in each region that has the tables. If any region refuses it, nothing is changed.
func (a *Admin) Tables(ctx context.Context, job tables.Job) ([]wire.Table, error) {
	regions := a.regions()
	job.SkipMissing = len(regions) > 1
	plan := job
	plan.Plan = true
	var (
		results   = []wire.Table{}
		reachable []string
		found     = make([]bool, len(job.Tables))
		planned   []wire.Table
	)
	for _, region := range regions {
		planCtx, cancel := context.WithTimeout(ctx, answerTimeout)
		theirs, err := in(planCtx, a, region, pathTables, a.runJob, plan)
		cancel()
		if problem, ok := errors.AsType[*wire.Problem](err); ok && problem.Status == http.StatusBadRequest {
			return nil, problem
		} else if err != nil {
			results = append(results, unreachable(region, err))
			continue
		}
		reachable, planned = append(reachable, region), theirs
		for i := range found {
			found[i] = found[i] || theirs[i].Outcome != wire.OutcomeSkipped
		}
	}
	if i := slices.Index(found, false); i >= 0 && planned != nil {
		return nil, wire.Problemf(http.StatusBadRequest, wire.CodeBadRequest, "%s", planned[i].Reason)
	}
	for _, region := range reachable {
		done, err := in(ctx, a, region, pathTables, a.runJob, job)
		if err != nil {
			done = []wire.Table{unreachable(region, err)}
		}
		for _, table := range done {
			table.Region = region
			results = append(results, table)
		}
	}
	return results, nil
}

func unreachable(region string, err error) wire.Table {
	return wire.Table{Region: region, Table: "*", Outcome: wire.OutcomeFailed, Reason: fmt.Sprintf("%v; run the command again when the region is back", err)}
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
		regionCtx, cancel := context.WithTimeout(ctx, answerTimeout)
		findings, err := in(regionCtx, a, region, pathDoctor, a.examine, long)
		cancel()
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
