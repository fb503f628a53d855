package postgres

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// CopyFrom fills a server that has never started with a base backup of source. As a standby it then follows source
// until it is promoted; otherwise it starts as a restored backup does.
func (s *Server) CopyFrom(ctx context.Context, source *Server, standby bool) error {
	s.password = source.password
	if err := os.WriteFile(s.path(passwordFile), []byte(s.password), 0o600); err != nil {
		return err
	}
	dsn, _, _ := strings.Cut(source.DSN(), "/"+DefaultDatabase+"?")
	args := []string{"--dbname", dsn, "--pgdata", s.root() + "/" + dataFolder, "--checkpoint", "fast", "--no-sync"}
	if standby {
		args = append(args, "--write-recovery-conf")
	}
	backup, err := s.spawn("pg_basebackup for "+s.config.Name, "pg_basebackup", args...)
	if err != nil {
		return err
	}
	return backup.Wait(ctx)
}

// TakeData replaces the data of a server that is not running with that of other, which is left with none.
func (s *Server) TakeData(other *Server) error {
	if err := os.RemoveAll(s.path(dataFolder)); err != nil {
		return err
	}
	return os.Rename(other.path(dataFolder), s.path(dataFolder))
}

// Program returns the path of one of this server's PostgreSQL programs. A folder on PATH may link to only some of them.
func (s *Server) Program(name string) string {
	if server, err := filepath.EvalSymlinks(filepath.Join(s.config.Bin, "postgres")); err == nil {
		return filepath.Join(filepath.Dir(server), name)
	}
	return filepath.Join(s.config.Bin, name)
}
