package verify

import (
	"bytes"
	"context"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

const (
	rangeRows = 256
	// A page of ranges grows up to mostRanges while it takes less than pageTime. A migration waits for one page.
	mostRanges = 256
	pageTime   = 200 * time.Millisecond
	// firstKeys is how many keys of each kind are named.
	firstKeys = 10
)

// span is a range of a table's keys, with the digest of the primary's rows there. A bound is nil where there is none.
type span struct {
	after, upto *string
	rows        int64
	digest      []byte
}

// compareRows adds the rows that differ to d, and returns how many the primary has.
func (c *comparer) compareRows(ctx context.Context, d *wire.Difference, columns []string) (rows int64, err error) {
	var after *string
	for count := 1; ; {
		began := time.Now()
		spans, digests, err := c.digestPage(ctx, d.Table, columns, after, count)
		if err != nil {
			return 0, err
		}
		if time.Since(began) < pageTime/2 {
			count = min(2*count, mostRanges)
		} else if time.Since(began) > pageTime {
			count = max(count/2, 1)
		}
		for i, s := range spans {
			if rows += s.rows; !bytes.Equal(s.digest, digests[i]) {
				if err := c.compareSpan(ctx, d, columns, s); err != nil {
					return 0, err
				}
			}
		}
		if after = spans[len(spans)-1].upto; after == nil {
			return rows, nil
		}
	}
}

// digestPage has the primary cut up to count ranges, and returns them with the region's digests.
func (c *comparer) digestPage(ctx context.Context, table string, columns []string, after *string, count int) (spans []span, digests [][]byte, err error) {
	if err := c.giveWay(ctx); err != nil {
		return nil, nil, err
	}
	var bounds []*string
	s := span{after: after}
	err = c.primary.each(ctx, "SELECT * FROM roskva.cut_ranges($1, $2, $3, $4, $5)", []any{table, columns, after, rangeRows, count},
		[]any{&s.upto, &s.rows, &s.digest}, func() {
			spans, bounds = append(spans, s), append(bounds, s.upto)
			s = span{after: s.upto}
		})
	if err != nil {
		return nil, nil, err
	}
	if len(spans) == 0 { // The region may have rows past the primary's last.
		spans, bounds = []span{{after: after}}, []*string{nil}
	}
	var digest []byte
	err = c.region.each(ctx, "SELECT * FROM roskva.digest_ranges($1, $2, $3, $4, $5)", []any{table, columns, after, bounds, rangeRows},
		[]any{&digest}, func() { digests = append(digests, digest) })
	return spans, digests, err
}

// compareSpan holds the primary's rows of a range, which are few, against the region's, which may be any number.
func (c *comparer) compareSpan(ctx context.Context, d *wire.Difference, columns []string, s span) error {
	if err := c.giveWay(ctx); err != nil {
		return err
	}
	const sql = `SELECT key, left(CASE $1 WHEN 'roskva.objects' THEN (key::text[])[1] ELSE roskva.key_text(key) END, 1024), encode(sha256(image), 'base64')
		FROM roskva.read_range($1, $2, $3, $4)`
	type entry struct{ key, shown, hash string }
	var (
		e       entry
		entries []entry
		hashes  = map[string]string{}
		args    = []any{d.Table, columns, s.after, s.upto}
		into    = []any{&e.key, &e.shown, &e.hash}
	)
	note := func(keys *wire.Keys, e entry) {
		if c.inFlight[row{d.Table, e.key}] {
			return
		}
		if keys.Count++; len(keys.First) < firstKeys {
			keys.First = append(keys.First, e.shown)
		}
	}
	if err := c.primary.each(ctx, sql, args, into, func() { entries, hashes[e.key] = append(entries, e), e.hash }); err != nil {
		return err
	}
	err := c.region.each(ctx, sql, args, into, func() {
		if hash, ok := hashes[e.key]; !ok {
			note(&d.Extra, e)
		} else if delete(hashes, e.key); hash != e.hash {
			note(&d.Different, e)
		}
	})
	for _, e := range entries {
		if _, unmatched := hashes[e.key]; unmatched {
			note(&d.Missing, e)
		}
	}
	return err
}

// giveWay fails if a migration waits for the locks that keep either snapshot whole.
func (c *comparer) giveWay(ctx context.Context) error {
	if err := c.primary.exec(ctx, "SELECT roskva.give_way()"); err != nil {
		return err
	}
	return c.region.exec(ctx, "SELECT roskva.give_way()")
}
