package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/roskva/roskva/dnsctl/operator"
	"github.com/roskva/roskva/failover/drill/check"
	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/devcluster"
)

const requestTimeout = 5 * time.Second

// ErrImpossible says that a fault could not be made as things stood, as when a failover is refused.
var ErrImpossible = errors.New("not made")

func unlessPossible(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", ErrImpossible, err)
	}
	return nil
}

// Injector makes faults in one cluster. It is for one goroutine.
type Injector struct {
	cluster     *devcluster.Cluster
	controllers operator.Controllers
	undo        []func() error
	// mayBeDown has the targets that have a reason to be, until Mend.
	mayBeDown []string
	disks     []string
	rewind    check.Rewind
}

// NewInjector returns one that has made no fault. The caller must call Close.
func NewInjector(cluster *devcluster.Cluster, controllers operator.Controllers) *Injector {
	return &Injector{cluster: cluster, controllers: controllers}
}

// Make makes a fault, and says what it struck. status says who has which role.
func (in *Injector) Make(ctx context.Context, f Fault, status routing.Status) (string, error) {
	return f.Kind.make(ctx, in, placeOf(f, in.cluster.Info(), status))
}

// Mend ends all faults, and says which database has gone back in time, if one has. It fails if a process has ended
// for no reason, or does not start.
func (in *Injector) Mend(ctx context.Context) (check.Rewind, error) {
	rewind, err := in.rewind, in.release()
	defer func() { in.mayBeDown, in.rewind = nil, check.Rewind{} }()
	for _, name := range in.down() {
		if !slices.ContainsFunc(in.mayBeDown, func(target string) bool {
			return name == target || strings.HasPrefix(name, target+"-") || name == "ctl-"+target
		}) {
			err = errors.Join(err, fmt.Errorf("%s has ended by itself; see its log", name))
		}
	}
	return rewind, errors.Join(err, in.Revive(ctx, in.down()...))
}

// Revive starts some processes, or else those on small disks that are down: they may end a while after the disk was full.
func (in *Injector) Revive(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		names = slices.DeleteFunc(in.down(), func(name string) bool { return !slices.Contains(in.disks, name) })
	}
	for _, name := range names {
		if err := in.cluster.Start(ctx, name); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := in.cluster.AwaitServing(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// down names the processes that do not run, each database before its nodes.
func (in *Injector) down() (names []string) {
	add := func(name string, pid int) {
		if pid == 0 {
			names = append(names, name)
		}
	}
	info := in.cluster.Info()
	for _, controller := range info.Controllers {
		add(controller.Name, controller.PID)
	}
	for _, region := range info.Regions {
		add(region.Name+"-db", region.Database.PID)
		for _, node := range region.Nodes {
			add(node.Name, node.PID)
		}
	}
	return names
}

// Close ends the faults that need no start, stops the cluster, and unmounts the small disks.
func (in *Injector) Close() error {
	err := errors.Join(in.release(), in.cluster.Stop())
	for _, name := range in.disks {
		err = errors.Join(err, command("umount", "--lazy", in.cluster.DataDir(name)))
	}
	return err
}

func (in *Injector) release() (err error) {
	for _, undo := range in.undo {
		err = errors.Join(err, undo())
	}
	in.undo = nil
	return err
}

func (in *Injector) later(undo func()) {
	in.undo = append(in.undo, func() error { undo(); return nil })
}

func (in *Injector) kill(target string) error {
	in.mayBeDown = append(in.mayBeDown, target)
	return in.cluster.Kill(target)
}
