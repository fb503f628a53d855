package session

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/session/seal"
	"github.com/roskva/roskva/region/writer"
	"github.com/roskva/roskva/replication/store"
)

const recordFormat = 1

// record is what the history says of a session that has moved, been restored or ended. The zero value stands for none.
type record struct {
	Format int `json:"format"`
	seal.Place
	Ended bool `json:"ended,omitempty"`
	// Until is when no token or seal from before the record is valid any more.
	Until time.Time `json:"until"`

	version int64
}

func recordID(id [16]byte) string { return wire.SessionRecords + hex.EncodeToString(id[:]) }

func decodeRecord(object store.Object) (rec record, err error) {
	if !object.Live {
		return rec, nil
	}
	if err := json.Unmarshal(object.Value, &rec); err != nil || rec.Format != recordFormat {
		return record{}, fmt.Errorf("its record is damaged, or has format %d where this node reads %d; upgrade this node", rec.Format, recordFormat)
	}
	rec.version = object.Version
	return rec, nil
}

// record reads this region's copy of a session's record, which may be behind the primary's.
func (s *Service) record(ctx context.Context, id [16]byte) (record, error) {
	object, err := s.cfg.Objects.Get(ctx, recordID(id))
	if err != nil {
		s.cfg.Log.Debug("cannot read a session's record", "error", err)
		return record{}, fmt.Errorf("the database of region %s does not answer", s.home)
	}
	return decodeRecord(object)
}

// confirm returns errSearching unless the primary still has rec, which was just read.
func (s *Service) confirm(ctx context.Context, id [16]byte, rec record) error {
	if s.table().Primary == s.home {
		return nil
	}
	return s.submit(ctx, false, store.Change{Kind: store.Check, ID: recordID(id), Expect: &rec.version})
}

// secure is confirm, and also waits until the successors have rec, if there are any.
func (s *Service) secure(ctx context.Context, id [16]byte, rec record) error {
	return s.submit(ctx, true, store.Change{Kind: store.Check, ID: recordID(id), Expect: &rec.version})
}

// replace writes a session's record, or returns errSearching if the primary no longer has old. It waits for the
// successors, if there are any, so that no failover strands a record that has been acted on.
func (s *Service) replace(ctx context.Context, id [16]byte, old, next record) error {
	next.Format, next.Until = recordFormat, next.Until.UTC()
	value, err := json.Marshal(next)
	if err != nil {
		return err
	}
	return s.submit(ctx, true, store.Change{Kind: store.Put, ID: recordID(id), Value: value, Expect: &old.version})
}

// submit makes changes whose conditions hold, or returns errSearching. The writer would wait for one frozen node of the
// primary region until the request is over. So each attempt is cut short, which turns the writer to the next node.
func (s *Service) submit(ctx context.Context, regions bool, changes ...store.Change) error {
	request := writer.Request{Request: store.Request{Changes: changes}, Regions: regions}
	if regions {
		request.Key, request.Fingerprint = rand.Text(), []byte{0}
	}
	for patience := passTimeout; ; patience = min(2*patience, s.cfg.Node.DurabilityWait) {
		attempt, cancel := context.WithTimeout(ctx, patience)
		_, err := s.cfg.Writer.Submit(attempt, request)
		cutShort := attempt.Err() != nil && ctx.Err() == nil && patience < s.cfg.Node.DurabilityWait
		cancel()
		if err == nil {
			return nil
		}
		switch problem := wire.AsProblem(err); {
		case problem.Code == wire.CodePreconditionFailed:
			return errSearching
		case problem.Code == wire.CodeNoSuccessor && request.Regions:
			request.Regions = false
		case cutShort:
		case problem.Code == wire.CodeOutcomeUnknown && request.Regions && duty.Sleep(ctx, longestPause):
			// The last successor may have been dropped during the wait. The key makes a repeat safe.
		case problem.Code == wire.CodeOutcomeUnknown:
			return wire.Problemf(problem.Status, problem.Code, "the primary region did not confirm the session's record; the request can be repeated safely")
		default:
			return err
		}
	}
}
