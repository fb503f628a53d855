package devcluster

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/wire"
)

// TestMain lets the test binary stand in for roskva, so that these tests are of the harness alone. A stand-in reads
// its config with the product's loader, listens where that says, and reports that all is well.
func TestMain(m *testing.M) {
	roles := map[string]func([]string) error{"serve": standInNode, "controller": standInController, "supervise": supervise}
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		fmt.Println(roles[os.Args[1]](os.Args[2:]))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func loadNode(args []string) (config.Node, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.NodeFlags(flags)
	if err := flags.Parse(args); err != nil {
		return config.Node{}, err
	}
	return config.LoadNode(flags)
}

func standInNode(args []string) error {
	c, err := loadNode(args)
	if err != nil {
		return err
	}
	return listen(c.Listen, c.PeerListen, func(http.ResponseWriter, *http.Request) {})
}

func standInController(args []string) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.ControllerFlags(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	c, err := config.LoadController(flags)
	if err != nil {
		return err
	}
	s := status{Primary: c.Regions[0].Name}
	for i, region := range c.Regions {
		s.Regions = append(s.Regions, regionStatus{Name: region.Name, State: "up", Writable: i == 0})
		if i > 0 {
			s.Successors = append(s.Successors, region.Name)
		}
	}
	return listen(c.Listen, c.PeerListen, func(w http.ResponseWriter, r *http.Request) {
		if wire.Bearer(r) != c.OperatorTokens[0].Token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		wire.WriteJSON(w, http.StatusOK, s)
	})
}

func listen(public, peer string, handler http.HandlerFunc) error {
	listener, err := net.Listen("tcp", peer)
	if err != nil {
		return err
	}
	go func() { _ = http.Serve(listener, handler) }()
	return http.ListenAndServe(public, handler)
}

// supervise runs a cluster on the folder until it is killed.
func supervise(args []string) error {
	if _, err := Start(context.Background(), Options{Dir: args[0], Regions: []string{"solo"}, Nodes: 1}); err != nil {
		return err
	}
	time.Sleep(5 * time.Minute)
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", what)
		}
	}
}
