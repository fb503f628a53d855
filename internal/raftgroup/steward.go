package raftgroup

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/roskva/roskva/internal/duty"
)

// rounds is the pace at which a leader looks after the group.
type rounds struct {
	every time.Duration
	// deadAfter is the silence after which a member may be removed. It can be short: one that returns joins again.
	deadAfter time.Duration
}

func defaultRounds() rounds { return rounds{every: time.Second, deadAfter: 10 * time.Second} }

// steward does a leader's part in keeping the group as the configs have it, until the server ends.
func (s *server) steward() {
	for s.ctx.Err() == nil && s.group.changed.until(s.ctx, func() bool { return s.raft.State() == raft.Leader }) == nil {
		pace, began, term := s.group.rounds, time.Now(), s.raft.CurrentTerm()
		ctx, cancel := s.while(s.ctx, func() bool { return s.leadsIn(term) })
		heirs := succession{pause: pace.every, setbacks: make(map[raft.ServerID]setback)}
		for alive := true; alive; alive = duty.Sleep(ctx, pace.every) {
			servers, v := s.servers(), s.survey(ctx)
			if heir := heirs.choose(v, time.Now()); heir != "" {
				err := s.handTo(ctx, heir)
				if err == nil {
					continue
				}
				heirs.failed(heir, time.Now())
				s.report(ctx, "cannot hand the lead of the Raft group over", err)
			}
			since := time.Now().Add(-pace.deadAfter)
			i := slices.IndexFunc(servers, func(m raft.Server) bool {
				return began.Before(since) && !s.transport.heardSince(m.ID, since) && v.spares(m)
			})
			if i >= 0 {
				s.report(ctx, "cannot remove a dead member from the Raft group", s.expel(ctx, servers[i].ID, v.size()))
			}
		}
		cancel()
	}
}

func (s *server) report(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		s.log.rarely(slog.LevelWarn, what, "error", err)
	}
}

// has reports whether that very incarnation has answered.
func (v survey) has(id raft.ServerID) bool { return v.answers[nameOf(id)].ID == id }

// voting returns the answers of the voters.
func (v survey) voting() (answers []status) {
	for _, id := range v.self.Voters {
		if v.has(id) {
			answers = append(answers, v.answers[nameOf(id)])
		}
	}
	return answers
}

// agreed reports whether the config of every voter that has answered lists name.
func (v survey) agreed(name string) bool {
	return !slices.ContainsFunc(v.voting(), func(a status) bool { return !slices.Contains(a.Members, name) })
}

// size is the most voters that any voter's config has.
func (v survey) size() (size int) {
	for _, answer := range v.voting() {
		size = max(size, answer.Size)
	}
	return size
}

// spares reports whether the group can do without a member: it is silent, and has no vote or has been replaced.
func (v survey) spares(member raft.Server) bool {
	replaced := len(v.self.Voters) > v.size() && !v.agreed(nameOf(member.ID))
	return !v.has(member.ID) && (member.Suffrage != raft.Voter || replaced)
}
