// Package soak samples what a dev cluster uses, and judges whether each quantity levels off.
package soak

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/devcluster"
)

const sampleEvery = 5 * time.Second

// Series is one quantity of one process. A sample that could not be taken is left out.
type Series struct {
	Quantity, Of string
	Values       []float64
	// Leads has the Raft group that the process led at each sample, or nothing.
	Leads []string
}

type sampler struct{ series []Series }

// Sample measures the cluster every few seconds, until stop is called.
func Sample(ctx context.Context, cluster *devcluster.Cluster) (stop func() []Series) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan []Series)
	go func() {
		var s sampler
		for ticks := time.Tick(sampleEvery); ctx.Err() == nil; {
			s.cluster(ctx, cluster)
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
		done <- s.series
	}()
	return func() []Series { cancel(); return <-done }
}

func (s *sampler) add(quantity, of, leads string, value float64) {
	i := slices.IndexFunc(s.series, func(series Series) bool { return series.Quantity == quantity && series.Of == of })
	if i < 0 {
		i, s.series = len(s.series), append(s.series, Series{Quantity: quantity, Of: of})
	}
	s.series[i].Values, s.series[i].Leads = append(s.series[i].Values, value), append(s.series[i].Leads, leads)
}

func (s *sampler) cluster(ctx context.Context, cluster *devcluster.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, sampleEvery)
	defer cancel()
	info := cluster.Info()
	for _, controller := range info.Controllers {
		s.process(ctx, controller.Name, "controllers", controller.URL, cluster.DataDir(controller.Name))
	}
	for _, region := range info.Regions {
		s.database(ctx, region.Name+"-db", region.Database.DSN)
		for _, node := range region.Nodes {
			s.process(ctx, node.Name, fmt.Sprint(region.Name, "/", node.Cell), node.URL, node.Dir)
		}
	}
}

func (s *sampler) process(ctx context.Context, name, group, url, dir string) {
	s.add(raftFolder, name, "", used(dir)/mebibyte)
	metrics, leads := fetch(ctx, url+"/metrics"), ""
	if strings.Contains(metrics, "\nroskva_raft_leader 1\n") {
		leads = group
	}
	for line := range strings.Lines(metrics) {
		metric, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, _ := strconv.ParseFloat(text, 64) // Comments have none.
		switch metric {
		case "process_resident_memory_bytes":
			s.add(memory, name, leads, value/mebibyte)
		case "go_goroutines":
			s.add(goroutines, name, leads, value)
		case "process_open_fds":
			s.add(descriptors, name, leads, value)
		}
	}
}

func (s *sampler) database(ctx context.Context, name, dsn string) {
	conn, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return
	}
	defer conn.Close(ctx)
	const sql = "SELECT (SELECT count(*) FROM roskva.log), pg_total_relation_size('roskva.log'), (SELECT sum(size) FROM pg_ls_waldir())"
	var rows, logBytes, walBytes float64
	if conn.QueryRow(ctx, sql).Scan(&rows, &logBytes, &walBytes) == nil {
		s.add(logRows, name, "", rows)
		s.add(logTable, name, "", logBytes/mebibyte)
		s.add(wal, name, "", walBytes/mebibyte)
	}
}

// fetch returns nothing if there is no whole answer.
func fetch(ctx context.Context, url string) string {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return ""
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return ""
	}
	return string(body)
}

// used counts blocks, since Raft's store doubles its file's length long before it writes there.
func used(dir string) (bytes float64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // A snapshot may go meanwhile.
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) == nil {
			bytes += 512 * float64(stat.Blocks)
		}
		return nil
	})
	return bytes
}
