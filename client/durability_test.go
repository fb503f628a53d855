package client

import (
	"fmt"
	"net/http"
	"testing"
)

func TestEveryWriteAsksForItsDurabilityAndReportsWhatItGot(t *testing.T) {
	c := newClient(t, Config{URLs: []string{serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"durability": %q}`, r.URL.RawQuery)
	})}})
	for want, option := range map[string]WriteOption{"durability=regions": Durability(DurabilityRegions), "": Durability("")} {
		got := func(call, level string, err error) {
			if level != want || err != nil {
				t.Errorf("%s asked for %q, want %q: %v", call, level, want, err)
			}
		}
		written, err := c.Put(t.Context(), "a", nil, option)
		got("Put", written.Durability, err)
		written, err = c.Delete(t.Context(), "a", option, IfMatch(1))
		got("Delete", written.Durability, err)
		published, err := c.Publish(t.Context(), []string{"a"}, option)
		got("Publish", published.Durability, err)
		committed, err := c.Txn(t.Context(), func(tx *Tx) error { tx.Delete("a"); return nil }, option)
		got("Txn", committed.Durability, err)
	}
}
