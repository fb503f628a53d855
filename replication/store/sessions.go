package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Named is an object with its id.
type Named struct {
	ID string
	Object
}

// SessionRecords returns up to limit records of sessions whose ids come after after, in byte order. List leaves them out.
func (s *Store) SessionRecords(ctx context.Context, after string, limit int) ([]Named, error) {
	rows, _ := s.db.Users.Query(ctx, "SELECT * FROM roskva.session_records($1, $2)", after, limit)
	records, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Named])
	if err != nil {
		return nil, fmt.Errorf("list the records of sessions: %w", err)
	}
	return records, nil
}
