package api

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/replication/store"
)

// readMany answers with objects as they were at one moment.
func (a *API) readMany(w http.ResponseWriter, r request) error {
	ids, err := a.idsInBody(w, r, auth.Read)
	if err != nil {
		return err
	}
	a.markRead(w)
	ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
	defer cancel()
	objects, err := query(ctx, a, r.who.Account(), func() (map[string]store.Object, error) { return a.Store.Read(ctx, ids, a.Config.Limits.BodyBytes) })
	if errors.Is(err, store.ErrTooLarge) {
		return tooLarge("the values add up to more than the limit (limits.body_bytes) of %d bytes; read fewer at once", a.Config.Limits.BodyBytes)
	}
	if err != nil {
		return a.databaseFailed(err)
	}
	bytes := 0
	for _, object := range objects {
		bytes += len(object.Value)
	}
	if err := r.pass.Hold(bytes); err != nil {
		return err
	}
	reply := wire.Snapshot{Objects: make(map[string]wire.Stored, len(ids))}
	for _, id := range ids {
		object := objects[id]
		stored := wire.Stored{Version: object.Version, Base64: object.Value}
		if json.Valid(object.Value) && utf8.Valid(object.Value) {
			stored.Value, stored.Base64 = object.Value, nil
		}
		reply.Objects[id] = stored
	}
	wire.WriteJSON(w, http.StatusOK, reply)
	return nil
}

type txnBody struct {
	wire.Txn
	// A null must not pass for 0, which is a condition of its own.
	If map[string]*int64 `json:"if"`
}

// changesOf returns the changes of a transaction, with the checks last, if the caller may make them.
func (a *API) changesOf(r request, body txnBody) ([]store.Change, error) {
	byID := map[string]store.Change{}
	for _, id := range body.Delete {
		if _, both := body.Put[id]; both {
			return nil, wire.BadRequestf("%q is in both put and delete; name it in one", id)
		}
		byID[id] = store.Change{Kind: store.Delete, ID: id}
	}
	for id, value := range body.Put {
		if limit := a.Config.Limits.ValueBytes; len(value) > limit {
			return nil, tooLarge("the value of %q is past the limit (limits.value_bytes) of %d bytes", id, limit)
		}
		byID[id] = store.Change{Kind: store.Put, ID: id, Value: value}
	}
	written := slices.Sorted(maps.Keys(byID))
	var tested []string
	for id, version := range body.If {
		if version == nil || *version < 0 || *version > wire.MaxVersion {
			return nil, wire.BadRequestf("the condition on %q is no version; give the one that was read, or 0 if the object must not exist", id)
		}
		change, isWritten := byID[id]
		if !isWritten {
			change, tested = store.Change{Kind: store.Check, ID: id}, append(tested, id)
		}
		change.Expect = version
		byID[id] = change
	}
	if err := a.countObjects(len(byID)); err != nil {
		return nil, err
	}
	if err := a.permit(r, auth.Write, written...); err != nil {
		return nil, err
	}
	// A condition tells whether an object is at a version, so it takes the right to read it.
	slices.Sort(tested)
	if err := a.permit(r, auth.Read, tested...); err != nil {
		return nil, err
	}
	var changes []store.Change
	for _, id := range slices.Concat(written, tested) {
		changes = append(changes, byID[id])
	}
	return changes, nil
}

func (a *API) txn(w http.ResponseWriter, r request) error {
	var body txnBody
	if err := a.decode(w, r, &body); err != nil {
		return err
	}
	changes, err := a.changesOf(r, body)
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		return wire.BadRequestf(`the body names no object; send {"if": {ID: VERSION}, "put": {ID: JSON}, "delete": [ID]}`)
	}
	err = a.writeMany(w, r, changes)
	if err != nil && wire.AsProblem(err).Code == wire.CodePreconditionFailed {
		return wire.Conflictf(
			"an object in `if` is at another version, so nothing was written; read them again, and repeat")
	}
	return err
}
