package rig

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/roskva/roskva/internal/devcluster/ports"
	"github.com/roskva/roskva/internal/devcluster/proc"
)

// With few server connections taken in turn, no client gets the same session twice in a row for long.
const pgbouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`

// PgBouncer runs a pooler in transaction mode until the test ends, and returns the DSN that leads through it to dsn.
func PgBouncer(t testing.TB, dsn string) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var pool ports.Pool
	t.Cleanup(pool.Release)
	port, err := pool.Reserve("127.0.0.1")
	must(err)
	address, err := url.Parse(dsn)
	must(err)
	dir := t.TempDir()
	config, users := filepath.Join(dir, "pgbouncer.ini"), filepath.Join(dir, "users.txt")
	password, _ := address.User.Password()
	must(os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", address.User.Username(), password), 0o600))
	must(os.WriteFile(config, fmt.Appendf(nil, pgbouncerConfig, address.Hostname(), address.Port(), port, users), 0o600))
	address.Host = ports.Address("127.0.0.1", port)
	RunPgBouncer(t, config, address.String())
	return address.String()
}

// RunPgBouncer runs a pooler with a config file until the test ends, and returns once dsn leads to it.
func RunPgBouncer(t testing.TB, config, dsn string) {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		t.Fatalf("this test needs pgbouncer on PATH; `make check` installs it, as does `apt install pgbouncer`: %v", err)
	}
	args := []string{config}
	if os.Geteuid() == 0 {
		args = append(args, "--user", "nobody") // It reads its files first, and refuses to go on as root.
	}
	pooler, err := proc.Start(proc.Spec{Name: "pgbouncer", Path: program, Args: args, Log: filepath.Join(filepath.Dir(config), "pgbouncer.log")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pooler.Kill(); err != nil {
			t.Error(err)
		}
	})
	if err := pooler.Await(t.Context(), func(ctx context.Context) error {
		conn, err := pgconn.Connect(ctx, dsn)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}); err != nil {
		t.Fatal(err)
	}
}
