package peer

import (
	"net/http"
	"strconv"

	"github.com/roskva/roskva/internal/wire"
)

// The version of all that peers say to each other. A reply is in the version of its call. One release comes to
// understand a new version, and only the next speaks it, so that the two can run side by side.
const (
	spokenProtocol = 1
	oldestProtocol = 1
	newestProtocol = 1

	protocolHeader = "Roskva-Protocol"
)

// misunderstood says why a call's version is not served, or returns nil. The problem is a 503, since another node may serve it.
func misunderstood(r *http.Request) *wire.Problem {
	text := r.Header.Get(protocolHeader)
	version, err := strconv.Atoi(text)
	switch {
	case text == "":
		return nil // It is no program of ours, but somebody's curl.
	case err != nil:
		return wire.BadRequestf("%s is %q, which is no number", protocolHeader, text)
	case version > newestProtocol:
		return wire.Unavailablef("the caller speaks peer protocol %d, and the process at %s understands up to %d; upgrade that process",
			version, r.Host, newestProtocol)
	case version < oldestProtocol:
		return wire.Unavailablef("the caller speaks peer protocol %d, and the process at %s needs at least %d; upgrade the caller",
			version, r.Host, oldestProtocol)
	}
	return nil
}

// refusal reads a failed reply. A 404 that is no problem document comes from a peer that lacks the route.
func refusal(resp *http.Response) *wire.Problem {
	problem := wire.ReadProblem(resp)
	if problem.Status == http.StatusNotFound && problem.Code == "" {
		problem.Detail = "the process at " + resp.Request.URL.Host + " does not know the call " + resp.Request.URL.Path +
			"; upgrade it if it is of an older release, or check that this is the right peer address"
	}
	return problem
}
