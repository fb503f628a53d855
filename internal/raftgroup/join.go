package raftgroup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/roskva/roskva/internal/peer"
)

// join asks the leader to admit this member.
func (s *server) join(leader string) error {
	if leader == s.group.cfg.Name {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, 3*shortCall)
	defer cancel()
	_, err := peer.Call[struct{}](ctx, s.group.cfg.Peers, s.group.addrs[leader], pathJoin, s.store.id)
	return err
}

// admit makes id a voter, in place of any earlier incarnation. It does only the steps that are still missing.
func (s *server) admit(ctx context.Context, id raft.ServerID) (none struct{}, err error) {
	name := nameOf(id)
	if _, listed := s.group.addrs[name]; !listed || name == s.group.cfg.Name {
		return none, refusal("the config of %s lists no other member named %q: add it there, and restart", s.group.cfg.Name, name)
	}
	if slices.Contains(s.voters(), id) {
		return none, nil
	}
	// A late call, or a second process under the same name, must not unseat the member that is at the address.
	if _, err := s.progress(ctx, id); err != nil {
		return none, err
	}
	if err := s.enrol(ctx, id); err != nil {
		return none, err
	}
	for target := s.raft.CommitIndex(); ; {
		if applied, err := s.progress(ctx, id); err != nil {
			return none, err
		} else if applied >= target {
			break
		}
		sleep(ctx, 50*time.Millisecond) // Once ctx has ended, progress fails.
	}
	return none, s.promote(ctx, id)
}

// progress returns how far id has come, or why it cannot be a member.
func (s *server) progress(ctx context.Context, id raft.ServerID) (applied uint64, err error) {
	answer, err := s.ask(ctx, nameOf(id))
	switch {
	case err != nil:
		return 0, fmt.Errorf("the leader cannot reach %s: %w", nameOf(id), err)
	case answer.ID != id:
		return 0, refusal("another process named %q is at the address in the leader's config: stop one of them", nameOf(id))
	case answer.Group != "" && answer.Group != s.store.groupID():
		return 0, refusal("%s belongs to another Raft group: stop it, and delete its folder", nameOf(id))
	}
	return answer.Applied, nil
}

func (s *server) enrol(ctx context.Context, id raft.ServerID) error {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	for _, old := range s.servers() {
		if old.ID == id {
			return nil
		} else if nameOf(old.ID) == nameOf(id) {
			if _, err := await(ctx, s, func() raft.Future { return s.raft.RemoveServer(old.ID, 0, shortCall) }); err != nil {
				return fmt.Errorf("remove %s: %w", old.ID, err)
			}
		}
	}
	_, err := await(ctx, s, func() raft.Future { return s.raft.AddNonvoter(id, raft.ServerAddress(id), 0, shortCall) })
	return err
}

func (s *server) promote(ctx context.Context, id raft.ServerID) error {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	if !s.includes(id) {
		return refusal("%s was replaced while it caught up", id)
	}
	_, err := await(ctx, s, func() raft.Future { return s.raft.AddVoter(id, raft.ServerAddress(id), 0, shortCall) })
	if err == nil {
		s.log.logger.Info("a member has joined the Raft group", "member", nameOf(id))
	}
	return err
}
