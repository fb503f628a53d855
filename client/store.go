package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/roskva/roskva/client/internal/ledger"
)

const (
	// storeFormat changes when an older library could not use what a newer one saves.
	storeFormat = 1
	// saveInterval spaces saves out. A crash costs only that the signals since the last one are repeated.
	saveInterval = time.Second
)

// Store keeps one watcher's state, which holds no credential. Two watchers must not share one. Calls do not overlap.
type Store interface {
	// Load returns what was saved last, or nothing if nothing was.
	Load(ctx context.Context) ([]byte, error)
	// Save replaces the state, wholly or not at all.
	Save(ctx context.Context, state []byte) error
}

// FileStore returns a store that is one file, which only its owner can read. Its folder is made if need be.
func FileStore(path string) Store { return fileStore(path) }

type fileStore string

func (f fileStore) Load(context.Context) ([]byte, error) {
	state, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return state, err
}

func (f fileStore) Save(_ context.Context, state []byte) error {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return err
	}
	// The name is fixed, so that crashes leave no more than one such file.
	draft, err := os.OpenFile(string(f)+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(state)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), string(f))
}

// saved is the stored format.
type saved struct {
	Format int `json:"format"`
	// URLs are those of the config under which Regions were learnt.
	URLs    []string `json:"urls"`
	Regions []string `json:"regions"`
	ledger.Snapshot
}

func (w *Watcher) load(ctx context.Context) error {
	if w.cfg.Store == nil {
		return nil
	}
	data, err := w.cfg.Store.Load(ctx)
	if err != nil {
		return fmt.Errorf("load the watcher's state: %w", err)
	}
	if len(data) == 0 {
		return nil
	}
	var state saved
	if err := json.Unmarshal(data, &state); state.Format > storeFormat {
		return fmt.Errorf("the watcher's store has format %d, and this library reads %d; upgrade the library, or empty the store", state.Format, storeFormat)
	} else if err != nil || state.Format != storeFormat {
		return errors.New("the watcher's store holds something else than a watcher's state; give another store, or empty it")
	}
	w.ledger = ledger.Restore(state.Snapshot)
	// A config with none of the old URLs may be of another deployment, whose credential the old regions must not get.
	given, learnt := w.client.nodes.URLs()
	if slices.ContainsFunc(given, func(url string) bool { return slices.Contains(state.URLs, url) }) {
		w.client.nodes.Learn(append(learnt, state.Regions...))
	}
	return nil
}

func (w *Watcher) keepSaved(ctx context.Context) {
	for w.cfg.Store != nil && pause(ctx, saveInterval) {
		select {
		case <-w.toSave:
		case <-ctx.Done():
			return
		}
		if err := w.save(ctx); err != nil {
			w.change(func() { w.saveErr = err })
		}
	}
}

// save goes on when ctx has ended, since the last save comes after that.
func (w *Watcher) save(ctx context.Context) error {
	if w.cfg.Store == nil {
		return nil
	}
	w.mu.Lock()
	state := saved{Format: storeFormat, Snapshot: w.ledger.Snapshot()}
	w.mu.Unlock()
	state.URLs, state.Regions = w.client.nodes.URLs()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.client.attemptTimeout)
	defer cancel()
	data, err := json.Marshal(state)
	if err == nil {
		err = w.cfg.Store.Save(ctx, data)
	}
	if err != nil {
		return fmt.Errorf("save the watcher's state: %w", err)
	}
	return nil
}
