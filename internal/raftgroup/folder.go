package raftgroup

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// What a member's folder holds.
const (
	folderFormat = 1

	fileLock     = "lock"
	fileLabel    = "member.json"
	fileStore    = "raft.db"
	dirSnapshots = "snapshots" // named by raft.FileSnapshotStore

	// These keys are in the file of the log, so that neither can be lost without the other.
	keyIncarnation = "roskva.incarnation"
	keyGroup       = "roskva.group"
)

// folder is a member's locked folder.
type folder struct {
	dir, name string
	lock      *flock.Flock
}

// label says who may use a folder.
type label struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
}

func openFolder(dir, name string) (*folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the folder for Raft's state: %w", err)
	}
	f := &folder{dir: dir, name: name, lock: flock.New(filepath.Join(dir, fileLock))}
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", f.lock.Path(), err)
	}
	if !locked {
		return nil, fmt.Errorf("another process has locked %s: stop it, or give each process its own folder", f.lock.Path())
	}
	if err := f.checkLabel(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) close() error { return f.lock.Unlock() }

func (f *folder) checkLabel() error {
	path := filepath.Join(f.dir, fileLabel)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return writeLabel(path, label{Format: folderFormat, Name: f.name})
	} else if err != nil {
		return err
	}
	var l label
	err = json.Unmarshal(data, &l)
	switch {
	case l.Format > folderFormat:
		return fmt.Errorf("the folder %s has format %d, and this program reads up to %d: run a newer release", f.dir, l.Format, folderFormat)
	case err != nil || l.Format < 1:
		return fmt.Errorf("%s is damaged: delete the folder, and the member joins its group anew", path)
	case l.Name != f.name:
		return fmt.Errorf("the folder %s belongs to the member %q, not %q: give each member its own folder", f.dir, l.Name, f.name)
	}
	return nil
}

// writeLabel leaves a whole label or none, whenever the machine stops.
func writeLabel(path string, l label) error {
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(l), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// wipe ends the incarnation in one step. The next openStore clears its snapshots away.
func (f *folder) wipe() error { return os.Remove(filepath.Join(f.dir, fileStore)) }

// store is one incarnation's log, votes and identity.
type store struct {
	*raftboltdb.BoltStore
	id raft.ServerID

	mu    sync.Mutex
	group string // guarded by mu
}

func (f *folder) openStore() (*store, error) {
	path := filepath.Join(f.dir, fileStore)
	// Compaction frees many pages, and writing their list would slow every commit.
	options := &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}
	db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	s := &store{BoltStore: db}
	if err := s.identify(f); err != nil {
		return nil, errors.Join(fmt.Errorf("prepare %s: %w", path, err), db.Close())
	}
	return s, nil
}

func (s *store) identify(f *folder) error {
	incarnation, err := s.Get([]byte(keyIncarnation))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		if err := os.RemoveAll(filepath.Join(f.dir, dirSnapshots)); err != nil {
			return err
		}
		incarnation = []byte(randomID())
		err = s.Set([]byte(keyIncarnation), incarnation)
	}
	if err != nil {
		return err
	}
	group, err := s.Get([]byte(keyGroup))
	if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return err
	}
	s.id, s.group = raft.ServerID(f.name+"/"+string(incarnation)), string(group)
	return nil
}

// groupID returns the id of the group that this incarnation is bound to, or "".
func (s *store) groupID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.group
}

// bind ties this incarnation to a group for life, so that the logs of two groups never mix.
func (s *store) bind(group string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case group == "" || s.group != "" && s.group != group:
		return fmt.Errorf("%s belongs to another Raft group", s.id)
	case s.group == "":
		if err := s.Set([]byte(keyGroup), []byte(group)); err != nil {
			return fmt.Errorf("record the Raft group's id: %w", err)
		}
		s.group = group
	}
	return nil
}

// IsMonotonic makes Raft drop the whole log when it installs a snapshot. Otherwise entries that were never
// committed could stay behind the gap, and be sent on if this member came to lead.
func (*store) IsMonotonic() bool { return true }

func randomID() string { return strings.ToLower(rand.Text()[:16]) }

// nameOf returns the member's name in a server's id.
func nameOf(id raft.ServerID) string {
	return string(id[:max(0, strings.LastIndexByte(string(id), '/'))])
}
