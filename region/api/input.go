package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/auth"
)

// body reads the request's body, which the config key setting limits.
func (r request) body(w http.ResponseWriter, setting string, limit int) ([]byte, error) {
	if r.ContentLength <= int64(limit) {
		data, err := r.readAll(w, limit)
		if _, refused := errors.AsType[*wire.Problem](err); err == nil || refused {
			return data, err
		}
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge {
			return nil, wire.BadRequestf("the body could not be read to its end: %v", err)
		}
	}
	return nil, tooLarge("the body is past the limit (%s) of %d bytes", setting, limit)
}

func (r request) readAll(w http.ResponseWriter, limit int) ([]byte, error) {
	// A length that is only claimed gets no more memory than this.
	const trusted = 128 << 10
	if r.ContentLength < 0 || r.ContentLength > trusted {
		var body io.Reader = http.MaxBytesReader(w, r.Body, int64(limit))
		if r.ContentLength < 0 && r.pass != nil {
			body = counted{body, r.pass}
		}
		return io.ReadAll(body)
	}
	data := make([]byte, r.ContentLength)
	_, err := io.ReadFull(r.Body, data)
	return data, err
}

func tooLarge(format string, args ...any) error {
	return wire.Problemf(http.StatusRequestEntityTooLarge, wire.CodeLimitExceeded, format, args...)
}

// decode reads a JSON body. A field that the route does not know is refused, so that a misspelt condition is not
// taken for none.
func (a *API) decode(w http.ResponseWriter, r request, into any) error {
	data, err := r.body(w, "limits.body_bytes", a.Config.Limits.BodyBytes)
	if err != nil {
		return err
	}
	// An id may stand in a condition and in a write, and the limit is told exactly once the body is decoded.
	if limit := a.Config.Limits.Objects; len(data) > 2*limit && wire.Members(data) > 3*limit+8 {
		return tooLarge("the request has far more ids than the limit (limits.objects) of %d", limit)
	}
	return decodeJSON(data, into)
}

// decodeOptional is decode for a body whose fields all have defaults.
func (a *API) decodeOptional(w http.ResponseWriter, r request, into any) error {
	if r.ContentLength == 0 {
		return nil
	}
	return a.decode(w, r, into)
}

func decodeJSON(data []byte, into any) error {
	// The decoder would turn such bytes into U+FFFD, and so name another object.
	if !utf8.Valid(data) {
		return wire.BadRequestf("the body is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return wire.BadRequestf("the body is not the JSON that this route takes: %v", err)
	}
	if _, err := decoder.Token(); err != io.EOF {
		return wire.BadRequestf("the body goes on after its JSON")
	}
	return nil
}

// idsInBody returns the ids of a body {"ids": […]}, sorted and each once, if the caller may apply verb to them.
func (a *API) idsInBody(w http.ResponseWriter, r request, verb auth.Verb) ([]string, error) {
	var body wire.Read
	if err := a.decode(w, r, &body); err != nil {
		return nil, err
	}
	if len(body.IDs) == 0 {
		return nil, wire.BadRequestf(`the body names no id; send {"ids": ["ID", …]}`)
	}
	if err := a.countObjects(len(body.IDs)); err != nil {
		return nil, err
	}
	slices.Sort(body.IDs)
	ids := slices.Compact(body.IDs)
	return ids, a.permit(r, verb, ids...)
}

func (a *API) countObjects(count int) error {
	if limit := a.Config.Limits.Objects; count > limit {
		return tooLarge("the request has %d ids; the limit (limits.objects) is %d", count, limit)
	}
	return nil
}

// objectID returns the id in the path, if the caller may apply verb to it.
func (a *API) objectID(r request, verb auth.Verb) (string, error) {
	id := strings.TrimPrefix(r.URL.Path, objectPath)
	return id, a.permit(r, verb, id)
}

// permit checks that ids are valid, and that the caller may apply verb to all of them.
func (a *API) permit(r request, verb auth.Verb, ids ...string) error {
	for _, id := range ids {
		if err := wire.CheckID(id, a.Config.Limits.IDBytes); err != nil {
			return wire.Problemf(http.StatusBadRequest, wire.CodeBadID, "%v", err)
		}
		if verb == auth.Write && strings.HasPrefix(id, "_") {
			return wire.Problemf(http.StatusForbidden, wire.CodeForbidden, "%q cannot be written: ids that start with _ are Roskva's own", id)
		}
	}
	return r.granted(verb, ids...)
}

// granted checks the caller's grants.
func (r request) granted(verb auth.Verb, ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	refused, err := r.who.Refused(r.Context(), verb, ids)
	if err == nil && len(refused) > 0 {
		return wire.Problemf(http.StatusForbidden, wire.CodeForbidden, "the credential has no grant to %s %q", verb, refused[0])
	}
	return err
}

// number returns a query parameter, or fallback if it is absent.
func (r request) number(name string, fallback, least, most int64) (int64, error) {
	if !r.query.Has(name) {
		return fallback, nil
	}
	n, err := strconv.ParseInt(r.query.Get(name), 10, 64)
	if err != nil || n < least || n > most {
		return 0, wire.BadRequestf("%s is %q; it must be a whole number from %d to %d", name, r.query.Get(name), least, most)
	}
	return n, nil
}

func etag(version int64) string { return `"` + strconv.FormatInt(version, 10) + `"` }

// parseETag also takes a tag that a shell has stripped of its quotes, or a compressing proxy has made weak.
func parseETag(tag string) (int64, bool) {
	version, err := strconv.ParseInt(strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`), 10, 64)
	return version, err == nil && version >= 0
}
