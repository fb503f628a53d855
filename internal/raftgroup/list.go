package raftgroup

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/roskva/roskva/internal/wire"
)

// List asks all who are in the group or in the config, and needs no leader. Its errors are *wire.Problem.
func (g *Group) List(ctx context.Context) (wire.Group, error) {
	s := g.current.Load()
	if s == nil {
		return wire.Group{}, wire.Unavailablef("%s is not running Raft", g.cfg.Name)
	}
	servers, addrs, v := s.servers(), s.addresses(), s.survey(ctx)
	list := wire.Group{Leader: nameOf(s.leader()), Voters: len(v.self.Voters), Answering: len(v.voting())}
	for _, name := range slices.Sorted(maps.Keys(addrs)) {
		answer, answers := v.answers[name]
		member := wire.GroupMember{Name: name, Peer: addrs[name], Role: wire.RoleOutside, Answers: answers, Configured: v.agreed(name)}
		if i := slices.IndexFunc(servers, func(m raft.Server) bool { return nameOf(m.ID) == name }); i >= 0 {
			member.ID, member.Role, member.Answers = string(servers[i].ID), wire.RoleNonVoter, v.has(servers[i].ID)
			if servers[i].Suffrage == raft.Voter {
				member.Role = wire.RoleVoter
			}
			if member.Answers {
				member.Applied, member.Leaving = answer.Applied, answer.Retired
			}
		}
		list.Members = append(list.Members, member)
	}
	return list, nil
}
