package command

import (
	"net"
	"os"
	"strings"
	"testing"
)

func TestServeNamesADNSPortInUseAndWritesNothing(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	t.Setenv("ROSKVA_REGIONS", `[{"name": "east", "nodes": [{"name": "e", "url": "http://127.0.0.1:0", "peer": "127.0.0.1:0"}]}]`)
	t.Setenv("ROSKVA_CONTROLLERS", `[{"name": "c", "peer": "127.0.0.1:0"}]`)
	t.Setenv("ROSKVA_OPERATOR_TOKENS", `[{"name": "ann", "token": "token"}]`)
	t.Setenv("ROSKVA_PEER_SECRET", "secret")
	dir := t.TempDir()
	code, _, errs := run(t, NewRoot(), "", "serve", "--name=c", "--zone=z.test", "--listen=127.0.0.1:0", "--dir", dir, "--dns-listen", taken.Addr().String())
	if code != 1 || !strings.Contains(errs, taken.Addr().String()) {
		t.Errorf("status %d: %s", code, errs)
	}
	if written, err := os.ReadDir(dir); err != nil || len(written) > 0 {
		t.Errorf("the folder holds %v, %v", written, err)
	}
}
