package bundle

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAPageOfAnyOriginGetsTheModuleOnce(t *testing.T) {
	request := httptest.NewRequest(http.MethodGet, "/roskva.js", nil)
	first := httptest.NewRecorder()
	Handler().ServeHTTP(first, request)
	header := first.Header()
	if !bytes.Equal(first.Body.Bytes(), JS) || header.Get("Access-Control-Allow-Origin") != "*" ||
		!strings.HasPrefix(header.Get("Content-Type"), "text/javascript") {
		t.Fatalf("got %d bytes of %d, with %v", first.Body.Len(), len(JS), header)
	}

	request.Header.Set("If-None-Match", header.Get("ETag"))
	second := httptest.NewRecorder()
	Handler().ServeHTTP(second, request)
	if second.Code != http.StatusNotModified {
		t.Fatalf("a page that has the module got status %d", second.Code)
	}
}
