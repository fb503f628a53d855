package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Codes of problem documents, error frames and refused registrations. They never change.
const (
	CodeBadRequest         = "bad_request"
	CodeBadID              = "bad_id"
	CodeBadFrame           = "bad_frame"
	CodeUnauthorized       = "unauthorized"
	CodeForbidden          = "forbidden"
	CodeNotFound           = "not_found"
	CodeMethodNotAllowed   = "method_not_allowed"
	CodePreconditionFailed = "precondition_failed"
	CodeConflict           = "conflict"
	CodeKeyReused          = "idempotency_key_reused"
	CodeLimitExceeded      = "limit_exceeded"
	CodeOverloaded         = "overloaded"
	CodeTooMany            = "too_many_requests"
	CodeNoPrimary          = "no_primary"
	CodeNoSuccessor        = "no_successor"
	CodeNotPrimary         = "not_primary"
	CodeVersionNotReached  = "version_not_reached"
	CodeOutcomeUnknown     = "outcome_unknown"
	CodeUnavailable        = "unavailable"
)

// HeaderRequestID names a request. A client may set it, and every reply has it.
const HeaderRequestID = "X-Request-Id"

// Problem is an RFC 9457 problem document, and an error.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// RequestID is that of the reply's header, by which the server's log knows the request.
	RequestID string `json:"request_id,omitempty"`
}

// ProblemNoter is an http.ResponseWriter that wants to know which problem it is about to send.
type ProblemNoter interface{ NoteProblem(*Problem) }

// Problemf makes a problem whose detail is formatted as by fmt.Sprintf.
func Problemf(status int, code, format string, args ...any) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// BadRequestf is Problemf for a request that is wrong in itself.
func BadRequestf(format string, args ...any) *Problem {
	return Problemf(http.StatusBadRequest, CodeBadRequest, format, args...)
}

// Conflictf is Problemf for a request that is refused as things stand.
func Conflictf(format string, args ...any) *Problem {
	return Problemf(http.StatusConflict, CodeConflict, format, args...)
}

// Unavailablef is Problemf for a request that may succeed later, or elsewhere.
func Unavailablef(format string, args ...any) *Problem {
	return Problemf(http.StatusServiceUnavailable, CodeUnavailable, format, args...)
}

// AsProblem returns the problem in err's chain, or else one that says that the service is unavailable.
func AsProblem(err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	return Unavailablef("%v", err)
}

func (p *Problem) Error() string { return fmt.Sprintf("%s (%d %s)", p.Detail, p.Status, p.Code) }

// Write sends the problem as the reply, with Retry-After where trying again can help.
func (p *Problem) Write(w http.ResponseWriter) {
	switch p.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if noter, ok := w.(ProblemNoter); ok {
		noter.NoteProblem(p)
	}
	sent := *p // Many requests may share one problem.
	sent.RequestID = w.Header().Get(HeaderRequestID)
	write(w, p.Status, "application/problem+json", &sent)
}

// ReadProblem turns a failed reply into a problem. One that is no problem document, such as a proxy's error
// page, gives a problem with its status and no code.
func ReadProblem(resp *http.Response) *Problem {
	var p Problem
	if err := json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&p); err != nil || p.Code == "" {
		return Problemf(resp.StatusCode, "", "the server answered %s", resp.Status)
	}
	p.Status = resp.StatusCode
	return &p
}

// WriteJSON sends body as a JSON reply.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	write(w, status, "application/json", body)
}

func write(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the caller has gone.
}

// Bearer returns the credential in a request's Authorization header, or "".
func Bearer(r *http.Request) string {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}
