package metrics_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/region/metrics"
)

type standing struct{ replication *routing.Replication }

func (standing) Table() (routing.Table, context.Context) {
	return routing.Table{Epoch: 3, Primary: "east"}, context.Background()
}

func (s standing) Replication() (routing.Replication, bool) {
	if s.replication == nil {
		return routing.Replication{}, false
	}
	return *s.replication, true
}

type sessions struct{}

func (sessions) Count() int { return 7 }
func (sessions) Bytes() int { return 4096 }

func scrape(t *testing.T, region string, s standing, lines ...string) string {
	t.Helper()
	w := httptest.NewRecorder()
	metrics.Handler(region, s, sessions{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, line := range lines {
		if !strings.Contains(w.Body.String(), "\n"+line+"\n") {
			t.Errorf("no line %s in:\n%s", line, w.Body)
		}
	}
	return w.Body.String()
}

func TestAScrapeHasTheLinksAndNoFreeText(t *testing.T) {
	text := scrape(t, "west", standing{&routing.Replication{
		Links: []routing.Link{
			{Peer: "east", LagMS: 1500, RetainedBytes: 4096, Waiting: "private.salaries lacks a column", Cause: routing.CauseSchema},
			{Peer: "north"},
			{Peer: "south", Waiting: "private", Cause: "private"},
		},
		Resync: &routing.Resync{Table: "private.salaries", Rows: 10, Total: 40, Copied: 7}, Conflicts: 2, Unreplicated: []string{"private.notes"},
	}},
		"roskva_epoch 3", "roskva_primary 0", "roskva_conflicts 2", "roskva_sessions 7", "roskva_session_bytes 4096",
		`roskva_link_lag_seconds{peer="east"} 1.5`, `roskva_link_retained_bytes{peer="east"} 4096`,
		`roskva_link_waiting{cause="schema",peer="east"} 1`, `roskva_link_waiting{cause="failing",peer="east"} 0`,
		`roskva_link_waiting{cause="failing",peer="north"} 0`, `roskva_link_waiting{cause="failing",peer="south"} 1`,
		"roskva_resync_running 1", "roskva_resync_compared_rows 10", "roskva_resync_expected_rows 40", "roskva_resync_copied_rows 7")
	if strings.Contains(text, "private") {
		t.Errorf("free text is exposed:\n%s", text)
	}
}

func TestWhatIsNotKnownIsNotShownAsZero(t *testing.T) {
	if text := scrape(t, "east", standing{}, "roskva_primary 1"); strings.Contains(text, "roskva_conflicts") {
		t.Error(text)
	}
}
