package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/admission"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/replication/store"
)

const (
	defaultPage  = 1000
	queryTimeout = 10 * time.Second
	// A read that waits for its min_version asks again after pauses that grow between these.
	firstPause, longestPause = 2 * time.Millisecond, 100 * time.Millisecond
)

func (a *API) get(w http.ResponseWriter, r request) error {
	id, err := a.objectID(r, auth.Read)
	if err != nil {
		return err
	}
	minVersion, err := r.number("min_version", 0, 0, wire.MaxVersion)
	if err != nil {
		return err
	}
	a.markRead(w)
	object, err := a.read(r.Context(), r.who.Account(), id, minVersion)
	if err != nil {
		return err
	}
	if !object.Live {
		return wire.Problemf(http.StatusNotFound, wire.CodeNotFound, "there is no object %q", id)
	}
	w.Header().Set("ETag", etag(object.Version))
	held := slices.ContainsFunc(strings.Split(r.Header.Get("If-None-Match"), ","), func(tag string) bool {
		version, _ := parseETag(tag)
		return tag == "*" || version == object.Version
	})
	switch {
	case held:
		w.WriteHeader(http.StatusNotModified)
	case object.Value == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		if err := r.pass.Hold(len(object.Value)); err != nil {
			return err
		}
		// A browser must never take a stored value for a page or a script.
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Length", strconv.Itoa(len(object.Value)))
		_, _ = w.Write(object.Value) // It fails only when the caller has gone.
	}
	return nil
}

// read returns the object at minVersion or later. Reads that ask for the same version share their queries. One that
// names none cannot: a query that began before it may miss a write that its caller has seen.
func (a *API) read(ctx context.Context, account, id string, minVersion int64) (store.Object, error) {
	if minVersion == 0 {
		return a.await(ctx, account, id, 0)
	}
	shared := a.reads.DoChan(fmt.Sprint(minVersion, "/", id), func() (any, error) {
		return a.await(context.WithoutCancel(ctx), account, id, minVersion)
	})
	select {
	case result := <-shared:
		if result.Shared && errors.Is(result.Err, admission.ErrOverloaded) {
			return a.await(ctx, account, id, minVersion) // The refusal may have been another account's.
		}
		return result.Val.(store.Object), result.Err
	case <-ctx.Done():
		return store.Object{}, ctx.Err()
	}
}

func (a *API) await(ctx context.Context, account, id string, minVersion int64) (store.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, a.Config.ReadWait+queryTimeout)
	defer cancel()
	giveUp := time.Now().Add(a.Config.ReadWait)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		object, err := query(ctx, a, account, func() (store.Object, error) { return a.Store.Get(ctx, id) })
		switch {
		case err != nil:
			return object, a.databaseFailed(err)
		case object.Version >= minVersion:
			return object, nil
		case time.Now().After(giveUp):
			return object, wire.Problemf(http.StatusServiceUnavailable, wire.CodeVersionNotReached,
				"this region has %q at version %d, and %d did not arrive within %s", id, object.Version, minVersion, a.Config.ReadWait)
		}
		time.Sleep(pause)
	}
}

func (a *API) list(w http.ResponseWriter, r request) error {
	most := int64(a.Config.Limits.Objects)
	limit, err := r.number("limit", min(defaultPage, most), 1, most)
	if err != nil {
		return err
	}
	prefix, after := r.query.Get("prefix"), r.query.Get("after")
	for name, text := range map[string]string{"prefix": prefix, "after": after} {
		if err := wire.CheckID(text, a.Config.Limits.IDBytes); err != nil && text != "" {
			return wire.Problemf(http.StatusBadRequest, wire.CodeBadID, "%s: %v", name, err)
		}
	}
	if err := r.granted(auth.List, prefix); err != nil {
		return err
	}
	a.markRead(w)
	ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
	defer cancel()
	objects, err := query(ctx, a, r.who.Account(), func() ([]wire.ObjectVersion, error) { return a.Store.List(ctx, prefix, after, int(limit)+1) })
	if err != nil {
		return a.databaseFailed(err)
	}
	bytes := 0
	for _, object := range objects {
		bytes += len(object.ID)
	}
	if err := r.pass.Hold(bytes); err != nil {
		return err
	}
	page := wire.Page{Objects: objects}
	if len(objects) > int(limit) {
		page = wire.Page{Objects: objects[:limit], Next: &objects[limit-1].ID}
	}
	wire.WriteJSON(w, http.StatusOK, page)
	return nil
}

// query reads from the database in the account's turn.
func query[Result any](ctx context.Context, a *API, account string, read func() (Result, error)) (result Result, err error) {
	err = a.Door.Reads.Do(ctx, account, func() (err error) {
		result, err = read()
		return err
	})
	return result, err
}

// markRead sets the headers of every read.
func (a *API) markRead(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "private, no-cache")
	if age, stale := a.Standing.Stale(); stale {
		w.Header().Set(wire.HeaderStale, strconv.Itoa(int(age/time.Second)+1))
	}
}

// databaseFailed keeps the database's address and role out of the reply.
func (a *API) databaseFailed(err error) error {
	if errors.Is(err, admission.ErrOverloaded) {
		return err
	}
	a.Log.Debug("a read failed", "error", err)
	return wire.Unavailablef("the database of region %s does not answer", a.Config.Home().Name)
}
