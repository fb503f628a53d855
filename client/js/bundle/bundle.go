// Package bundle holds the TypeScript library as one JavaScript module, for pages that have no build step.
package bundle

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // For go:embed.
	"fmt"
	"net/http"
	"time"
)

// JS is the module. `npm run bundle` in client/js makes it.
//
//go:embed roskva.js
var JS []byte

// Handler serves JS to pages of any origin. Browsers check their copy on each use, so an upgrade reaches them at once.
func Handler() http.Handler {
	tag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(JS))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", "text/javascript; charset=utf-8")
		header.Set("Access-Control-Allow-Origin", "*")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", tag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(JS))
	})
}
