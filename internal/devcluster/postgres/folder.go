package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// What a server's folder holds.
const (
	passwordFile = "password"
	dataFolder   = "data"
	draftFolder  = "data.new"
	pidFile      = dataFolder + "/postmaster.pid"
)

func (s *Server) path(name string) string { return filepath.Join(s.config.Dir, name) }

// loadPassword returns the folder's password. In a new folder it draws one, and gives the folder to the server's user.
func (s *Server) loadPassword() (string, error) {
	known, err := os.ReadFile(s.path(passwordFile))
	if len(known) > 0 || (err != nil && !errors.Is(err, os.ErrNotExist)) {
		return string(known), err
	}
	if err := os.MkdirAll(s.config.Dir, 0o700); err != nil {
		return "", err
	}
	password := rand.Text()
	if err := os.WriteFile(s.path(passwordFile), []byte(password), 0o600); err != nil {
		return "", err
	}
	if s.user == nil {
		return password, nil
	}
	uid, gid := int(s.user.Uid), int(s.user.Gid)
	return password, errors.Join(os.Lchown(s.path(passwordFile), uid, gid), os.Lchown(s.config.Dir, uid, gid))
}

// initialize runs initdb unless there is data. It works in a draft, so that an interrupted run is not taken for data.
func (s *Server) initialize(ctx context.Context) error {
	if _, err := os.Stat(s.path(dataFolder)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.RemoveAll(s.path(draftFolder)); err != nil {
		return err
	}
	initdb, err := s.spawn("initdb for "+s.config.Name, "initdb",
		"--pgdata", s.root()+"/"+draftFolder, "--username", superuser, "--pwfile", s.root()+"/"+passwordFile,
		"--auth", "scram-sha-256", "--locale", "C", "--encoding", "UTF8", "--no-sync", "--no-instructions")
	if err != nil {
		return err
	}
	if err := initdb.Wait(ctx); err != nil {
		return err
	}
	return os.Rename(s.path(draftFolder), s.path(dataFolder))
}

// clearRemains removes what a killed server leaves: its pid file, whose pid may by now be another process's, and its
// System V segment, of which macOS has only a few. A segment that is still in use stays, and PostgreSQL then refuses
// to start on the folder.
func (s *Server) clearRemains() error {
	const segmentLine = 6
	data, err := os.ReadFile(s.path(pidFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if lines := strings.Split(string(data), "\n"); len(lines) > segmentLine {
		var pid, key, id int
		var segment unix.SysvShmDesc
		if _, err := fmt.Sscan(lines[0]+" "+lines[segmentLine], &pid, &key, &id); err == nil {
			if _, err := unix.SysvShmCtl(id, unix.IPC_STAT, &segment); err == nil && int(segment.Cpid) == pid {
				if segment.Nattch > 0 {
					return nil
				}
				_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) // If it stays, the next start reuses it.
			}
		}
	}
	return os.Remove(s.path(pidFile))
}
