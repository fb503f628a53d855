package raftgroup

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
)

// removeWithin allows for a survey, a change of leader and a commit.
const removeWithin = 3500 * time.Millisecond

// Remove takes a member out, unless the rest would have no majority. One that is running only loses its vote, so that
// it can serve until it is stopped; the leader drops it after that. A member that is started again joins again.
// Its errors are *wire.Problem.
func (g *Group) Remove(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, removeWithin)
	defer cancel()
	s := g.current.Load()
	var leader string
	if s != nil {
		leader = nameOf(s.leader())
	}
	var err error
	switch leader {
	case "":
		return wire.Unavailablef("%s knows no Raft leader, and only a majority can remove a member: start enough of the voters", g.cfg.Name)
	case g.cfg.Name:
		_, err = s.remove(ctx, name)
	default:
		_, err = peer.Call[struct{}](ctx, g.cfg.Peers, s.address(leader), pathRemove, name)
	}
	if err != nil {
		return wire.AsProblem(err)
	}
	// What this member lists next should show the change.
	for s.hasVoter(name) && duty.Sleep(ctx, 10*time.Millisecond) {
	}
	return nil
}

// HasVoter reports whether the named member has a vote, as this member's log has it.
func (g *Group) HasVoter(name string) bool {
	s := g.current.Load()
	return s != nil && s.hasVoter(name)
}

// hasVoter reports whether a voter has that name.
func (s *server) hasVoter(name string) bool {
	return slices.ContainsFunc(s.voters(), func(id raft.ServerID) bool { return nameOf(id) == name })
}

// remove is the leader's part of Remove.
func (s *server) remove(ctx context.Context, name string) (none struct{}, err error) {
	if s.raft.State() != raft.Leader {
		return none, fmt.Errorf("%s no longer leads the Raft group: try again", s.group.cfg.Name)
	}
	servers, addrs := s.servers(), s.addresses()
	if _, known := addrs[name]; !known {
		return none, wire.Problemf(http.StatusNotFound, wire.CodeNotFound,
			"there is no member %q; this Raft group has: %s", name, strings.Join(slices.Sorted(maps.Keys(addrs)), ", "))
	}
	i := slices.IndexFunc(servers, func(m raft.Server) bool { return nameOf(m.ID) == name })
	if i < 0 {
		return none, nil
	}
	id := servers[i].ID
	if err := s.survives(ctx, id); err != nil {
		return none, err
	}
	if id == s.store.id {
		_, err = s.retire(ctx, id)
	} else if answer, silence := s.ask(ctx, name, addrs[name]); silence != nil || answer.ID != id {
		return none, s.expel(ctx, id, 1)
	} else {
		_, err = peer.Call[struct{}](ctx, s.group.cfg.Peers, addrs[name], pathRetire, id)
	}
	for err == nil && s.hasVoter(name) {
		if !duty.Sleep(ctx, 10*time.Millisecond) {
			err = fmt.Errorf("%s is giving up its vote, but has not yet: try again", name)
		}
	}
	return none, err
}

// retire has this member give up its vote, for as long as its process runs.
func (s *server) retire(_ context.Context, id raft.ServerID) (none struct{}, err error) {
	if id != s.store.id {
		return none, refusal("this is %s, not %q", s.store.id, id)
	}
	if !s.group.retired.Swap(true) {
		s.log.logger.Warn("an operator has removed this member: it gives up its vote, and can then be stopped; a restart makes it join again")
	}
	return none, nil
}

// survives returns an error unless a majority of the voters other than id store a new entry. A heartbeat would prove too
// little: a voter that is far behind, or cannot write, answers those, and a group that cannot commit cannot undo a removal.
func (s *server) survives(ctx context.Context, id raft.ServerID) error {
	rest := slices.DeleteFunc(s.voters(), func(voter raft.ServerID) bool { return voter == id })
	if len(rest) == 0 {
		return wire.Conflictf("%s is the only voter: add another before it goes", nameOf(id))
	}
	term := s.raft.CurrentTerm()
	if _, err := await(ctx, s, func() raft.Future { return s.raft.Barrier(shortCall) }); err != nil {
		return fmt.Errorf("see whether the Raft group can do without %s: %w", nameOf(id), err)
	}
	for began, target := time.Now(), s.raft.CommitIndex(); duty.Sleep(ctx, 10*time.Millisecond); {
		var behind []string
		for _, voter := range rest {
			if voter != s.store.id && !s.transport.holds(voter, term, target) {
				behind = append(behind, nameOf(voter))
			}
		}
		switch {
		case !s.leadsIn(term):
			return errLeaderChanged
		case 2*len(behind) < len(rest):
			return nil
		case time.Since(began) > shortCall:
			return wire.Conflictf("without %s the Raft group would have no majority: first start or remove %s (silent, or behind in the log)",
				nameOf(id), strings.Join(behind, ", "))
		}
	}
	return context.Cause(ctx)
}

// expel removes a member, unless that takes the voters below floor.
func (s *server) expel(ctx context.Context, id raft.ServerID, floor int) error {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	if voters := s.voters(); slices.Contains(voters, id) && len(voters) <= floor {
		return fmt.Errorf("the group needs %d voters, so %s stays", floor, nameOf(id))
	}
	return s.shrink(ctx, id, s.raft.RemoveServer, "a member has been removed from the Raft group")
}

func (s *server) demote(ctx context.Context, id raft.ServerID) error {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	return s.shrink(ctx, id, s.raft.DemoteVoter, "a member of the Raft group has given up its vote")
}

// shrink needs s.admitting.
func (s *server) shrink(ctx context.Context, id raft.ServerID, change func(raft.ServerID, uint64, time.Duration) raft.IndexFuture, news string) error {
	if err := s.survives(ctx, id); err != nil {
		return err
	}
	if _, err := await(ctx, s, func() raft.Future { return change(id, 0, shortCall) }); err != nil {
		return fmt.Errorf("take %s out of the Raft group: %w", nameOf(id), err)
	}
	s.log.logger.Info(news, "member", nameOf(id))
	return nil
}
