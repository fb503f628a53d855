// Package pgtest gives tests real PostgreSQL servers.
package pgtest

import (
	"crypto/rand"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/devcluster/ports"
	"github.com/roskva/roskva/internal/devcluster/postgres"
)

// Start runs a server of the test's own until the test ends. Settings are such as "wal_level=logical"; the others are
// PostgreSQL's defaults. If there is no PostgreSQL the test fails, saying how to get one.
func Start(t testing.TB, settings ...string) *postgres.Server {
	t.Helper()
	bin, err := postgres.Find(t.Context(), func(line string) { t.Log(line) })
	if err != nil {
		t.Fatal(err)
	}
	var pool ports.Pool
	t.Cleanup(pool.Release)
	port, err := pool.Reserve("127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	server, err := postgres.New(postgres.Config{
		Name: "PostgreSQL", Bin: bin, Dir: filepath.Join(dir, "db"), Log: filepath.Join(dir, "postgres.log"),
		Port: port, Settings: settings,
	})
	if err != nil {
		t.Fatal(err)
	}
	// The data is about to be deleted, so a checkpoint would only cost time.
	t.Cleanup(func() {
		if err := server.Kill(); err != nil {
			t.Error(err)
		}
	})
	if err := server.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return server
}

// Database makes an empty database on s, and returns its DSN. It lasts as long as s does.
func Database(t testing.TB, s *postgres.Server) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.DSN())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	name := "test_" + strings.ToLower(rand.Text()[:12])
	if _, err := conn.Exec(t.Context(), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return s.DSNAt(s.Addr(), name)
}
