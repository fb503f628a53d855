package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/tables"
)

func (a *Admin) planJob(ctx context.Context, job tables.Job) ([]tables.Step, error) {
	return tables.Plan(ctx, a.DB, job)
}

func (a *Admin) runJob(ctx context.Context, job tables.Job) ([]wire.Table, error) {
	return tables.Run(ctx, a.DB, job)
}

// survey is what the regions have said to a job.
type survey struct {
	primary string
	// decided has the primary's steps on replicated tables. It is nil until the primary has answered.
	decided []tables.Step
	silent  map[string]error // the regions that did not answer
}

func (s survey) jobIn(region string, job tables.Job) tables.Job {
	if region != s.primary {
		job.Decided = s.decided
	}
	return job
}

// Tables does the job in each region that has the tables. If any region refuses it, nothing is changed. Replicated
// tables are changed in the primary alone, and the other regions say whether they have followed.
func (a *Admin) Tables(ctx context.Context, job tables.Job) ([]wire.Table, error) {
	regions, primary := a.regions(), a.primary()
	if i := slices.Index(regions, primary); i > 0 {
		regions = slices.Concat(regions[i:i+1], regions[:i], regions[i+1:])
	}
	job.SkipMissing = len(regions) > 1
	s, err := a.survey(ctx, job, regions, primary)
	if err != nil {
		return nil, err
	}
	results := []wire.Table{}
	for _, region := range regions {
		var done []wire.Table
		err := s.silent[region]
		if err == nil {
			done, err = in(ctx, a, region, pathTables, a.runJob, s.jobIn(region, job))
		}
		if err != nil {
			done = s.unanswered(region, job, err)
		}
		for i, step := range s.decided {
			if region == primary && !slices.ContainsFunc(done, func(t wire.Table) bool { return t.Table == step.Table.Table && t.Outcome == step.Outcome }) {
				s.decided[i].Outcome = wire.OutcomeFailed
			}
		}
		for _, table := range done {
			table.Region = region
			results = append(results, table)
		}
	}
	return results, nil
}

// survey has each region plan the job, the primary first.
func (a *Admin) survey(ctx context.Context, job tables.Job, regions []string, primary string) (survey, error) {
	s := survey{primary: primary, silent: map[string]error{}}
	missing := map[string]string{} // why a table was skipped, or "" once a region has it
	for _, region := range regions {
		steps, err := ask(ctx, a, region, pathPlan, a.planJob, s.jobIn(region, job))
		if err != nil {
			if err := s.refusal(region, job, err); err != nil {
				return s, err
			}
			s.silent[region] = err
			continue
		}
		for _, step := range steps {
			if step.Outcome != wire.OutcomeSkipped {
				missing[step.Asked] = ""
			} else if _, seen := missing[step.Asked]; !seen {
				missing[step.Asked] = step.Reason
			}
		}
		if region == primary {
			s.decided = slices.DeleteFunc(append([]tables.Step{}, steps...), func(step tables.Step) bool { return !step.Replicated })
		}
	}
	for _, name := range job.Tables {
		if missing[name] != "" {
			return s, wire.BadRequestf("%s", missing[name])
		}
	}
	return s, nil
}

// refusal returns the error that ends the job, or nil if it can do without the region.
func (s survey) refusal(region string, job tables.Job, err error) error {
	const only = "only the primary decides what is replicated"
	problem := wire.AsProblem(err)
	switch {
	case problem.Status == http.StatusBadRequest && region != s.primary:
		return wire.Problemf(problem.Status, problem.Code, "region %s refuses: %s", region, problem.Detail)
	case problem.Status == http.StatusBadRequest:
		return problem
	case problem.Code == wire.CodeNoPrimary && region == s.primary:
		return noPrimary("%s, and %s admits no writes now; dnsctl status says why", only, region)
	case problem.Code == wire.CodeNoPrimary && s.primary == "":
		return noPrimary("%s, and this node knows of none; check that the controllers are up", only)
	case problem.Code == wire.CodeNoPrimary:
		return noPrimary("%s, and %s cannot be reached: %v", only, s.primary, s.silent[s.primary])
	case job.Replicate && region == s.primary:
		return noPrimary("%s, and %s cannot be reached: %v", only, s.primary, err)
	}
	return nil
}

// unanswered says what becomes of the job in a region that does not answer.
func (s survey) unanswered(region string, job tables.Job, err error) (done []wire.Table) {
	if region != s.primary {
		for _, step := range s.decided {
			if step = step.Followed(); step.Outcome == wire.OutcomePending {
				step.Reason = fmt.Sprintf("the region could not be checked (%v); it gets the change from the primary when it is back", err)
			}
			done = append(done, step.Table)
		}
		if job.Replicate || !job.All && len(done) == len(job.Tables) {
			return done
		}
	}
	return append(done, wire.Table{Table: "*", Outcome: wire.OutcomeFailed, Reason: fmt.Sprintf("%v; run the command again when the region is back", err)})
}
