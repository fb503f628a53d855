package raftgroup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
)

// applicant is a member that asks for its place.
type applicant struct {
	ID raft.ServerID `json:"id"`
	// Addr is its peer port, for a leader whose config does not list it.
	Addr string `json:"addr"`
}

// placed reports whether this member is in the group, and votes exactly if it is meant to.
func (s *server) placed() bool {
	return s.includes(s.store.id) && slices.Contains(s.voters(), s.store.id) == s.group.votes()
}

// join asks the leader to admit this member.
func (s *server) join(leader string) error {
	name := s.group.cfg.Name
	if leader == name {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, 3*shortCall)
	defer cancel()
	_, err := peer.Call[struct{}](ctx, s.group.cfg.Peers, s.address(leader), pathJoin, applicant{s.store.id, s.group.addrs[name]})
	return err
}

// admit gives a member its place, in that of any earlier incarnation. It does only the steps that are still missing.
func (s *server) admit(ctx context.Context, a applicant) (none struct{}, err error) {
	addr, err := s.locate(ctx, a)
	if err != nil {
		return none, err
	}
	// A late call, or a second process under the same name, must not unseat the member that is at the address.
	answer, err := s.progress(ctx, a.ID, addr)
	if err != nil {
		return none, err
	}
	if err := s.enrol(ctx, a); err != nil {
		return none, err
	}
	if voter := slices.Contains(s.voters(), a.ID); voter && answer.NonVoter {
		return none, s.demote(ctx, a.ID)
	} else if voter || answer.NonVoter {
		return none, nil
	}
	for target := s.raft.CommitIndex(); answer.Applied < target; {
		duty.Sleep(ctx, 50*time.Millisecond) // Once ctx has ended, progress fails.
		if answer, err = s.progress(ctx, a.ID, addr); err != nil {
			return none, err
		}
	}
	return none, s.promote(ctx, a)
}

// locate returns where an applicant is to be reached.
func (s *server) locate(ctx context.Context, a applicant) (addr string, err error) {
	name := nameOf(a.ID)
	if name == "" || name == s.group.cfg.Name {
		return "", refusal("%q cannot join %s: give each member its own name", a.ID, s.group.cfg.Name)
	}
	if len(s.group.addrs) == 1 && !s.includes(a.ID) {
		// With nobody to ask, it would found a rival group if it lost its folder.
		return "", refusal("the config of %s lists no other member: add %s to it, and restart %[1]s", s.group.cfg.Name, name)
	}
	known := s.address(name)
	if _, listed := s.group.addrs[name]; listed {
		return known, nil
	}
	if known != "" && known != a.Addr {
		if _, err := s.ask(ctx, name, known); err == nil {
			return known, nil
		}
	}
	if addr = cmp.Or(a.Addr, known); addr == "" {
		return "", refusal("no config has a peer address for %q: set one in its own", name)
	}
	return addr, nil
}

// progress returns how far id has come, or why it cannot be a member.
func (s *server) progress(ctx context.Context, id raft.ServerID, addr string) (status, error) {
	answer, err := s.ask(ctx, nameOf(id), addr)
	switch {
	case err != nil:
		err = fmt.Errorf("the leader cannot reach %s: %w", nameOf(id), err)
	case answer.ID != id:
		err = refusal("another process named %q is at %s, where the leader looks for it: stop one of them", nameOf(id), addr)
	case answer.Group != "" && answer.Group != s.store.groupID():
		err = refusal("%s belongs to another Raft group: stop it, and delete its folder", nameOf(id))
	}
	return answer, err
}

// enrol adds an applicant as a non-voter, or brings its recorded address up to date. An earlier incarnation goes first:
// it can never vote again, so it only raises the majority.
//
// Raft's change of an address races with an append that is under way. That does no harm, but it is left to the one case
// that has no other way: a voter that the config lacks.
func (s *server) enrol(ctx context.Context, a applicant) error {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	address := recorded(a.ID, a.Addr)
	_, listed := s.group.addrs[nameOf(a.ID)]
	for _, old := range s.servers() {
		if voter := old.ID == a.ID && old.Suffrage == raft.Voter; old.Address == address || voter && listed {
			return nil
		} else if !voter && nameOf(old.ID) == nameOf(a.ID) {
			if _, err := await(ctx, s, func() raft.Future { return s.raft.RemoveServer(old.ID, 0, shortCall) }); err != nil {
				return fmt.Errorf("remove %s: %w", old.ID, err)
			}
		}
	}
	_, err := await(ctx, s, func() raft.Future { return s.raft.AddNonvoter(a.ID, address, 0, shortCall) }) // A voter stays one.
	return err
}

func (s *server) promote(ctx context.Context, a applicant) error {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	if !s.includes(a.ID) {
		return refusal("%s was replaced while it caught up", a.ID)
	}
	_, err := await(ctx, s, func() raft.Future { return s.raft.AddVoter(a.ID, recorded(a.ID, a.Addr), 0, shortCall) })
	if err == nil {
		s.log.logger.Info("a member has joined the Raft group", "member", nameOf(a.ID))
	}
	return err
}
