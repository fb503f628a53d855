// Command campaign runs an application on a dev cluster while a seeded schedule makes faults, and checks Roskva's
// promises after each round of them. With -soak it instead checks that resources level off. See docs/campaign.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

type options struct {
	roskva, in                             string
	seed                                   uint64
	faults, overlap, regions, cells, nodes int
	kinds                                  []string
	// patience bounds each wait for the deployment to recover.
	patience time.Duration
	soak     time.Duration
}

func defaults() options {
	return options{roskva: "bin/roskva", faults: 30, overlap: 3, regions: 2, cells: 1, nodes: 3, patience: 2 * time.Minute}
}

func main() {
	o := defaults()
	flag.StringVar(&o.roskva, "roskva", o.roskva, "the `program` to test")
	flag.StringVar(&o.in, "in", "", "the `folder` to make its own in; the system's temporary one by default")
	flag.Uint64Var(&o.seed, "seed", uint64(rand.Uint32()), "decides the schedule; drawn if not given")
	flag.IntVar(&o.faults, "faults", o.faults, "how many faults to make, at least")
	flag.IntVar(&o.overlap, "overlap", o.overlap, "the most faults at a time")
	flag.IntVar(&o.regions, "regions", o.regions, "2 or 3")
	flag.IntVar(&o.cells, "cells", o.cells, "cells in each region")
	flag.IntVar(&o.nodes, "nodes", o.nodes, "nodes in each cell")
	flag.DurationVar(&o.patience, "patience", o.patience, "how long the deployment may take to recover")
	flag.DurationVar(&o.soak, "soak", 0, "run for this long with a failover each minute, and check that resources level off")
	kinds := flag.String("kinds", "", "the kinds of fault, with commas between; all by default")
	flag.Parse()
	o.kinds = strings.FieldsFunc(*kinds, func(r rune) bool { return r == ',' })

	// These must not end it before it has unmounted its disks.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := run(ctx, o, os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "campaign:", err)
		os.Exit(1)
	}
}
