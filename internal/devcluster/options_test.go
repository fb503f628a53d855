package devcluster

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/roskva/roskva/internal/devcluster/ports"
)

func TestBadOptionsWriteNothing(t *testing.T) {
	for want, o := range map[string]Options{
		`"us_east" is no region name`: {Regions: []string{"us_east"}},
		`"" is no region name`:        {Regions: []string{"east", ""}},
		`"../x" is no region name`:    {Regions: []string{"../x"}},
		"would be called east;":       {Regions: []string{"east", "EAST"}},
		"would be called east-1":      {Regions: []string{"east", "east-1"}},
		"witness has another use":     {Regions: []string{"witness"}},
		"the most is 15":              {Regions: strings.Split("abcdefghijklmnop", "")},
		"--nodes is -1":               {Nodes: -1},
		"--nodes is 26; give 1 to 25": {Nodes: 26},
		"--port is 65500":             {Port: 65500},
	} {
		o.Dir = filepath.Join(t.TempDir(), "dev")
		_, err := Start(t.Context(), o)
		wantError(t, err, want)
		if _, statErr := os.Stat(o.Dir); statErr == nil || !errors.Is(err, ErrUsage) {
			t.Errorf("%s: the folder was made, or it is not wrong usage", want)
		}
	}
}

func TestFoldersThatAreRefused(t *testing.T) {
	for _, test := range []struct{ file, content, want string }{
		{identityFile, `{"format": 2, "nodes": "many"}`, "from a newer roskva"},
		{identityFile, `{"form`, "is damaged"},
		{identityFile, `{"theme": "dark"}`, "not written by roskva dev"},
		{logFolder, "the user's own", "is no dev folder"},
	} {
		path := filepath.Join(t.TempDir(), test.file)
		must(t, os.WriteFile(path, []byte(test.content), 0o600))
		_, err := Start(t.Context(), Options{Dir: filepath.Dir(path)})
		wantError(t, err, test.want)
		if kept, _ := os.ReadFile(path); string(kept) != test.content {
			t.Errorf("%s was changed", test.file)
		}
	}
}

func TestAPortInUseIsNamed(t *testing.T) {
	var pool ports.Pool
	defer pool.Release()
	port, err := pool.Reserve(localhost)
	must(t, err)
	squatter, err := net.Listen("tcp", ports.Address(localhost, port))
	must(t, err)
	defer squatter.Close()
	dir := t.TempDir()
	_, err = Start(t.Context(), Options{Dir: dir, Port: port - databaseOffset})
	wantError(t, err, "east-db", "port "+strconv.Itoa(port)+" is in use", "--port")
	if _, err := os.Stat(filepath.Join(dir, identityFile)); err == nil {
		t.Error("the failed start has fixed the folder's shape")
	}
}

func TestDefaultAddresses(t *testing.T) {
	members := shape{Regions: []string{"east", "west"}, Nodes: 3}.members()
	must(t, place(members, DefaultPort, true, nil))
	got := members[1].url() + " " + members[7].url() + " " + members[8].url() + " " + members[8].dns
	if want := "http://127.0.1.1:7400 http://127.0.2.3:7400 http://127.0.0.1:7500 127.0.0.1:7553"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEveryShapeHasAnOddNumberOfControllersAndNoSharedAddress(t *testing.T) {
	for regions := 1; regions <= maxRegions; regions++ {
		for _, ownHosts := range []bool{true, false} {
			members := shape{Regions: strings.Split("abcdefghijklmno", "")[:regions], Nodes: maxNodes / regions}.members()
			must(t, place(members, maxBasePort, ownHosts, nil))
			taken, controllers := map[string]bool{}, 0
			for _, m := range members {
				for _, addr := range strings.Fields(m.listen + " " + m.peer + " " + m.dns) {
					if _, err := net.ResolveTCPAddr("tcp", addr); err != nil || taken[addr] || (!ownHosts && !strings.HasPrefix(addr, localhost)) {
						t.Fatalf("%d regions: %s has %s", regions, m.name, addr)
					}
					taken[addr] = true
				}
				if m.kind == controller {
					controllers++
				}
			}
			if controllers != regions|1 {
				t.Errorf("%d regions have %d controllers", regions, controllers)
			}
		}
	}
}
