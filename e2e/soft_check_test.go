//go:build check

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/viper"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/ports"
)

// repeat runs step with 1, 2, 3 and so on, until stop or an error. more waits for 20 further steps, and stop returns
// how many there were.
func repeat(t *testing.T, step func(n int64) error) (more func(), stop func() int64) {
	var (
		steps    atomic.Int64
		stopping atomic.Bool
		running  sync.WaitGroup
	)
	running.Go(func() {
		for ; !stopping.Load(); steps.Add(1) {
			if err := step(steps.Load() + 1); err != nil {
				t.Error(err)
				return
			}
		}
	})
	stop = func() int64 { stopping.Store(true); running.Wait(); return steps.Load() }
	t.Cleanup(func() { stop() })
	return func() {
		t.Helper()
		goal := steps.Load() + 20
		await.That(t, "the work goes on", func() bool { return steps.Load() >= goal || t.Failed() })
	}, stop
}

func TestCheckCurlGetsThroughASoftFailover(t *testing.T) {
	c := startCluster(t)
	east := c.east[0]
	east.put("fixed", "as ever")
	var redirected [2]atomic.Int64
	curl := func(kind int, id, body string, args ...string) (string, error) {
		args = append(args, "-L", "--location-trusted", "-sS", "--noproxy", "*", "-w", "|%{http_code}|%{num_redirects}",
			"-H", "Authorization: Bearer "+east.key, east.url+"/v1/objects/"+id)
		cmd := exec.Command("curl", args...)
		cmd.Stdin = strings.NewReader(body)
		out, err := cmd.CombinedOutput()
		reply, redirects, ok := strings.Cut(string(out), "|200|")
		if err != nil || !ok {
			return "", errors.Join(fmt.Errorf("curl of %s printed %.500s", id, out), err)
		}
		redirected[kind].Add(must(strconv.ParseInt(redirects, 10, 64)))
		return reply, nil
	}
	moreReads, stopReads := repeat(t, func(int64) error {
		got, err := curl(0, "fixed", "")
		if err == nil && got != "as ever" {
			err = fmt.Errorf("curl read %q", got)
		}
		return err
	})
	// The body is too large for the socket's buffers to hide a server that redirects without reading it.
	value := func(n int64) string { return fmt.Sprint(n, strings.Repeat(" ", 500_000)) }
	version := east.put("counter", "0")
	moreWrites, stopWrites := repeat(t, func(n int64) error {
		got, err := curl(1, "counter", value(n), "-X", "PUT", "--data-binary", "@-", "-H", fmt.Sprintf(`If-Match: "%d"`, version))
		if err == nil {
			version = reply{body: got}.version()
		}
		return err
	})

	moreReads()
	moreWrites()
	succeed(t, c.home, "dnsctl", "failover", "--to", "west", "--yes", "--wait")
	moreReads()
	moreWrites()
	stopReads()
	last := stopWrites()
	c.west[0].wantValue("counter", version, value(last))
	if redirected[0].Load() == 0 || redirected[1].Load() == 0 {
		t.Errorf("%d reads and %d writes were redirected", redirected[0].Load(), redirected[1].Load())
	}
}

// forward passes connections from one address to another, until the test ends.
func forward(t *testing.T, from, to string) {
	listener := must(net.Listen("tcp", from))
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(dst, src net.Conn) {
		defer dst.Close()
		_, _ = io.Copy(dst, src) // Either end's close ends it.
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", to); err != nil {
				_ = near.Close()
			} else {
				go pass(far, near)
				go pass(near, far)
			}
		}
	}()
}

// manualsPooler sets the manual's example up in a folder and on ports of its own, and returns the application's DSN.
func manualsPooler(c *cluster) string {
	t := c.t
	var pool ports.Pool
	t.Cleanup(pool.Release)
	databasePort, poolerPort := must(pool.Reserve(databaseHosts[0])), must(pool.Reserve("127.0.0.1"))
	var dsn *url.URL
	for i, region := range c.Info().Regions {
		// The regions must share the application's password.
		pgtest.Exec(t, region.Database.DSN, "CREATE ROLE app LOGIN PASSWORD 'app-secret'; GRANT ALL ON rides TO app")
		dsn = must(url.Parse(region.Database.DSN))
		forward(t, ports.Address(databaseHosts[i], databasePort), dsn.Host)
	}
	// Under root, PgBouncer reloads as a user who cannot enter a test's folder.
	dir := must(os.MkdirTemp("", "roskva-pooler-"))
	t.Cleanup(func() { check(os.RemoveAll(dir)) })
	check(os.Chmod(dir, 0o755))
	here := strings.NewReplacer("/etc/pgbouncer", dir, "5432", fmt.Sprint(databasePort), "6432", fmt.Sprint(poolerPort), "dbname=app", "dbname="+dsn.Path[1:])
	block := func(language, text string) string {
		for _, found := range rig.Blocks(t, "docs/dns.md", language) {
			if strings.Contains(found, text) {
				return here.Replace(found)
			}
		}
		t.Fatalf("docs/dns.md has no %s block with %q", language, text)
		return ""
	}
	write := func(name, text string, mode os.FileMode) {
		check(os.WriteFile(filepath.Join(dir, name), []byte(text), mode))
	}
	write("follow-primary", block("sh", "RELOAD"), 0o755)
	write("pgbouncer.ini", block("ini", "[pgbouncer]"), 0o644)
	write("primary.ini", "", 0o644)
	write("users.txt", `"admin" "admin-secret"`+"\n"+`"app" "app-secret"`+"\n", 0o644)
	write("pgpass", "*:*:*:admin:admin-secret\n", 0o600)

	// The hook fails until the pooler runs.
	config := viper.New()
	config.SetConfigType("yaml")
	check(config.ReadConfig(strings.NewReader(block("yaml", "hook:"))))
	c.giveHook(config.Get("hook"))
	app := fmt.Sprintf("postgres://app:app-secret@127.0.0.1:%d/app?sslmode=disable&default_query_exec_mode=simple_protocol", poolerPort)
	rig.RunPgBouncer(t, filepath.Join(dir, "pgbouncer.ini"), strings.Split(app, "&")[0])
	return app
}

func TestCheckTheManualsPgBouncerFollowsASoftFailover(t *testing.T) {
	c := startClusterWith(t, devcluster.Options{Nodes: 1})
	regions := c.Info().Regions
	for _, region := range regions {
		pgtest.Exec(t, region.Database.DSN, "CREATE TABLE rides (n bigint PRIMARY KEY, port int NOT NULL)")
	}
	succeed(t, c.home, "roskva", "track", "rides", "--replicate")
	conn := must(pgx.Connect(t.Context(), manualsPooler(c)))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })

	var longest time.Duration
	more, stop := repeat(t, func(n int64) error {
		for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
			_, err := conn.Exec(context.Background(), "INSERT INTO rides VALUES ($1, inet_server_port())", n)
			if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "25006" || t.Context().Err() != nil {
				longest = max(longest, time.Since(began))
				return err
			}
		}
	})
	more()
	for _, to := range []string{"west", "east"} {
		c.awaitStatus(to+" could take over", func(s routing.Status) bool { return s.IsSuccessor(to) })
		succeed(t, c.home, "dnsctl", "failover", "--to", to, "--yes")
		more()
	}
	written := stop()
	t.Logf("the longest of %d writes took %v", written, longest)
	for _, region := range regions {
		await.That(t, region.Name+" has every row, from both databases", func() bool {
			return texts(t, region.Database.DSN, "SELECT count(*) || ' ' || count(DISTINCT port) FROM rides")[fmt.Sprint(written, " 2")]
		})
	}
}
