//go:build check

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
)

func TestCheckTheQuickstartsPageChangesOnUpdate(t *testing.T) {
	const manual = "docs/quickstart.md"
	dsn, sql := pgtest.Owned(t, pgtest.Start(t)), rig.Blocks(t, manual, "sql")
	printed := start(t, t.TempDir(), `ROSKVA_URL=(\S+) ROSKVA_KEY=(\S+)\n`, "serve", "--database", dsn, "--listen", "127.0.0.1:0")
	pgtest.Exec(t, dsn, sql[0]+"SELECT roskva.track('orders')")
	db, err := pgxpool.New(t.Context(), dsn)
	must(t, err)
	t.Cleanup(db.Close)

	page := strings.NewReplacer("http://127.0.0.1:7400", printed[1], "YOUR_KEY", printed[2]).Replace(rig.Blocks(t, manual, "html")[0])
	app := http.NewServeMux()
	app.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	app.HandleFunc("GET /orders/1", func(w http.ResponseWriter, r *http.Request) {
		var order string
		if err := db.QueryRow(r.Context(), "SELECT to_json(orders) FROM orders WHERE id = 1").Scan(&order); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
		fmt.Fprint(w, order)
	})
	server := httptest.NewServer(app)
	t.Cleanup(server.Close)

	tab := openTab(t, server.URL)
	tab.becomes(`document.body.innerText`, "Order 1 is paid.")
	pgtest.Exec(t, dsn, sql[1])
	tab.becomes(`document.body.innerText`, "Order 1 is shipped.")
}
