package devcluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/roskva/roskva/internal/clusterfile"
	"github.com/roskva/roskva/internal/devcluster/proc"
)

// format is the version of a dev folder's layout and files.
const format = 1

// What a dev folder holds, beside cluster.json.
const (
	identityFile = "dev.json"
	runFile      = "supervisor.json"
	lockFile     = "dev.lock"
	ignoreFile   = ".gitignore"
	configFolder = "config"
	dataFolder   = "data"
	logFolder    = "logs"
)

// ignoreRules name each entry, since the folder may be one that the user has other files in.
const ignoreRules = "# Written by roskva dev.\n/.gitignore\n/cluster.json*\n/dev.json*\n/dev.lock\n/supervisor.json*\n/config/\n/data/\n/logs/\n"

// identity is what lasts from run to run.
type identity struct {
	Format int `json:"format"`
	shape
	APIKey        string `json:"api_key"`
	OperatorToken string `json:"operator_token"`
	JWTSecret     string `json:"jwt_secret"`
	PeerSecret    string `json:"peer_secret"`
	// SessionKey is empty in a folder from before there were sessions, whose nodes then go by PeerSecret.
	SessionKey string `json:"session_key,omitempty"`
}

func newIdentity(s shape) identity {
	return identity{
		Format: format, shape: s, APIKey: rand.Text(), OperatorToken: rand.Text(), JWTSecret: rand.Text() + rand.Text(),
		PeerSecret: rand.Text(), SessionKey: rand.Text() + rand.Text(),
	}
}

// run describes the supervisor that uses the folder, or one that was killed.
type run struct {
	Supervisor proc.ID   `json:"supervisor"`
	Control    string    `json:"control"`
	Children   []proc.ID `json:"children"`
}

// folder is the path of a dev folder.
type folder string

func (f folder) path(names ...string) string {
	return filepath.Join(string(f), filepath.Join(names...))
}

// identity returns the zero value if the folder has never held a cluster.
func (f folder) identity() (identity, error) {
	var id identity
	err := f.read(identityFile, &id)
	switch {
	case id.Format > format:
		return id, fmt.Errorf("%s has format %d, from a newer roskva; this one reads format %d. Use the newer one, or another --dir", f, id.Format, format)
	case errors.Is(err, os.ErrNotExist):
		return id, nil
	case err == nil && (id.Format < 1 || id.Nodes < 1 || len(id.Regions) == 0):
		return id, fmt.Errorf("%s was not written by roskva dev; give another --dir", f.path(identityFile))
	}
	return id, err
}

// lock makes the folder if need be, and keeps every other supervisor out of it.
func (f folder) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(string(f), 0o755); err != nil {
		return nil, fmt.Errorf("make the dev folder: %w", err)
	}
	lock := flock.New(f.path(lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the dev folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another roskva dev is already running on %s; stop it, or give another --dir", f)
	}
	return lock, nil
}

// sweep ends what a killed supervisor has left running, and removes the files that describe it.
func (f folder) sweep() error {
	var last run
	// If that supervisor lives, this folder is a copy of its own, and the children are not ours to end.
	if f.read(runFile, &last) == nil && !last.Supervisor.Alive() {
		if err := proc.Kill(last.Children...); err != nil {
			return fmt.Errorf("end the processes of an earlier run: %w", err)
		}
	}
	return f.remove(clusterfile.Name, runFile)
}

// adopt makes a dev folder of f, unless that would mix its files with the user's.
func (f folder) adopt(id identity) error {
	for _, name := range []string{configFolder, dataFolder, logFolder, clusterfile.Name, runFile} {
		if _, err := os.Lstat(f.path(name)); err == nil {
			return usagef("%s is no dev folder, and already has a %q that roskva dev would write to; give another --dir", f, name)
		}
	}
	if _, err := os.Lstat(f.path(ignoreFile)); err != nil {
		if err := os.WriteFile(f.path(ignoreFile), []byte(ignoreRules), 0o644); err != nil {
			return err
		}
	}
	return f.write(identityFile, id)
}

// destroy removes all that a cluster has put into the folder, and the folder itself if that leaves it empty.
func (f folder) destroy() error {
	if rules, _ := os.ReadFile(f.path(ignoreFile)); string(rules) == ignoreRules {
		if err := f.remove(ignoreFile); err != nil {
			return err
		}
	}
	if err := f.remove(configFolder, dataFolder, logFolder, identityFile, lockFile); err != nil {
		return err
	}
	if rest, err := os.ReadDir(string(f)); err == nil && len(rest) == 0 {
		return os.Remove(string(f))
	}
	return nil
}

func (f folder) remove(names ...string) error {
	var err error
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(f.path(name)))
	}
	return err
}

func (f folder) read(name string, value any) error {
	data, err := os.ReadFile(f.path(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged (%w); give another --dir, or delete the folder", f.path(name), err)
	}
	return nil
}

// write replaces a JSON file in one step. Only its owner may read it, as most hold secrets.
func (f folder) write(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("encode %s: %w", name, err)
	}
	draft := f.path(name + ".new")
	if err := os.WriteFile(draft, append(data, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, f.path(name))
}
