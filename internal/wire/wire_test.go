package wire_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/roskva/roskva/internal/wire"
)

func TestDigest(t *testing.T) {
	var empty wire.Digest
	// The SHA-256 of "abc" begins ba7816bf8f01cfea, and that of "a" ca978112ca1bbdca.
	for want, got := range map[string]wire.Digest{
		"0000000000000000": empty.Toggle("a").Toggle("abc").Toggle("a").Toggle("abc"),
		"ba7816bf8f01cfea": empty.Toggle("abc"),
		"70ef97ad451a7220": empty.Toggle("abc").Toggle("a"),
	} {
		if got.String() != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFramesKeepFalseZeroNullAndEmpty(t *testing.T) {
	for text, frame := range map[string]wire.Frame{
		`{"type":"pong"}`:                                    {Type: wire.FramePong},
		`{"type":"stale","stale":false}`:                     {Type: wire.FrameStale, Stale: new(false)},
		`{"type":"move","url":"u","after_ms":0}`:             {Type: wire.FrameMove, URL: "u", AfterMS: new(int64(0))},
		`{"type":"register","objects":{"a":null,"b":0}}`:     {Type: wire.FrameRegister, Objects: map[string]*int64{"a": nil, "b": new(int64(0))}},
		`{"type":"notify","changed":{},"unknown":["a"]}`:     {Type: wire.FrameNotify, Changed: map[string]int64{}, Unknown: []string{"a"}},
		`{"type":"notify","changed":{"a":9007199254740991}}`: {Type: wire.FrameNotify, Changed: map[string]int64{"a": wire.MaxVersion}},
	} {
		if got, err := json.Marshal(frame); err != nil || string(got) != text {
			t.Errorf("got %s, %v; want %s", got, err, text)
		}
		var back wire.Frame
		if err := json.Unmarshal([]byte(text), &back); err != nil || !reflect.DeepEqual(back, frame) {
			t.Errorf("%s was read as %+v, %v", text, back, err)
		}
	}
}

func TestCheckID(t *testing.T) {
	for _, id := range []string{"a", "doc/1 ?#", "öööö"} {
		if err := wire.CheckID(id, 8); err != nil {
			t.Errorf("%q: %v", id, err)
		}
	}
	for id, want := range map[string]string{
		"": "empty", "ööööa": "9 bytes", "a\xff": "not UTF-8", "a\r\n": "control", "a\x00": "control", "a\u0085": "control",
	} {
		if err := wire.CheckID(id, 8); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", id, err, want)
		}
	}
}

func TestAProblemSurvivesTheTrip(t *testing.T) {
	for _, tc := range []struct {
		status                int
		retryAfter, challenge string
	}{
		{http.StatusBadRequest, "", ""},
		{http.StatusUnauthorized, "", "Bearer"},
		{http.StatusTooManyRequests, "1", ""},
		{http.StatusServiceUnavailable, "1", ""},
	} {
		sent, w := wire.Problemf(tc.status, wire.CodeBadID, "the id %q", "<a>"), httptest.NewRecorder()
		sent.Write(w)
		h := w.Header()
		if h.Get("Content-Type") != "application/problem+json" || h.Get("Retry-After") != tc.retryAfter || h.Get("WWW-Authenticate") != tc.challenge {
			t.Errorf("%d has the headers %v", tc.status, h)
		}
		if got := readProblem(w); *got != *sent {
			t.Errorf("got %+v, want %+v", got, sent)
		}
	}
}

func TestAProxysErrorPageBecomesAProblemWithNoCode(t *testing.T) {
	for _, page := range []string{"", "<html>Bad Gateway</html>", `{"message":"no upstream"}`} {
		w := httptest.NewRecorder()
		http.Error(w, page, http.StatusBadGateway)
		if got := readProblem(w); got.Status != http.StatusBadGateway || got.Code != "" || !strings.Contains(got.Detail, "502") {
			t.Errorf("%q gave %+v", page, got)
		}
	}
}

func readProblem(w *httptest.ResponseRecorder) *wire.Problem {
	resp := w.Result()
	defer resp.Body.Close()
	return wire.ReadProblem(resp)
}

func TestBearer(t *testing.T) {
	for header, want := range map[string]string{
		"Bearer key": "key", "bearer Key": "Key", "BEARER   key ": "key", "Bearer": "", "Basic key": "", "key": "", "": "",
	} {
		if got := wire.Bearer(&http.Request{Header: http.Header{"Authorization": {header}}}); got != want {
			t.Errorf("%q: got %q, want %q", header, got, want)
		}
	}
}
