package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	embedded "github.com/fergusstrange/embedded-postgres"
)

const (
	downloadVersion = embedded.V17
	downloadTimeout = 10 * time.Minute
)

// cacheFolder is where downloads are kept. Root's is not in its home, which the user that runs the server cannot enter.
func cacheFolder() (string, error) {
	if os.Geteuid() == 0 {
		return "/var/cache/roskva", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "roskva"), err
}

// cached returns the folder of programs in the cache, and fills it first if it is not there.
func (f finder) cached(ctx context.Context) (string, error) {
	cache, err := f.cache()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "postgresql-"+string(downloadVersion))
	bin := filepath.Join(home, "bin")
	if _, err := os.Stat(home); err == nil {
		return bin, check(ctx, bin)
	}
	if f.progress != nil {
		f.progress(fmt.Sprintf("Found no PostgreSQL %d or later; downloading %s into %s", oldestMajor, downloadVersion, cache))
	}

	// The library takes no context, so it is left to finish by itself if ctx ends.
	done := make(chan error, 1)
	go func() { done <- download(f.repository, home) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(downloadTimeout):
		err = errors.New("the download took more than " + downloadTimeout.String())
	}
	if err != nil {
		return "", err
	}
	return bin, check(ctx, bin)
}

// download unpacks PostgreSQL beside home and then renames it, so that home is whole or absent.
func download(repository, home string) error {
	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(home), "download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	// The library downloads only as the first step of Start. Its next step clears the data path, so one that
	// os.RemoveAll refuses (it ends in a dot) stops it before it runs anything.
	unpacked := filepath.Join(staging, "unpacked")
	config := embedded.DefaultConfig().Version(downloadVersion).Port(0).Logger(io.Discard).
		CachePath(staging).BinariesPath(unpacked).RuntimePath(filepath.Join(staging, "run")).DataPath(staging + "/.")
	if repository != "" {
		config = config.BinaryRepositoryURL(strings.TrimRight(repository, "/"))
	}
	if err := embedded.NewDatabase(config).Start(); err != nil && !strings.Contains(err.Error(), "clean up data directory") {
		return err
	}
	// If home exists, another process has got there first.
	if err := os.Rename(unpacked, home); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}
