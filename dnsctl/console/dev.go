package console

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/roskva/roskva/internal/wire"
)

const maxFaultBytes = 1 << 10

// supervisor is the `roskva dev` that runs this controller. The page cannot call it, since it has another origin.
type supervisor struct {
	url       string
	transport *http.Transport
}

// newSupervisor uses a bare transport, which knows no proxy and follows no redirect, so the token stays on loopback.
func newSupervisor(url string) supervisor {
	return supervisor{url: url, transport: &http.Transport{DisableKeepAlives: true}}
}

// state answers with the processes that run, and the regions that are cut off.
func (s supervisor) state(w http.ResponseWriter, r *http.Request) error {
	return s.forward(w, r, http.MethodGet, "/state")
}

// act has a fault made or mended, and answers when that is done.
func (s supervisor) act(w http.ResponseWriter, r *http.Request) error {
	var fault struct {
		Action string `json:"action"`
		Target string `json:"target"`
	}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxFaultBytes)).Decode(&fault)
	if err != nil || !slices.Contains([]string{"kill", "start", "cut", "heal"}, fault.Action) {
		return wire.BadRequestf(`the body must be JSON with a "target", and an "action" of kill, start, cut or heal`)
	}
	return s.forward(w, r, http.MethodPost, "/"+fault.Action+"?target="+url.QueryEscape(fault.Target))
}

func (s supervisor) forward(w http.ResponseWriter, r *http.Request, method, path string) error {
	request, err := http.NewRequestWithContext(r.Context(), method, s.url+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+wire.Bearer(r))
	reply, err := s.transport.RoundTrip(request)
	if err != nil {
		return wire.Problemf(http.StatusBadGateway, wire.CodeUnavailable, "roskva dev does not answer; see whether it still runs: %v", err)
	}
	defer reply.Body.Close()
	if reply.StatusCode >= http.StatusMultipleChoices {
		// Its 401 must not pass for this controller's, at which the page signs out.
		return wire.Problemf(http.StatusBadGateway, wire.CodeUnavailable, "roskva dev refuses: %s", wire.ReadProblem(reply).Detail)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.StatusCode)
	_, _ = io.Copy(w, reply.Body) // The page notices a reply that is cut short.
	return nil
}
