// Package conflicts shows an operator the stranded transactions that were parked, and applies or discards them.
package conflicts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
)

// MaxPage is the most conflicts, or changes of one, that a call takes or gives.
const MaxPage = 1000

const conflictColumns = "txn, outcome, reason, settled_at, origin, at, writes, first"

// Desk works on one region's database. Its reads need no fence, and lock no row. What it refuses is a *wire.Problem.
type Desk struct {
	DB *database.DB
	// Regions names the regions by their numbers.
	Regions map[int]string
}

// Page asks for the conflicts after an earlier page's Next.
type Page struct {
	After string
	Limit int
	// All adds, after those that are parked, those that no longer are or never were.
	All bool
}

// List returns the parked conflicts in the order in which they were made.
func (d Desk) List(ctx context.Context, page Page) (list wire.Conflicts, err error) {
	if list.Stale, err = d.stale(ctx); err != nil {
		return list, err
	}
	list.Conflicts = []wire.Conflict{}
	rows, _ := d.DB.Users.Query(ctx, "SELECT "+conflictColumns+", cursor FROM (SELECT cursor, (conflict).* FROM roskva.list_conflicts($1, $2, $3)) page",
		page.After, page.All, page.Limit+1)
	defer rows.Close()
	var cursor string
	for rows.Next() {
		if len(list.Conflicts) == page.Limit {
			list.Next = &cursor
			continue
		}
		conflict, err := d.scan(rows, &cursor)
		if err != nil {
			return list, fmt.Errorf("list the conflicts: %w", err)
		}
		list.Conflicts = append(list.Conflicts, conflict)
	}
	if err := rows.Err(); database.InClass(err, database.ClassData) {
		return list, wire.BadRequestf("after is not the next of an earlier page")
	} else if err != nil {
		return list, fmt.Errorf("list the conflicts: %w", database.Explain(err))
	}
	return list, nil
}

// stale says whether another region may be writing. It is a statement of its own, so that no read holds the fence's lock.
func (d Desk) stale(ctx context.Context) (stale bool, err error) {
	if err := d.DB.Users.QueryRow(ctx, "SELECT roskva.open_epoch() IS NULL").Scan(&stale); err != nil {
		return false, fmt.Errorf("reach the database: %w", database.Explain(err))
	}
	return stale, nil
}

// scan reads conflictColumns, and then more.
func (d Desk) scan(row pgx.Row, more ...any) (c wire.Conflict, err error) {
	var (
		origin *int
		at     *time.Time
		first  []string
	)
	if err := row.Scan(append([]any{&c.ID, &c.Outcome, &c.Reason, &c.SettledAt, &origin, &at, &c.Writes, &first}, more...)...); err != nil {
		return c, err
	}
	if c.SettledAt = c.SettledAt.UTC(); origin == nil {
		return c, nil
	}
	c.Region, c.At, c.Summary = cmp.Or(d.Regions[*origin], fmt.Sprint("number ", *origin)), at.UTC(), strings.Join(first, ", ")
	if rest := c.Writes - int64(len(first)); rest > 0 {
		c.Summary += fmt.Sprintf(" and %d more", rest)
	}
	return c, nil
}

func (d Desk) find(ctx context.Context, tx pgx.Tx, id string) (wire.Conflict, error) {
	if !isID(id) {
		return wire.Conflict{}, unknown(id)
	}
	conflict, err := d.scan(tx.QueryRow(ctx, "SELECT "+conflictColumns+" FROM roskva.conflicts WHERE txn = $1", id))
	if errors.Is(err, pgx.ErrNoRows) {
		err = unknown(id)
	}
	return conflict, err
}

// idForm keeps from the database what it could not even take as text.
var idForm = regexp.MustCompile(`^[ -~]{1,80}$`)

func isID(id string) bool { return idForm.MatchString(id) }

func unknown(id string) error {
	return wire.Problemf(http.StatusNotFound, wire.CodeNotFound, "there is no conflict %.80q; roskva conflicts list shows them", id)
}
