package observer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/writer"
	"github.com/roskva/roskva/replication/observers"
	"github.com/roskva/roskva/replication/store"
)

const (
	// pathLength is how many runs of a chain are remembered: enough to show a cycle.
	pathLength     = 8
	maxErrorRunes  = 1000
	longestBackoff = time.Hour
	// firstMS is when the clock in versions starts.
	firstMS = 1735689600000
)

// Commit writes a run's changes together with its acknowledgement, and returns the versions of those that are no checks.
func (s *Service) Commit(ctx context.Context, name, token string, request writer.Request) (writer.Result, error) {
	c, err := s.open(ctx, name, token)
	if err != nil {
		return writer.Result{}, err
	}
	ack := observers.Ack{Version: c.Version, Round: c.Round}
	for _, change := range request.Changes {
		// A run that has read a later version has run for that one.
		if change.ID == c.ID && change.Expect != nil {
			ack.Version = max(ack.Version, *change.Expect)
		}
		if change.Kind != store.Check && ack.Trail == nil {
			path := append(c.Trail.Path, wire.Step{Observer: name, ID: c.ID})
			ack.Trail = &observers.Trail{Depth: c.Trail.Depth + 1, Path: path[max(0, len(path)-pathLength):]}
		}
	}
	return s.acknowledge(ctx, name, c, ack, request)
}

// Fail records that a run has failed. Its object backs off, or is set aside.
func (s *Service) Fail(ctx context.Context, name, token, why string) (wire.Failure, error) {
	c, err := s.open(ctx, name, token)
	if err != nil {
		return wire.Failure{}, err
	}
	limits := s.cfg.Node.Observers
	why = fmt.Sprintf("%.*s", maxErrorRunes, strings.ReplaceAll(cmp.Or(why, "no reason was given"), "\x00", "\uFFFD")) // jsonb has no NUL.
	failure := observers.Failure{Failed: c.Version, Attempts: c.Attempts + 1, Error: why, Aside: c.Attempts+1 >= limits.Attempts}
	failure.WaitMS = min(min(limits.Backoff, longestBackoff).Milliseconds()<<min(c.Attempts, 32), longestBackoff.Milliseconds())
	// While writes are off, runs fail through no fault of their objects, which must not be set aside for that.
	if _, err := s.acknowledge(ctx, name, c, observers.Ack{Round: c.Round, Failure: &failure}, writer.Request{Account: "observer:" + name}); err != nil {
		return wire.Failure{}, err
	}
	if failure.Aside {
		s.cfg.Log.Warn("an object that keeps failing is set aside; `roskva observers show` lists it", "observer", name)
	}
	return wire.Failure{ID: c.ID, Version: c.Version, Attempts: failure.Attempts, Error: why, At: time.Now().UTC(), SetAside: failure.Aside}, nil
}

// open returns the claim in a token, if its observer is still there.
func (s *Service) open(ctx context.Context, name, token string) (claim, error) {
	c, invalid := parseClaim(name, token)
	found, err, _ := s.reads.Do(name, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), orderTimeout)
		defer cancel()
		return s.definition(ctx, name)
	})
	if err != nil {
		return c, err
	}
	switch d := found.(defined); {
	case invalid == nil && time.Since(time.UnixMilli(firstMS+c.IssuedMS)) > s.cfg.Node.TombstoneRetention:
		return c, spent("the claim is older than tombstone_retention")
	case invalid == nil && d.seen < c.Defined:
		return c, nil // This region has yet to hear of it.
	case d.Life == "":
		return c, unknown(name)
	case invalid == nil && d.Life != c.Life:
		return c, spent("the claim is of an earlier observer of that name")
	}
	return c, invalid
}

// defined is an observer as this region has it. Life is empty if there is none.
type defined struct {
	observers.Definition
	// version is what a write must expect, and seen that of a tombstone too.
	version, seen int64
}

func (s *Service) definition(ctx context.Context, name string) (defined, error) {
	object, err := s.cfg.Objects.Get(ctx, observers.Definitions+name)
	d := defined{seen: object.Version}
	if err == nil && object.Live {
		d.version, err = object.Version, json.Unmarshal(object.Value, &d.Definition)
	}
	return d, s.databaseFailed(ctx, err)
}

// acknowledge commits request together with ack, unless the claim is spent.
//
// A failover may have stranded the claimed version. It then comes back as another, which gets a run of its own. So in a
// later epoch a claim holds only while its object is still at that version. The same goes for its observer.
func (s *Service) acknowledge(ctx context.Context, name string, c claim, ack observers.Ack, request writer.Request) (writer.Result, error) {
	id := observers.AckID(c.Life, c.ID)
	request.Changes = append([]store.Change{observers.Replace(id, c.Ack, ack)}, request.Changes...)
	request.Epoch = c.Epoch
	result, err := s.cfg.Writer.Submit(ctx, request)
	table, _ := s.cfg.Table()
	if refused(err) && table.Epoch != c.Epoch {
		if request.Epoch = 0; !c.pin(&request.Changes) {
			return result, spent("the object has changed since the failover")
		}
		request.Changes = append(request.Changes, store.Change{Kind: store.Check, ID: observers.Definitions + name, Expect: &c.Defined})
		result, err = s.cfg.Writer.Submit(ctx, request)
	}
	if err == nil {
		result.Versions = result.Versions[1:]
	}
	if !refused(err) {
		return result, err
	}

	// This region may be behind. The worker then meets a conflict, and hears of the rest when it tries again.
	now, err := s.cfg.Objects.Read(ctx, []string{id}, s.cfg.Node.Limits.BodyBytes+maxErrorRunes)
	switch unconditional := !slices.ContainsFunc(request.Changes[1:], func(c store.Change) bool { return c.Expect != nil }); {
	case err == nil && now[id].Version > c.Ack, unconditional:
		return result, spent("that change is acknowledged already")
	case table.Epoch != c.Epoch:
		return result, spent("an object has changed since the failover")
	}
	return result, wire.Conflictf(
		"an object in `if` is at another version, so nothing was written; read them again, and repeat with the same claim")
}

// pin makes the claimed version a condition of changes, and says whether they can have it.
func (c claim) pin(changes *[]store.Change) bool {
	version := c.Version
	if c.Deleted {
		version = store.Absent
	}
	i := slices.IndexFunc(*changes, func(change store.Change) bool { return change.ID == c.ID })
	if i < 0 {
		*changes = append(*changes, store.Change{Kind: store.Check, ID: c.ID, Expect: &version})
		return true
	}
	own := (*changes)[i].Expect
	(*changes)[i].Expect = &version
	return own == nil || *own == version
}

func refused(err error) bool {
	return err != nil && wire.AsProblem(err).Code == wire.CodePreconditionFailed
}

func spent(why string) error {
	return wire.Problemf(http.StatusConflict, wire.CodeClaimSpent, "%s, so nothing was written; drop the claim", why)
}

// databaseFailed keeps what the database said in the log.
func (s *Service) databaseFailed(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() == nil {
		s.cfg.Log.Warn("cannot serve an observer", "error", err)
	}
	return wire.Unavailablef("the database of %s did not answer", s.cfg.Node.Home().Name)
}
