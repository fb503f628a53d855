// Package orders is an example application: a kitchen's live order screen. All that its backend does is to serve
// the page, and to mint the page's JWT. The page reads, writes and watches the orders in Roskva itself.
package orders

import (
	"cmp"
	"embed"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/roskva/roskva/client/js/bundle"
)

//go:embed page
var page embed.FS

// Config says which deployment the page uses.
type Config struct {
	// Regions are tried in this order, unless the page's address names one as ?region=.
	Regions []Region
	// JWTSecret is one of the nodes' jwt.secrets.
	JWTSecret string
	// TokenLife is how long a JWT lasts. The default is 15 minutes.
	TokenLife time.Duration
}

// Region is where a browser reaches one region.
type Region struct {
	Name string   `json:"name"`
	URLs []string `json:"urls"`
}

// Handler serves the application. It lets everyone in, so it is for loopback only.
func Handler(cfg Config) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /roskva.js", bundle.Handler())
	mux.HandleFunc("GET /regions", cfg.regions)
	mux.HandleFunc("POST /token", cfg.token)
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; connect-src *")
		http.ServeFileFS(w, r, page, path.Join("page", r.URL.Path))
	})
	return mux
}

func (cfg Config) regions(w http.ResponseWriter, r *http.Request) {
	first := max(0, slices.IndexFunc(cfg.Regions, func(region Region) bool { return region.Name == r.FormValue("region") }))
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(slices.Concat(cfg.Regions[first:], cfg.Regions[:first])) // It fails only when the page has gone.
}

// token is where a real application checks its own login, and grants what that user may see.
func (cfg Config) token(w http.ResponseWriter, _ *http.Request) {
	grants := []string{"kitchen/*"}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"sub":   "cook",
		"exp":   time.Now().Add(cmp.Or(cfg.TokenLife, 15*time.Minute)).Unix(),
		"watch": grants,
		"read":  grants,
		"write": grants,
	}).SignedString([]byte(cfg.JWTSecret))
	if err != nil {
		http.Error(w, "the JWT cannot be signed: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/jwt")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write([]byte(token)) // It fails only when the page has gone.
}
