package load

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/failover/drill/check"
)

//go:embed reading.sql
var readingSQL string

//go:embed unsignalled.sql
var unsignalledSQL string

// ReadPrimary returns what a region holds whose fence is open both before and after, or an error if there is none.
func (l *Load) ReadPrimary(ctx context.Context) (check.Reading, error) {
	for i := range l.databases {
		if epoch := l.openEpoch(ctx, i); epoch != 0 {
			if reading, err := l.read(ctx, i); err != nil || l.openEpoch(ctx, i) == epoch {
				return reading, err
			}
		}
	}
	return check.Reading{}, errors.New("no region admits writes")
}

func (l *Load) openEpoch(ctx context.Context, region int) (epoch int64) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = l.databases[region].QueryRow(ctx, "SELECT coalesce(roskva.open_epoch(), 0)").Scan(&epoch) // One that is down admits nothing.
	return epoch
}

// ReadAll returns what each region holds, the primary first. It is for when the writers have stopped, and fails while
// versions are still to change.
func (l *Load) ReadAll(ctx context.Context) ([]check.Reading, error) {
	for i, region := range l.info.Regions {
		var waiting bool
		if err := l.databases[i].QueryRow(ctx, unsignalledSQL).Scan(&waiting); err != nil {
			return nil, fmt.Errorf("read %s: %w", region.Name, err)
		} else if waiting {
			return nil, fmt.Errorf("%s has changed rows whose ids are not published", region.Name)
		}
	}
	primary, err := l.ReadPrimary(ctx)
	readings := []check.Reading{primary}
	for i, region := range l.info.Regions {
		if err == nil && region.Name != primary.Region {
			var reading check.Reading
			reading, err = l.read(ctx, i)
			readings = append(readings, reading)
		}
	}
	return readings, err
}

func (l *Load) read(ctx context.Context, region int) (check.Reading, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reading := check.Reading{Region: l.info.Regions[region].Name, At: time.Now(), Objects: map[string]check.Object{}}
	var id string
	var object check.Object
	rows, _ := l.databases[region].Query(ctx, readingSQL, watchedIDs()) // ForEachRow has its error.
	if _, err := pgx.ForEachRow(rows, []any{&id, &object.Version, &object.Value}, func() error {
		reading.Objects[id] = object
		return nil
	}); err != nil {
		return reading, fmt.Errorf("read %s: %w", reading.Region, err)
	}
	return reading, nil
}

// Parked returns the ids that parked transactions write.
func Parked(r check.Reading) map[string]bool {
	parked := map[string]bool{}
	for id := range r.Objects {
		if id, ok := strings.CutPrefix(id, "parked "); ok {
			parked[id] = true
		}
	}
	return parked
}

// Lasts says whether a write's object is one that nothing changes or deletes later.
func Lasts(w check.Write) bool {
	return strings.HasPrefix(w.ID, transferPrefix) || strings.HasPrefix(w.ID, paymentPrefix)
}

// Balance holds each balance, and the observer's total, against the records. It is for a region that has come to rest.
func Balance(r check.Reading) (audits []check.Audit) {
	var owed [accounts]int64
	var total int64
	for id, object := range r.Objects {
		var t transfer
		if strings.HasPrefix(id, transferPrefix) && json.Unmarshal([]byte(object.Value), &t) == nil {
			owed[t.Payer], owed[t.Payee], total = owed[t.Payer]-t.Amount, owed[t.Payee]+t.Amount, total+t.Amount
		}
	}
	figure := func(id string) int64 { return number([]byte(r.Objects[id].Value)) }
	audit := func(id string, want int64) {
		audits = append(audits, check.Audit{At: r.At, Where: r.Region, What: id, Got: figure(id), Want: want})
	}
	audit(totalID, total)
	for n := range accounts {
		audit(accountID(n), owed[n])
		audit(fmt.Sprint("account ", n), figure(fmt.Sprint("owed to account ", n)))
	}
	return audits
}
