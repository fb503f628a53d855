// Package httpserve runs the HTTP servers of nodes and controllers, whose errors are all problem documents.
package httpserve

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/roskva/roskva/internal/wire"
)

// Listen binds addr, which is the value of the config key setting.
func Listen(setting, addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; free that address, or set %s to another", err, setting)
	}
	return listener, nil
}

// Handler either writes a reply or returns an error. One that is no *wire.Problem is sent as a 503.
type Handler func(http.ResponseWriter, *http.Request) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		wire.AsProblem(err).Write(w)
	}
}

// Alive answers /healthz.
func Alive(w http.ResponseWriter, _ *http.Request) error {
	wire.WriteJSON(w, http.StatusOK, map[string]bool{"alive": true})
	return nil
}

// Routes serves handlers by "METHOD /path". A path that ends in a slash also serves all below it. Unlike
// http.ServeMux, it does not redirect paths that hold "//" or "..", which are ordinary in ids.
func Routes(handlers map[string]Handler) Handler {
	paths := map[string]map[string]Handler{}
	var prefixes []string
	for pattern, handler := range handlers {
		method, path, _ := strings.Cut(pattern, " ")
		if paths[path] == nil {
			paths[path] = map[string]Handler{}
		}
		paths[path][method] = handler
		if method == http.MethodGet {
			paths[path][http.MethodHead] = handler
		}
		if strings.HasSuffix(path, "/") {
			prefixes = append(prefixes, path)
		}
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		methods, ok := paths[strings.TrimSuffix(r.URL.Path, "/")]
		if !ok {
			i := slices.IndexFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(r.URL.Path, prefix) })
			if i < 0 {
				return wire.Problemf(http.StatusNotFound, wire.CodeNotFound, "there is no route %q", r.URL.Path)
			}
			methods = paths[prefixes[i]]
		}
		if handler, ok := methods[r.Method]; ok {
			return handler(w, r)
		}
		allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		w.Header().Set("Allow", allowed)
		return wire.Problemf(http.StatusMethodNotAllowed, wire.CodeMethodNotAllowed, "this route takes %s, not %s", allowed, r.Method)
	}
}
