package devcluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/roskva/roskva/internal/clusterfile"
	"github.com/roskva/roskva/internal/devcluster/proc"
)

func start(t *testing.T, o Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { must(t, c.Stop()) })
	return c
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func execute(ctx context.Context, dsn, sql string) error {
	conn, err := pgconn.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}

func published(t *testing.T, dir string) clusterfile.Cluster {
	t.Helper()
	info, err := clusterfile.Read(filepath.Join(dir, clusterfile.Name))
	must(t, err)
	return info
}

func children(t *testing.T, dir string) []proc.ID {
	t.Helper()
	var r run
	must(t, folder(dir).read(runFile, &r))
	return r.Children
}

func living(ids []proc.ID) (n int) {
	for _, id := range ids {
		if id.Alive() {
			n++
		}
	}
	return n
}

func TestLifeOfACluster(t *testing.T) {
	t.Setenv("ROSKVA_HEARTBEAT", "no duration") // A child that saw this would refuse to start.
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "dev folder")
	c := start(t, Options{Dir: dir, Regions: []string{"East", " west"}, Nodes: 2, Settings: object{"stale_after": 7 * time.Second}})
	t.Setenv("ROSKVA_HEARTBEAT", "")
	first := published(t, dir)
	must(t, execute(ctx, first.Regions[0].Database.DSN, "CREATE TABLE kept ()"))
	east, err := loadNode([]string{"--config", filepath.Join(dir, "config", "east-1.json")})
	must(t, err)

	t.Run("files", func(t *testing.T) {
		if !reflect.DeepEqual(first, c.Info()) || len(first.Controllers) != 3 || first.Controllers[2].Name != "ctl-witness" {
			t.Errorf("cluster.json is %+v", first)
		}
		if info, err := os.Stat(filepath.Join(dir, clusterfile.Name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("cluster.json: %v, %v", info, err)
		}
		if east.StaleAfter != 7*time.Second || east.Regions[1].Number != 2 || east.Keys[0] != first.APIKey {
			t.Errorf("the config of east-1 is %+v", east)
		}
	})

	t.Run("a second supervisor is refused, and disturbs nothing", func(t *testing.T) {
		_, err := Start(ctx, Options{Dir: dir})
		wantError(t, err, "already running", dir)
		if !reflect.DeepEqual(published(t, dir), first) || living(children(t, dir)) != 9 {
			t.Error("the cluster has changed")
		}
	})

	t.Run("cut and heal", func(t *testing.T) {
		reach := func(addr string, patience time.Duration) error {
			resp, err := send(ctx, newClient(patience), http.MethodGet, "http://"+addr, "", nil)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		}
		must(t, Control(ctx, dir, ActionCut, "EAST"))
		for _, addr := range []string{east.Regions[1].Nodes[0].Peer, east.Controllers[1].Peer, east.Controllers[2].Peer} {
			if err := reach(addr, 100*time.Millisecond); !os.IsTimeout(err) {
				t.Errorf("across the cut: got %v, want silence", err)
			}
		}
		short, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		if err := execute(short, east.Regions[1].Database, "SELECT"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("west's database across the cut: got %v, want silence", err)
		}
		for _, addr := range []string{east.Listen, east.Regions[0].Nodes[1].Peer, east.Controllers[0].Peer} {
			must(t, reach(addr, time.Minute))
		}
		must(t, Control(ctx, dir, ActionHeal, "east"))
		must(t, reach(east.Regions[1].Nodes[0].Peer, time.Minute))
		must(t, execute(ctx, east.Regions[1].Database, "SELECT"))
	})

	t.Run("kill and start a region", func(t *testing.T) {
		before := children(t, dir)
		must(t, Control(ctx, dir, ActionKill, "East"))
		must(t, c.Kill("east"))
		now := published(t, dir)
		if living(before) != 5 || now.Regions[0].Database.PID+now.Regions[0].Nodes[1].PID+now.Controllers[0].PID != 0 {
			t.Fatalf("%d live, and cluster.json is %+v", living(before), now)
		}
		short, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		defer cancel()
		wantError(t, c.WaitReady(short), "east-db is not running")

		must(t, Control(ctx, dir, ActionStart, "east"))
		must(t, execute(ctx, now.Regions[0].Database.DSN, "TABLE kept"))
		now = published(t, dir)
		must(t, c.Start(ctx, "east"))
		must(t, c.WaitReady(ctx))
		if !reflect.DeepEqual(published(t, dir), now) || !reflect.DeepEqual(now.Regions[1], first.Regions[1]) || now.Regions[0].Nodes[0].PID == 0 {
			t.Errorf("cluster.json is %+v", now)
		}
	})

	t.Run("a death from outside is published", func(t *testing.T) {
		must(t, syscall.Kill(first.Regions[1].Nodes[0].PID, syscall.SIGKILL))
		eventually(t, "the pid is 0", func() bool { return published(t, dir).Regions[1].Nodes[0].PID == 0 })
		addr := strings.TrimPrefix(first.Regions[1].Nodes[0].URL, "http://")
		squatter, err := net.Listen("tcp", addr)
		must(t, err)
		wantError(t, Control(ctx, dir, ActionStart, "west-1"), "is in use", addr)
		must(t, squatter.Close())
		must(t, c.Start(ctx, "west-1"))
	})

	t.Run("bad requests", func(t *testing.T) {
		err := Control(ctx, dir, ActionKill, "north & south")
		wantError(t, err, `"north & south"`, "east, west, east-db, east-1", "ctl-witness")
		if !errors.Is(err, ErrUsage) {
			t.Error("an unknown target is not wrong usage")
		}
		wantError(t, Control(ctx, dir, ActionCut, "east-1"), "the regions are: east, west")
		resp, err := send(ctx, c.client, http.MethodPost, "http://"+c.control.Addr+"/kill?target=east", first.APIKey, nil)
		must(t, err)
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusUnauthorized {
			t.Errorf("a wrong token got %s", resp.Status)
		}
	})

	t.Run("stop, run again, destroy", func(t *testing.T) {
		before := children(t, dir)
		must(t, c.Stop())
		if _, err := os.Stat(filepath.Join(dir, clusterfile.Name)); err == nil || living(before) != 0 {
			t.Fatalf("%d processes live; cluster.json: %v", living(before), err)
		}
		wantError(t, c.Start(ctx, "east"), "stopped")
		wantError(t, Control(ctx, dir, ActionKill, "east"), "no roskva dev is running")
		_, err := Start(ctx, Options{Dir: dir, Nodes: 3})
		wantError(t, err, "--regions east,west --nodes 2")

		again := start(t, Options{Dir: dir})
		info := again.Info()
		must(t, execute(ctx, info.Regions[0].Database.DSN, "TABLE kept"))
		if info.APIKey != first.APIKey || info.OperatorToken != first.OperatorToken || info.JWTSecret != first.JWTSecret {
			t.Error("the secrets have changed")
		}
		must(t, again.Destroy())
		if entries, err := os.ReadDir(dir); err == nil {
			t.Errorf("the folder is still there, with %v", entries)
		}
	})
}

func TestAChildThatExitsFailsTheStart(t *testing.T) {
	dir := t.TempDir()
	_, err := Start(t.Context(), Options{Dir: dir, Regions: []string{"solo"}, Nodes: 1, Settings: object{"hartbeat": "1s"}})
	wantError(t, err, "solo-1 exited", "hartbeat", filepath.Join(dir, "logs", "solo-1.log"))
	log, err := os.ReadFile(filepath.Join(dir, "logs", "solo-db.log"))
	if must(t, err); !strings.Contains(string(log), "database system is shut down") {
		t.Errorf("the database was not stopped:\n%s", log)
	}
}
