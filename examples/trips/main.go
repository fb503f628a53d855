// Command trips is an example application: a small ride service. Each trip is a session, kept in the rider's cookies,
// so it finishes through a soft or a hard failover. The rider, and anyone with the link, follows it live.
//
// Start `roskva dev`, and then in the same folder:
//
//	go run ./examples/trips
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/roskva/roskva/internal/clusterfile"
	"github.com/roskva/roskva/internal/httpserve"
)

func main() {
	file := flag.String("cluster", ".roskva/cluster.json", "the `file` that roskva dev has written")
	port := flag.Int("port", 7551, "the port on 127.0.0.1; 0 picks a free one")
	flag.Parse()
	if err := run(*file, *port); err != nil {
		fmt.Fprintln(os.Stderr, "trips:", err)
		os.Exit(1)
	}
}

func run(file string, port int) error {
	cluster, err := clusterfile.Read(file)
	if err != nil {
		return fmt.Errorf("%w; start `roskva dev` in this folder, or name its file with --cluster", err)
	}
	handler, err := newService(configOf(cluster))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("%w; choose another with --port", err)
	}
	fmt.Printf("Book a trip: http://%s\n", listener.Addr())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return httpserve.Run(ctx, listener, handler, slog.Default())
}

func configOf(cluster clusterfile.Cluster) config {
	cfg := config{apiKey: cluster.APIKey, jwtSecret: cluster.JWTSecret}
	for _, region := range cluster.Regions {
		cfg.regions = append(cfg.regions, region.Name)
		for _, node := range region.Nodes {
			cfg.urls = append(cfg.urls, node.URL)
		}
	}
	return cfg
}
