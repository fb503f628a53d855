package client

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

// formatOne is what this release saves. Later ones must go on reading it.
const formatOne = `{"format":1,"urls":["http://a"],"regions":["http://west"],"client":"c","cursor":"k",
	"objects":{"a":5,"b":null},"unconfirmed":["b"]}`

func storeOf(t *testing.T, content string) Store {
	path := filepath.Join(t.TempDir(), "state")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return FileStore(path)
}

func TestAStoredWatcherResumesInAStoredRegion(t *testing.T) {
	inWorld(t, func(w *world) {
		west := w.node("west", nil)
		w.watch(w.client(Config{}, "a"), WatcherConfig{Store: storeOf(w.T, formatOne)}, "a", "b")
		p := next(w, west)
		if hello := p.greet(nil); hello.Client != "c" || hello.Cursor != "k" || hello.Digest != "f4b46904ca22e480" {
			w.Errorf("got %+v", hello)
		}
		if objects := p.confirm().Objects; len(objects) != 1 || objects["b"] != nil {
			w.Errorf("registered %v", objects)
		}
		p.expect(wire.FramePing)
	})
}

func TestStoredRegionsAreNotUsedWithOtherURLs(t *testing.T) {
	inWorld(t, func(w *world) {
		w.watch(w.client(Config{}, "elsewhere"), WatcherConfig{Store: storeOf(w.T, formatOne)})
		if time.Sleep(time.Minute); len(w.dialled("west")) > 0 || len(w.dialled("elsewhere")) < 2 {
			w.Errorf("%d dials went to the stored region", len(w.dialled("west")))
		}
	})
}

func TestAStoreOfSomethingElseIsRefused(t *testing.T) {
	c := newClient(t, Config{URLs: []string{"http://127.0.0.1:1"}})
	for content, want := range map[string]string{`{"format":2,"objects":[]}`: "upgrade", `{"name":"x"}`: "something else", "text": "something else"} {
		if _, err := c.NewWatcher(t.Context(), WatcherConfig{OnSignal: func(Signal) {}, Store: storeOf(t, content)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", content, err)
		}
	}
}

func TestStateIsSavedWithoutAClose(t *testing.T) {
	inWorld(t, func(w *world) {
		path := filepath.Join(w.TempDir(), "new", "state")
		first, _ := w.watch(w.client(Config{}, "a"), WatcherConfig{Store: FileStore(path)}, "x")
		time.Sleep(2 * saveInterval)
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			w.Fatalf("got %v, %v", info, err)
		}
		first.Watch("y")
		if err := first.Close(); err != nil {
			w.Fatal(err)
		}
		if second, _ := w.watch(w.client(Config{}, "a"), WatcherConfig{Store: FileStore(path)}); !slices.Equal(second.IDs(), []string{"x", "y"}) {
			w.Errorf("the second watcher has %v", second.IDs())
		}
	})
}

type fullDisk struct{ err error }

func (fullDisk) Load(context.Context) ([]byte, error) { return nil, nil }
func (f fullDisk) Save(context.Context, []byte) error { return f.err }

func TestFailedSavesAreReportedAndTriedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		store, failures := fullDisk{errors.New("no space")}, make(chan error, 16)
		watcher, _ := w.watch(w.client(Config{}, "a"), WatcherConfig{Store: store, OnStoreError: func(err error) { failures <- err }}, "x")
		for _, err := range []error{next(w, failures), next(w, failures), watcher.Close()} {
			if !errors.Is(err, store.err) {
				w.Errorf("got %v", err)
			}
		}
	})
}

func TestASignalWhoseCallbackWasCutShortIsRepeatedAfterARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		peers, store := w.node("a", nil), storeOf(w.T, "")
		ctx, shutDown := context.WithCancel(w.Context())
		defer shutDown()
		// It stands for a read that ends with the context.
		first, err := w.client(Config{}, "a").NewWatcher(ctx, WatcherConfig{Store: store, OnSignal: func(Signal) { <-ctx.Done() }})
		if err != nil {
			w.Fatal(err)
		}
		first.WatchFrom(map[string]int64{"x": 1})
		p := next(w, peers)
		p.greet(nil)
		p.confirm()
		p.changed("x", 2)
		shutDown()
		if err := first.Close(); err != nil {
			w.Fatal(err)
		}

		w.watch(w.client(Config{}, "a"), WatcherConfig{Store: store})
		p = next(w, peers)
		p.greet(nil)
		if held, asked := p.confirm().Objects["x"]; !asked || held != nil {
			w.Error("the second watcher does not ask for x")
		}
	})
}
