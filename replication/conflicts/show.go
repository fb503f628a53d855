package conflicts

import (
	"bytes"
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
)

const (
	// ValueBytes is the size past which a value is cut.
	ValueBytes = 1 << 20
	// partBytes ends a part, once its values add up to that.
	partBytes = 8 << 20
)

// Part asks for the changes of a conflict after an earlier part's Next.
type Part struct {
	ID           string
	After, Limit int
}

// Show sets what a parked transaction found and wrote beside what is there now, all as of one moment.
func (d Desk) Show(ctx context.Context, part Part) (detail wire.ConflictDetail, err error) {
	if detail.Stale, err = d.stale(ctx); err != nil {
		return detail, err
	}
	err = pgx.BeginTxFunc(ctx, d.DB.Users, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) (err error) {
		if detail.Conflict, err = d.find(ctx, tx, part.ID); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, "SELECT * FROM roskva.parked_changes($1, $2, $3, $4, $5)", part.ID, part.After, part.Limit, ValueBytes, partBytes)
		steps, err := pgx.CollectRows(rows, pgx.RowToStructByPos[step])
		detail.Changes = make([]wire.ConflictChange, len(steps))
		for i, s := range steps {
			if detail.Changes[i], detail.Next = s.change(), nil; s.More {
				detail.Next = &s.Step
			}
		}
		return err
	})
	if err != nil {
		return detail, fmt.Errorf("read the conflict: %w", database.Explain(err))
	}
	return detail, nil
}

// step is a row of roskva.parked_changes.
type step struct {
	Step       int
	Action, ID string
	Key        *string
	Columns    []string
	Versions   []*int64
	Cells      [][]byte
	Sizes      []*int
	Differs    []bool
	Changed    bool
	Unreadable *string
	More       bool
}

// The three sides of a step, in the order in which it has them.
const (
	found = iota
	wrote
	current
	sides
)

func (s step) change() wire.ConflictChange {
	c := wire.ConflictChange{Action: s.Action, Changed: s.Changed, Found: s.content(found), Wrote: s.content(wrote), Current: s.content(current)}
	if s.Columns == nil {
		c.ID = s.ID
		return c
	}
	c.Table, c.Key, c.Columns = s.ID, *s.Key, s.Columns
	for i, column := range s.Columns {
		if s.Differs[i] {
			c.Differing = append(c.Differing, column)
		}
	}
	if s.Unreadable != nil {
		c.Unreadable = *s.Unreadable
	}
	return c
}

func (s step) content(side int) *wire.Content {
	switch {
	case s.Versions[side] == nil:
		return nil
	case s.Columns == nil:
		return &wire.Content{Version: *s.Versions[side], Value: s.cell(side)}
	}
	row := make(map[string]*wire.Cell, len(s.Columns))
	for i, column := range s.Columns {
		row[column] = s.cell(i*sides + side)
	}
	return &wire.Content{Row: row}
}

func (s step) cell(i int) *wire.Cell {
	if s.Sizes[i] == nil {
		return nil
	}
	data, text := s.Cells[i], s.Cells[i]
	cell := &wire.Cell{Size: *s.Sizes[i], Cut: *s.Sizes[i] > len(data)}
	// The cut may have gone through a character.
	for cell.Cut && len(data)-len(text) < utf8.UTFMax-1 && !utf8.Valid(text) {
		text = text[:len(text)-1]
	}
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		cell.Text = new(string(text))
	} else {
		cell.Base64 = data
	}
	return cell
}
