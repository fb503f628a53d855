package fence

import (
	"context"
	"encoding/json"
	"fmt"
)

// Cut says exactly which transactions of earlier epochs belong to the history that Epoch continues.
type Cut struct {
	Epoch        int64           `json:"epoch"`
	Transactions json.RawMessage `json:"transactions"`
}

// Gap is how a database differs from a cut. With the zero Gap it stands at the cut, and can follow.
type Gap struct {
	// Stranded counts the write requests that it holds beyond the cut.
	Stranded int64
	// Short says that it lacks some within the cut.
	Short bool
}

// Cut returns the latest cut that the database has.
func (f *Fence) Cut(ctx context.Context) (Cut, error) {
	var cut Cut
	if err := f.db.Control.QueryRow(ctx, "SELECT epoch, cut FROM roskva.epoch").Scan(&cut.Epoch, &cut.Transactions); err != nil {
		return cut, fmt.Errorf("read the cut: %w", err)
	}
	return cut, nil
}

// Compare holds the database against the cut of an epoch that it has not entered.
func (f *Fence) Compare(ctx context.Context, cut Cut) (Gap, error) {
	var gap Gap
	// A link may enter the epoch at any moment, and the epoch's own entries lie beyond its cut.
	err := f.db.Control.QueryRow(ctx, `SELECT coalesce(max(stranded), 0), coalesce(bool_or(short), false)
		FROM roskva.epoch, roskva.compare($2) WHERE epoch < $1`, cut.Epoch, cut.Transactions).Scan(&gap.Stranded, &gap.Short)
	if err != nil {
		return gap, fmt.Errorf("compare the log with the cut of epoch %d: %w", cut.Epoch, err)
	}
	return gap, nil
}
