package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/region/writer"
	"github.com/roskva/roskva/replication/store"
)

func (a *API) put(w http.ResponseWriter, r request) error { return a.change(w, r, store.Put) }

func (a *API) delete(w http.ResponseWriter, r request) error { return a.change(w, r, store.Delete) }

func (a *API) change(w http.ResponseWriter, r request, kind store.Kind) (err error) {
	change := store.Change{Kind: kind}
	if change.ID, err = a.objectID(r, auth.Write); err != nil {
		return err
	}
	if change.Expect, err = expectation(r.Header); err != nil {
		return err
	}
	if kind == store.Put {
		if change.Value, err = r.body(w, "limits.value_bytes", a.Config.Limits.ValueBytes); err != nil {
			return err
		}
	}
	result, err := a.write(r, []store.Change{change})
	if err == nil {
		wire.WriteJSON(w, http.StatusOK, wire.Written{ID: change.ID, Version: result.Versions[0], Durability: result.Durability})
	}
	return err
}

func expectation(header http.Header) (*int64, error) {
	match, noneMatch := strings.Join(header.Values("If-Match"), ","), strings.Join(header.Values("If-None-Match"), ",")
	version, valid := parseETag(match)
	switch {
	case header["If-Match"] == nil && header["If-None-Match"] == nil:
		return nil, nil
	case header["If-Match"] == nil && noneMatch == "*":
		return new(store.Absent), nil
	case header["If-None-Match"] == nil && match == "*":
		return new(store.Present), nil
	case header["If-None-Match"] == nil && valid:
		return &version, nil
	}
	return nil, wire.BadRequestf(`a write takes one condition: If-Match: "VERSION", If-Match: * or If-None-Match: *`)
}

func (a *API) publish(w http.ResponseWriter, r request) error {
	ids, err := a.idsInBody(w, r, auth.Write)
	if err != nil {
		return err
	}
	changes := make([]store.Change, len(ids))
	for i, id := range ids {
		changes[i] = store.Change{Kind: store.Publish, ID: id}
	}
	return a.writeMany(w, r, changes)
}

// writeMany commits changes, of which the checks come last, and answers with the new versions.
func (a *API) writeMany(w http.ResponseWriter, r request, changes []store.Change) error {
	result, err := a.write(r, changes)
	return answer(w, published(changes, result), err)
}

func published(changes []store.Change, result writer.Result) wire.Published {
	reply := wire.Published{Versions: make(map[string]int64, len(result.Versions)), Durability: result.Durability}
	for i, version := range result.Versions {
		reply.Versions[changes[i].ID] = version
	}
	return reply
}

func (a *API) write(r request, changes []store.Change) (writer.Result, error) {
	request, err := a.writeRequest(r, changes)
	if err != nil {
		return writer.Result{}, err
	}
	return a.Writer.Submit(r.Context(), request)
}

// writeRequest gives changes the request's durability and idempotency key.
func (a *API) writeRequest(r request, changes []store.Change) (writer.Request, error) {
	if len(r.query["durability"]) > 1 {
		return writer.Request{}, wire.BadRequestf("durability is given more than once; give one")
	}
	durability, err := wire.ParseDurability(cmp.Or(r.query.Get("durability"), a.Config.Durability))
	if err != nil {
		return writer.Request{}, wire.BadRequestf("durability: %v", err)
	}
	request := writer.Request{Request: store.Request{Changes: changes}, Regions: durability == wire.DurabilityRegions, Account: r.who.Account()}
	if key := r.Header.Get(wire.HeaderIdempotencyKey); key != "" {
		// Each subject has keys of its own.
		sum := sha256.Sum256([]byte(r.who.Subject() + "\x00" + key))
		request.Key, request.Fingerprint = base64.RawURLEncoding.EncodeToString(sum[:16]), fingerprint(changes)
	}
	return request, nil
}

// fingerprint is stored with an idempotency key, so it must stay the same for the same changes in every release.
func fingerprint(changes []store.Change) []byte {
	hash := sha256.New()
	for _, change := range changes {
		expect := "any"
		if change.Expect != nil {
			expect = fmt.Sprint(*change.Expect)
		}
		fmt.Fprintf(hash, "%s %s %d %s\n%s", change.Kind, expect, len(change.Value), change.ID, change.Value)
	}
	return hash.Sum(nil)[:16]
}
