package postgres_test

import (
	"net"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/devcluster/pgtest"
	"github.com/roskva/roskva/internal/devcluster/ports"
	"github.com/roskva/roskva/internal/devcluster/postgres"
	"github.com/roskva/roskva/internal/devcluster/proc"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func query(t *testing.T, dsn, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), dsn)
	must(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	must(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

// The server's folder lies under t.TempDir's private parent, so as root this also covers a folder under /root.
func TestServer(t *testing.T) {
	server := pgtest.Start(t, "wal_level=logical")
	dsn := pgtest.Database(t, server)
	query(t, dsn, "CREATE TABLE kept AS SELECT 'héllo' AS word; SELECT 1")

	t.Run("settings", func(t *testing.T) {
		for name, want := range map[string]string{
			"wal_level": "logical", "fsync": "on", "listen_addresses": "127.0.0.1", "unix_socket_directories": "", "server_encoding": "UTF8",
		} {
			if got := query(t, dsn, "SHOW "+name); got != want {
				t.Errorf("%s = %q, want %q", name, got, want)
			}
		}
	})

	t.Run("each database is empty", func(t *testing.T) {
		if got := query(t, pgtest.Database(t, server), "SELECT to_regclass('kept') IS NULL"); got != "t" {
			t.Error("a new database has another's table")
		}
	})

	t.Run("a wrong password is refused", func(t *testing.T) {
		wrong, err := url.Parse(dsn)
		must(t, err)
		wrong.User = url.UserPassword("postgres", "wrong")
		if _, err := pgx.Connect(t.Context(), wrong.String()); err == nil || !strings.Contains(err.Error(), "28P01") {
			t.Errorf("got %v, want a failed authentication", err)
		}
	})

	t.Run("it starts again after a kill", func(t *testing.T) {
		// A paused backend cannot notice the postmaster's death, so only a signal of its own ends it.
		conn, err := pgx.Connect(t.Context(), dsn)
		must(t, err)
		defer conn.Close(t.Context())
		must(t, syscall.Kill(int(conn.PgConn().PID()), syscall.SIGSTOP))

		must(t, server.Kill())
		if server.PID() != 0 || conn.Ping(t.Context()) == nil {
			t.Fatal("the server outlived Kill")
		}
		must(t, server.Start(t.Context()))
		if got := query(t, dsn, "SELECT word FROM kept"); got != "héllo" {
			t.Errorf("got %q", got)
		}
	})

	t.Run("it starts again after someone else's kill", func(t *testing.T) {
		must(t, proc.Kill(server.Process().ID()))
		<-server.Process().Done()
		must(t, server.Start(t.Context()))
		pid := server.PID()
		must(t, server.Start(t.Context()))
		if pid == 0 || server.PID() != pid {
			t.Errorf("a second Start changed the pid from %d to %d", pid, server.PID())
		}
	})

	t.Run("a port in use is named", func(t *testing.T) {
		must(t, server.Stop())
		if log, _ := os.ReadFile(server.Log()); !strings.Contains(string(log), "database system is shut down") {
			t.Errorf("Stop was no clean shutdown:\n%s", log)
		}
		squatter, err := net.Listen("tcp", server.Addr())
		must(t, err)
		defer squatter.Close()
		_, port, _ := net.SplitHostPort(server.Addr())
		if err := server.Start(t.Context()); err == nil || !strings.Contains(err.Error(), "port "+port+" is in use") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAFailedStartShowsTheLog(t *testing.T) {
	bin, err := postgres.Find(t.Context(), nil)
	must(t, err)
	var pool ports.Pool
	defer pool.Release()
	port, err := pool.Reserve("127.0.0.1")
	must(t, err)
	dir := t.TempDir()
	server, err := postgres.New(postgres.Config{Name: "east-db", Bin: bin, Dir: dir + "/a b'c", Log: dir + "/log", Port: port, Settings: []string{"wal_levle=logical"}})
	must(t, err)
	err = server.Start(t.Context())
	if err == nil || !strings.Contains(err.Error(), "east-db exited") || !strings.Contains(err.Error(), "wal_levle") {
		t.Errorf("got %v", err)
	}
}
