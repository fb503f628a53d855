package raftgroup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/roskva/roskva/internal/duty"
)

const (
	// electionTimeout is the silence after which a follower gives its leader up, and a leader its followers.
	electionTimeout = 500 * time.Millisecond
	// commitTimeout is the pause between empty appends in an idle group. Followers learn of commits sooner, by announce.
	commitTimeout = 250 * time.Millisecond
	// shortCall bounds a dial, and a call that does little work.
	shortCall = time.Second
	// longCall bounds a call that carries commands.
	longCall = 10 * time.Second
)

// server is one incarnation at work: a running Raft and its parts. Its fields are set before it is shared.
type server struct {
	group *Group
	ctx   context.Context // ends with the server, and its cause says why
	stop  context.CancelCauseFunc
	log   *quietLog

	store     *store
	fsm       *fsm
	streams   *streams
	transport *transport
	raft      *raft.Raft

	busy      sync.RWMutex // read-held for each unanswered future and open inbound stream; see enter
	admitting sync.Mutex   // held by the leader while it changes who is in the group
}

func startServer(ctx context.Context, g *Group) (*server, error) {
	store, err := g.folder.openStore()
	if err != nil {
		return nil, err
	}
	s := &server{group: g, store: store, log: &quietLog{logger: g.cfg.Logger}}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	if err := s.startRaft(); err != nil {
		s.stop(err)
		return nil, errors.Join(fmt.Errorf("start Raft in %s: %w", g.cfg.Dir, err), store.Close())
	}
	return s, nil
}

func (s *server) startRaft() error {
	logger := s.log.forRaft(s.ctx)
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(s.group.cfg.Dir, 1, logger)
	if err != nil {
		return err
	}
	logs, err := raft.NewLogCache(512, s.store)
	if err != nil {
		return err
	}
	conf := raft.DefaultConfig()
	conf.LocalID, conf.Logger, conf.NoLegacyTelemetry = s.store.id, logger, true
	conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	conf.CommitTimeout = commitTimeout
	conf.SnapshotThreshold = math.MaxUint64 // compact decides, since Raft counts no bytes.
	conf.ShutdownOnRemove = false

	s.fsm = &fsm{machine: s.group.machine, stop: s.stop}
	s.streams = newStreams(s)
	s.transport = newTransport(s, logger)
	s.raft, err = raft.NewRaft(conf, s.fsm, logs, s.store, snapshots, s.transport)
	if err != nil {
		if s.fsm.err != nil {
			err = s.fsm.err // Raft's own error hides the cause.
		}
		return errors.Join(err, s.transport.Close())
	}
	close(s.transport.started)
	s.raft.RegisterObserver(raft.NewObserver(nil, false, func(*raft.Observation) bool {
		s.group.changed.notify()
		return false
	}))
	return nil
}

// run does the server's background work until it ends, and returns why it did.
func (s *server) run() error {
	if voters := s.voters(); len(voters) == 1 && voters[0] == s.store.id {
		s.campaign()
	}
	var tasks sync.WaitGroup
	tasks.Go(s.tend)
	tasks.Go(s.steward)
	tasks.Go(s.compact)
	tasks.Go(s.logLeaders)
	tasks.Wait()
	return context.Cause(s.ctx)
}

// close follows run. The streams have closed with s.ctx, so a leader of others soon steps down.
func (s *server) close() error {
	// A Raft that has shut down leaves some futures unanswered, and a heartbeat that finds the store closed panics.
	s.busy.Lock()
	defer s.busy.Unlock()
	err := s.raft.Shutdown().Error()
	s.transport.announcers.Wait()
	return errors.Join(err, s.store.Close())
}

// enter keeps Raft and the store open until leave. It fails once the server has ended.
func (s *server) enter() bool {
	if !s.busy.TryRLock() {
		return false
	}
	if s.ctx.Err() != nil {
		s.leave()
		return false
	}
	return true
}

func (s *server) leave() { s.busy.RUnlock() }

// await starts an operation of Raft's and waits for it, or for ctx. With errStopped, it was not started.
func await[F raft.Future](ctx context.Context, s *server, start func() F) (future F, err error) {
	if !s.enter() {
		return future, errStopped
	}
	answered := make(chan F, 1)
	go func() {
		defer s.leave()
		f := start()
		_ = f.Error() // The future keeps it.
		answered <- f
	}()
	select {
	case future = <-answered:
		return future, future.Error()
	case <-ctx.Done():
		return future, context.Cause(ctx)
	}
}

// campaign starts an election now, if no leader has been heard: Raft checks when its heartbeat timeout is lowered.
func (s *server) campaign() {
	s.reload(func(c *raft.ReloadableConfig) {
		c.HeartbeatTimeout, c.ElectionTimeout = 2*electionTimeout, 2*electionTimeout
	})
	s.reload(func(c *raft.ReloadableConfig) {
		c.HeartbeatTimeout, c.ElectionTimeout = electionTimeout, electionTimeout
	})
}

func (s *server) reload(change func(*raft.ReloadableConfig)) {
	conf := s.raft.ReloadableConfig()
	change(&conf)
	if err := s.raft.ReloadConfig(conf); err != nil {
		s.stop(fmt.Errorf("change Raft's settings: %w", err))
	}
}

func (s *server) leader() raft.ServerID {
	_, id := s.raft.LeaderWithID()
	return id
}

// leadsIn reports whether this server is the leader of term.
func (s *server) leadsIn(term uint64) bool {
	return s.raft.State() == raft.Leader && s.raft.CurrentTerm() == term
}

// servers lists the group as this member's log has it, committed or not.
func (s *server) servers() []raft.Server { return s.raft.GetConfiguration().Configuration().Servers }

func (s *server) includes(id raft.ServerID) bool {
	return slices.ContainsFunc(s.servers(), func(other raft.Server) bool { return other.ID == id })
}

func (s *server) voters() (ids []raft.ServerID) {
	for _, other := range s.servers() {
		if other.Suffrage == raft.Voter {
			ids = append(ids, other.ID)
		}
	}
	return ids
}

// while returns a context that also ends when the server does, or when a change of role or leader makes cond false.
func (s *server) while(ctx context.Context, cond func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(s.ctx, func() { cancel(errStopped) })
	go func() {
		defer detach()
		if s.group.changed.until(ctx, func() bool { return !cond() }) == nil {
			cancel(errLeaderChanged)
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (s *server) logLeaders() {
	var last raft.ServerID
	_ = s.group.changed.until(s.ctx, func() bool { // It ends only with the server.
		if now := s.leader(); now != last {
			if last = now; now != "" {
				s.log.logger.Info("the Raft group has a leader", "leader", nameOf(now), "term", s.raft.CurrentTerm())
			}
		}
		return false
	})
}

// tick waits for wake or for a duty.Tick, and reports whether ctx is still alive.
func tick(ctx context.Context, wake <-chan struct{}, interval time.Duration) bool {
	select {
	case <-wake:
	case <-duty.Tick(interval):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
