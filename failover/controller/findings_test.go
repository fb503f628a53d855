package controller

import (
	"testing"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
)

func TestChangedTellsOfAllThatDNSDependsOn(t *testing.T) {
	c := &Controller{probes: newProbes([]config.Region{{Name: "east", Nodes: []config.NodeAddress{{Name: "east-1"}}}})}
	finds := func(ready bool, table *routing.Table) func() {
		return func() {
			c.probes.record("east", routing.Health{NodeStatus: routing.NodeStatus{Name: "east-1", Cell: 1, Ready: ready}, Table: table}, time.Now())
		}
	}
	for _, step := range []struct {
		name string
		do   func()
		want int
	}{
		{"a node gets ready", finds(true, nil), 1},
		{"it stays so", finds(true, nil), 0},
		{"it has a later table", finds(true, &routing.Table{Version: 2}), 1},
		{"it is ready no more", finds(false, nil), 1},
		{"Raft brings a table", c.probes.hurry, 1},
	} {
		if step.do(); len(c.Changed()) != step.want {
			t.Fatalf("%s: %d tokens, want %d", step.name, len(c.Changed()), step.want)
		}
		if step.want > 0 {
			<-c.Changed()
		}
	}
}
