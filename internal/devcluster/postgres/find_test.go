package postgres

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func versionScript(version string) []byte {
	return []byte("#!/bin/sh\necho 'postgres (PostgreSQL) " + version + "'\n")
}

func binFolder(t *testing.T, version string, programs ...string) string {
	dir := t.TempDir()
	for _, name := range programs {
		if err := os.WriteFile(filepath.Join(dir, name), versionScript(version), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// localFinder searches only dirs, and downloads only from a server that runs handler.
func localFinder(t *testing.T, handler http.HandlerFunc, dirs ...string) finder {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	cache := t.TempDir()
	t.Setenv("TMPDIR", t.TempDir()) // The library leaves a log there.
	return finder{
		system:     func(context.Context) []string { return dirs },
		cache:      func() (string, error) { return cache, nil },
		repository: server.URL + "/",
	}
}

func TestFindPassesOverOldAndPartialInstallations(t *testing.T) {
	old, good := binFolder(t, "14.9", "initdb", "postgres"), binFolder(t, "18beta1", "initdb", "postgres")
	f := localFinder(t, http.NotFound, binFolder(t, "16.1", "postgres"), old, good)
	if got, err := f.find(t.Context()); got != good || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	f.explicit = old
	if _, err := f.find(t.Context()); err == nil || !strings.Contains(err.Error(), EnvBin) || !strings.Contains(err.Error(), "14.9") {
		t.Errorf("got %v", err)
	}
	f.explicit = binFolder(t, "15.0", "initdb", "postgres")
	if got, err := f.find(t.Context()); got != f.explicit || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func serveJar(jar []byte, sum [sha256.Size]byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			_, _ = fmt.Fprintf(w, "%x", sum)
		} else {
			_, _ = w.Write(jar)
		}
	}
}

func TestFindDownloadsOnce(t *testing.T) {
	jar := makeJar(t)
	f := localFinder(t, serveJar(jar, sha256.Sum256(jar)))
	downloads := 0
	f.progress = func(string) { downloads++ }
	cache, _ := f.cache()
	for range 2 {
		if got, err := f.find(t.Context()); err != nil || !strings.HasPrefix(got, cache) {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	if entries, _ := os.ReadDir(cache); downloads != 1 || len(entries) != 1 {
		t.Errorf("%d downloads left %v", downloads, entries)
	}
}

func TestAFailedDownloadSaysHowToInstall(t *testing.T) {
	junk := []byte("a proxy's error page")
	for name, handler := range map[string]http.HandlerFunc{
		"missing":      http.NotFound,
		"bad checksum": serveJar(makeJar(t), sha256.Sum256(nil)),
		"no archive":   serveJar(junk, sha256.Sum256(junk)),
	} {
		f := localFinder(t, handler)
		_, err := f.find(t.Context())
		cache, _ := f.cache()
		if entries, _ := os.ReadDir(cache); err == nil || !strings.Contains(err.Error(), "or install it:\n") || len(entries) > 0 {
			t.Errorf("%s: got %v, and the cache has %v", name, err, entries)
		}
	}
}

func TestInstallCommand(t *testing.T) {
	for _, test := range []struct{ goos, release, want string }{
		{"darwin", "", "brew install postgresql@17"},
		{"linux", "ID=ubuntu\nID_LIKE=debian\n", "sudo apt-get install postgresql"},
		{"linux", "ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n", "sudo dnf module install postgresql:16/server"},
		{"linux", "ID=alpine\n", "sudo apk add postgresql"},
	} {
		if got := installCommand(test.goos, test.release, false); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

// makeJar returns what the repository serves: a zip that holds a .txz of the programs.
func makeJar(t *testing.T) []byte {
	var tarred, jar bytes.Buffer
	tarWriter, zipWriter := tar.NewWriter(&tarred), zip.NewWriter(&jar)
	script := versionScript("17.5")
	for _, name := range []string{"bin/initdb", "bin/postgres", "bin/pg_ctl"} {
		headerErr := tarWriter.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(script))})
		if _, err := tarWriter.Write(script); err != nil || headerErr != nil {
			t.Fatal(headerErr, err)
		}
	}
	entry, err := zipWriter.Create("postgres.txz")
	if err = errors.Join(err, tarWriter.Close()); err != nil {
		t.Fatal(err)
	}
	_, err = entry.Write(storeXZ(tarred.Bytes()))
	if err = errors.Join(err, zipWriter.Close()); err != nil {
		t.Fatal(err)
	}
	return jar.Bytes()
}

// storeXZ wraps up to 64 KiB as an xz stream of one block, with one uncompressed chunk and no check.
func storeXZ(data []byte) []byte {
	le := binary.LittleEndian
	summed := func(b []byte) []byte { return le.AppendUint32(b, crc32.ChecksumIEEE(b)) }
	padded := func(b []byte) []byte { return append(b, make([]byte, -len(b)&3)...) }

	block := summed([]byte{2, 0, 0x21, 1, 8, 0, 0, 0})
	block = binary.BigEndian.AppendUint16(append(block, 1), uint16(len(data)-1))
	block = append(append(block, data...), 0)
	index := summed(padded(binary.AppendUvarint(binary.AppendUvarint([]byte{0, 1}, uint64(len(block))), uint64(len(data)))))
	footer := append(le.AppendUint32(nil, uint32(len(index)/4-1)), 0, 0)
	return bytes.Join([][]byte{
		[]byte("\xfd7zXZ\x00"), summed([]byte{0, 0}), padded(block), index, le.AppendUint32(nil, crc32.ChecksumIEEE(footer)), footer, []byte("YZ"),
	}, nil)
}
