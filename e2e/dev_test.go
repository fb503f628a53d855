package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/clusterfile"
	"github.com/roskva/roskva/internal/devcluster"
)

func TestDevRunAgainOnItsFolderHasAllItsData(t *testing.T) {
	home := t.TempDir()
	dir := filepath.Join(home, devcluster.DefaultDir)
	file := filepath.Join(dir, clusterfile.Name)
	versions := map[string]int64{}
	for _, round := range []string{"first", "second"} {
		stop := background(t, home, "dev", "--port", "0")
		var info clusterfile.Cluster
		if err := await.Nil(t.Context(), func() (err error) {
			info, err = clusterfile.Read(file)
			return err
		}); err != nil {
			rig.ShowLogs(t, dir)
			t.Fatal(err)
		}
		east, west := nodesOf(t, info, 0), nodesOf(t, info, 1)
		watchers := watch([]node{east[0], west[0]}, "first", "second")
		versions[round] = west[1].put(round, "of the "+round+" run")
		for id, version := range versions {
			allHear(watchers, id, version, "of the "+id+" run")
		}

		stop()
		if _, err := os.Stat(file); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("cluster.json after the stop: %v", err)
		}
		var pids []int
		for _, region := range info.Regions {
			pids = append(pids, region.Database.PID)
			for _, n := range region.Nodes {
				pids = append(pids, n.PID)
			}
		}
		for _, controller := range info.Controllers {
			pids = append(pids, controller.PID)
		}
		for _, pid := range pids {
			if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
				t.Errorf("process %d is left (%v)", pid, err)
			}
		}
	}
}

func TestDemoTellsTheWholeStory(t *testing.T) {
	home := t.TempDir()
	story := succeed(t, home, "roskva", "demo")
	t.Log(story)
	for _, want := range []string{
		`reads "packed" in west`, `West is primary, in epoch 2`, `DNS gives .* \(west\)`, `it is current again`,
		`reads "shipped"\. The primary is west; east could take over`, `Writes resumed \d+\.\d s after east was killed`,
		`East is primary, in epoch 3\. West is draining`, `none failed\. The slowest took \d+ ms`, `The session goes on in west: it reads "cart"`,
		`has been moved to east`, `west is drained`,
	} {
		if !regexp.MustCompile(want).MatchString(story) {
			t.Errorf("the story lacks %q", want)
		}
	}
	if left := must(os.ReadDir(home)); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}
