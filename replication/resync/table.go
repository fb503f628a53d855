package resync

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/replication/database"
)

const (
	// rangeRows is the size of a range, and so what one row that differs costs in rows.
	rangeRows = 128
	// pageRanges are compared in one step, and runRanges at the most are copied at once.
	pageRanges = 64
	runRanges  = 16
	// clearRows of a range are deleted in one transaction.
	clearRows = 10_000
	// batchBytes of rows are held in memory, and one row more.
	batchBytes = 4 << 20
)

// ErrUnlike says that rows which were just copied do not read back the same.
var ErrUnlike = errors.New("its rows do not read back as they were copied, so a column's type or the key's collation differs from the primary's")

// span is a range of keys: after the one before it, up to and including Upto, or to the end if that is nil.
type span struct {
	Upto   *string
	Rows   int64
	Digest []byte
}

// copy brings one table in line. A row that has yet to be replaced may hold a unique value that another needs. That
// other is left out, and copied in a second pass, when no old row is left.
func (r *run) copy(ctx context.Context, t table) error {
	r.progress.Table = t.Name
	before := r.progress.Rows
	for yield := true; ; yield = false {
		r.progress.Rows = before
		whole := true
		for after, more := (*string)(nil), true; more; more = after != nil {
			r.progress.Total = max(r.progress.Total, r.progress.Rows)
			r.report(r.progress)
			if err := bounded(ctx, func(ctx context.Context) (err error) {
				var done bool
				after, done, err = r.page(ctx, t, after, yield)
				whole = whole && done
				return err
			}); err != nil {
				return err
			}
		}
		if whole {
			r.progress.Total = max(r.progress.Total, r.progress.Rows)
			r.report(r.progress)
			return nil
		}
	}
}

// page compares the next ranges, and copies those that differ. It returns their end, and whether no row had to yield.
func (r *run) page(ctx context.Context, t table, after *string, yield bool) (upto *string, whole bool, err error) {
	if _, err := r.source.Exec(ctx, "SELECT roskva.give_way()"); err != nil {
		return nil, false, err
	}
	rows, _ := r.source.Query(ctx, "SELECT * FROM roskva.cut_ranges($1, $2, $3, $4, $5)", t.Name, t.Columns, after, rangeRows, pageRanges)
	spans, err := pgx.CollectRows(rows, pgx.RowToStructByPos[span])
	if err != nil {
		return nil, false, err
	}
	if n := len(spans); n == 0 || n < pageRanges && spans[n-1].Upto != nil {
		spans = append(spans, span{}) // The primary has nothing beyond, but this database may.
	}
	whole = true
	err = r.transact(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT roskva.resume_resync($1)", r.name); err != nil {
			return err
		}
		same, err := compare(ctx, tx, t, after, spans)
		for first := 0; first < len(spans) && err == nil; {
			end := first + 1
			if !same[first] {
				for end < len(spans) && end-first < runRanges && !same[end] {
					end++
				}
				var done bool
				done, err = r.replace(ctx, tx, t, after, spans[first:end], yield)
				whole = whole && done
			}
			after, first = spans[end-1].Upto, end
		}
		return err
	})
	for _, s := range spans {
		r.progress.Rows += s.Rows
	}
	return spans[len(spans)-1].Upto, whole, err
}

// compare says for each span whether the database has the same rows in it.
func compare(ctx context.Context, tx pgx.Tx, t table, after *string, spans []span) (same []bool, err error) {
	bounds := make([]*string, len(spans))
	for i, s := range spans {
		bounds[i] = s.Upto
	}
	var digest []byte
	rows, _ := tx.Query(ctx, "SELECT * FROM roskva.digest_ranges($1, $2, $3, $4, $5)", t.Name, t.Columns, after, bounds, rangeRows)
	_, err = pgx.ForEachRow(rows, []any{&digest}, func() error {
		same = append(same, bytes.Equal(digest, spans[len(same)].Digest))
		return nil
	})
	return same, err
}

// clear deletes the database's rows in a range, which may be any number. Between chunks it commits, so that a resync that
// is broken off keeps what it has done, and looks to the source, which must neither sit idle nor hold up a migration.
func (r *run) clear(ctx context.Context, tx pgx.Tx, t table, after, upto *string) error {
	for {
		var reached *string
		err := tx.QueryRow(ctx, "SELECT roskva.clear_range($1, $2, $3, $4, $5)", t.Name, t.Columns, after, upto, clearRows).Scan(&reached)
		if err != nil || reached == nil {
			return err
		}
		after = reached
		if _, err := tx.Exec(ctx, "COMMIT AND CHAIN; "+database.Patient); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "SELECT roskva.resume_resync($1)", r.name); err != nil {
			return err
		}
		if _, err := r.source.Exec(ctx, "SELECT roskva.give_way()"); err != nil {
			return err
		}
	}
}

// replace puts the primary's rows in place of the database's, in spans that follow each other.
func (r *run) replace(ctx context.Context, tx pgx.Tx, t table, after *string, spans []span, yield bool) (whole bool, err error) {
	upto := spans[len(spans)-1].Upto
	if err := r.clear(ctx, tx, t, after, upto); err != nil {
		return false, err
	}
	var (
		image []byte
		batch [][]byte
		size  int
	)
	whole = true
	flush := func() error {
		var inserted bool
		err := tx.QueryRow(ctx, "SELECT roskva.insert_rows($1, $2, $3, $4)", t.Name, t.Columns, batch, yield).Scan(&inserted)
		r.progress.Copied += int64(len(batch))
		whole, batch, size = whole && inserted, nil, 0
		return err
	}
	rows, _ := r.source.Query(ctx, "SELECT image FROM roskva.read_range($1, $2, $3, $4)", t.Name, t.Columns, after, upto)
	_, err = pgx.ForEachRow(rows, []any{&image}, func() error {
		if batch, size = append(batch, image), size+len(image); size >= batchBytes {
			return flush()
		}
		return nil
	})
	if err == nil && len(batch) > 0 {
		err = flush()
	}
	if err != nil || !whole {
		return false, err
	}
	same, err := compare(ctx, tx, t, after, spans)
	if err == nil && slices.Contains(same, false) {
		err = ErrUnlike
	}
	return true, err
}
