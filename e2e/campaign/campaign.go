package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/roskva/roskva/e2e/campaign/fault"
	"github.com/roskva/roskva/e2e/campaign/report"
	"github.com/roskva/roskva/e2e/campaign/soak"
)

// run carries out a campaign or a soak. If that fails, it keeps its folder.
func run(ctx context.Context, o options, out io.Writer) error {
	if o.regions < 2 || o.regions > len(regionNames()) {
		return fmt.Errorf("-regions is %d; give 2 or 3", o.regions)
	}
	if o.soak > 0 {
		// These end no process, which would hide what it has leaked.
		o.kinds, o.overlap = []string{fault.SoftFailover, "hard-failover", "cut-region"}, 1
	}
	schedule, err := fault.NewSchedule(o.seed, o.kinds, o.overlap)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(o.in, fmt.Sprintf("roskva-campaign-%d-", o.seed))
	if err != nil {
		return err
	}
	record := &report.Campaign{Command: o.command(), Start: time.Now()}
	fmt.Fprintf(out, "%s\nIts folder is %s\n", record.Command, dir)

	s := &stage{options: o, dir: dir, out: out}
	if err = s.open(ctx); err == nil && o.soak > 0 {
		err = s.playSoak(ctx, schedule, record)
	}
	for err == nil && o.soak == 0 && record.Faults() < o.faults {
		err = s.play(ctx, schedule.Next(), record)
	}
	err = errors.Join(err, s.close())
	record.Summarize(out)
	if err == nil {
		return os.RemoveAll(dir)
	}
	return errors.Join(err, record.Keep(dir, err), fmt.Errorf("the seed, the history and the logs are in %s; open timeline.html", dir))
}

func (s *stage) playSoak(ctx context.Context, schedule *fault.Schedule, record *report.Campaign) (err error) {
	stop := soak.Sample(ctx, s.cluster)
	for end := time.Now().Add(s.soak); err == nil && time.Until(end) > time.Minute/2; {
		round := schedule.Next().AtPrimary()
		s.busyUntil = end.Add(-max(0, time.Until(end)-time.Minute).Round(time.Minute))
		err = s.play(ctx, round, record)
	}
	if record.Samples = stop(); err != nil {
		return err
	}
	return soak.Judge(record.Samples, s.out)
}

// command repeats the schedule.
func (o options) command() string {
	shape := fmt.Sprintf("-regions %d -cells %d -nodes %d", o.regions, o.cells, o.nodes)
	if o.soak > 0 {
		return fmt.Sprintf("make soak SEED=%d MINUTES=%g CAMPAIGN_FLAGS='%s'", o.seed, o.soak.Minutes(), shape)
	}
	return fmt.Sprintf("make campaign SEED=%d FAULTS=%d KINDS=%s CAMPAIGN_FLAGS='%s -overlap %d'", o.seed, o.faults, strings.Join(o.kinds, ","), shape, o.overlap)
}
