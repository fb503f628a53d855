// Package verify compares a region's data with the primary's, while writes go on. It writes nothing.
//
// The region's snapshot is taken first, so the primary's has all that it has. The primary's log then names the keys that
// may differ for good reason. All others must agree.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/wire"
)

// DefaultWait is how long a region is given to come within reach and catch up, and MaxWait the longest that may be asked.
const (
	DefaultWait = 10 * time.Second
	MaxWait     = 10 * time.Minute
)

const (
	retryPause = 200 * time.Millisecond
	// mostInFlight bounds the log entries that the region may lack, whose keys are held in memory.
	mostInFlight = 100_000
)

// Compare compares the databases at the two DSNs. The region must get all that the primary had at the start; it tries
// for wait, and then says what stands in the way.
func Compare(ctx context.Context, primaryDSN, regionDSN string, wait time.Duration) wire.Comparison {
	return (&comparer{primaryDSN: primaryDSN, regionDSN: regionDSN}).compare(ctx, wait)
}

// CompareTable is Compare for one table. If the two differ in its layout, it says only that, and reads no row.
func CompareTable(ctx context.Context, primaryDSN, regionDSN, table string, wait time.Duration) wire.Comparison {
	return (&comparer{primaryDSN: primaryDSN, regionDSN: regionDSN, only: table}).compare(ctx, wait)
}

func (c *comparer) compare(ctx context.Context, wait time.Duration) wire.Comparison {
	for giveUp := time.Now().Add(wait); ; {
		found, err := c.attempt(ctx)
		if err == nil {
			return found
		}
		if ctx.Err() != nil || time.Now().After(giveUp) {
			return wire.Comparison{Problem: err.Error(), Differences: []wire.Difference{}}
		}
		duty.Sleep(ctx, retryPause)
	}
}

type comparer struct {
	primaryDSN, regionDSN string
	only                  string // the one table to compare, if any
	since                 string // the primary's snapshot at the start

	// These are of one attempt.
	primary, region *side
	inFlight        map[row]bool
}

type row struct{ table, key string }

func (c *comparer) attempt(ctx context.Context) (found wire.Comparison, err error) {
	if c.primary, err = connect(ctx, "the primary's database", c.primaryDSN); err != nil {
		return found, err
	}
	defer c.primary.close(ctx)
	if c.since == "" {
		if err := c.primary.each(ctx, "SELECT pg_current_snapshot()::text", nil, []any{&c.since}, nil); err != nil {
			return found, err
		}
	}
	if c.region, err = connect(ctx, "its database", c.regionDSN); err != nil {
		return found, err
	}
	defer c.region.close(ctx)
	if err := c.align(ctx); err != nil {
		return found, err
	}

	if c.only != "" {
		for _, s := range []*side{c.primary, c.region} {
			s.tables = slices.DeleteFunc(s.tables, func(t table) bool { return t.name != c.only })
		}
	}

	found = wire.Comparison{InFlight: len(c.inFlight), Differences: []wire.Difference{}}
	for _, ours := range c.primary.tables {
		difference := wire.Difference{Table: ours.name}
		var columns []string
		if difference.Layout, columns = compareLayouts(ours, c.region.table(ours.name)); columns != nil && (c.only == "" || difference.Layout == nil) {
			rows, err := c.compareRows(ctx, &difference, columns)
			if err != nil {
				return found, err
			}
			found.Rows += rows
		}
		if theirs := c.region.table(ours.name); difference.Missing.Count+difference.Extra.Count > 0 && theirs.sorting != ours.sorting {
			difference.Layout = append(difference.Layout, fmt.Sprintf(
				"its key is sorted by %s, and in the primary by %s, so rows may count as missing or extra that are not", theirs.sorting, ours.sorting))
		}
		if difference.Layout != nil || difference.Missing.Count+difference.Extra.Count+difference.Different.Count > 0 {
			found.Differences = append(found.Differences, difference)
		}
	}
	for _, theirs := range c.region.tables {
		if c.primary.table(theirs.name) == nil {
			found.Differences = append(found.Differences, wire.Difference{Table: theirs.name, Layout: []string{"it is replicated here, but not in the primary"}})
		}
	}
	found.Same = len(found.Differences) == 0
	return found, nil
}

// align takes the two snapshots, and finds the keys that were changed in between.
func (c *comparer) align(ctx context.Context) error {
	for _, s := range []*side{c.region, c.primary} {
		if err := s.freeze(ctx); err != nil {
			return err
		}
	}
	switch {
	case !c.primary.ours:
		return errors.New("the primary has closed its epoch, or has yet to begin it")
	case c.region.resyncing:
		return errors.New("it is being copied from the primary, or waits for that")
	case c.region.epoch != c.primary.epoch:
		return fmt.Errorf("it is in epoch %d, and the primary in %d", c.region.epoch, c.primary.epoch)
	case c.region.ours:
		return errors.New("its DSN leads to the primary's database; check `regions` in the config")
	}
	var changed row
	c.inFlight = map[row]bool{}
	return c.primary.each(ctx, "SELECT * FROM roskva.in_flight($1::text::jsonb, $2::text::pg_snapshot, $3)",
		[]any{c.region.holdings, c.since, mostInFlight}, []any{&changed.table, &changed.key}, func() { c.inFlight[changed] = true })
}

// compareLayouts says how the region's table differs from the primary's, and by which columns its rows can be compared.
func compareLayouts(ours table, theirs *table) (differences, common []string) {
	if theirs == nil {
		return []string{"it is replicated in the primary, but not here"}, nil
	}
	comparable := slices.Equal(ours.key, theirs.key) && len(ours.key) > 0
	if !comparable {
		differences = append(differences, fmt.Sprintf("its primary key is %q, and in the primary %q", theirs.key, ours.key))
	}
	for i, column := range ours.columns {
		j := slices.Index(theirs.columns, column)
		switch {
		case j < 0:
			differences = append(differences, fmt.Sprintf("it lacks the column %q", column))
		case theirs.types[j] != ours.types[i]:
			differences = append(differences, fmt.Sprintf("its column %q is %s, and in the primary %s", column, theirs.types[j], ours.types[i]))
		default:
			common = append(common, column)
			continue
		}
		comparable = comparable && !slices.Contains(ours.key, column)
	}
	for _, column := range theirs.columns {
		if !slices.Contains(ours.columns, column) {
			differences = append(differences, fmt.Sprintf("it has the column %q, which the primary lacks", column))
		}
	}
	if !comparable {
		return differences, nil
	}
	// A generated column is not among the columns, but one in the key tells the rows apart.
	for _, column := range ours.key {
		if !slices.Contains(common, column) {
			common = append(common, column)
		}
	}
	return differences, common
}
