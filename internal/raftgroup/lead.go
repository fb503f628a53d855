package raftgroup

import (
	"context"

	"github.com/hashicorp/raft"
)

// Lead runs work each time this member becomes the leader, once the machine holds every earlier command. Work's
// context ends when the role is lost, and it is not run again before it has returned. Lead returns when ctx has
// ended and work has returned.
//
// A leader learns of its loss only after a moment, so another member's work may have begun by then.
func (g *Group) Lead(ctx context.Context, work func(ctx context.Context)) {
	for ctx.Err() == nil {
		var s *server
		err := g.changed.until(ctx, func() bool {
			s = g.current.Load()
			return s != nil && s.ctx.Err() == nil && s.raft.State() == raft.Leader
		})
		if err == nil {
			s.leadTerm(ctx, work)
		}
	}
}

func (s *server) leadTerm(ctx context.Context, work func(context.Context)) {
	term := s.raft.CurrentTerm()
	ctx, cancel := s.while(ctx, func() bool { return s.leadsIn(term) })
	defer cancel()
	_, err := await(ctx, s, func() raft.Future { return s.raft.Barrier(0) })
	if err == nil && s.ctx.Err() == nil && s.leadsIn(term) {
		work(ctx)
		<-ctx.Done()
	}
}
