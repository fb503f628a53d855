package raftgroup

import (
	"log/slog"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/roskva/roskva/internal/duty"
)

const (
	tendEvery = 150 * time.Millisecond
	// grace is how long a member may be without a place or a leader before that is worth a line in the log.
	grace = 2 * time.Second
)

// tend keeps this member in its place in a group with a leader. Each round starts from what the members say now, so
// whatever a crash interrupts is taken up again.
func (s *server) tend() {
	settled, checked := time.Now(), time.Now()
	for s.ctx.Err() == nil {
		changed := s.group.changed.next()
		if s.leader() == "" || !s.placed() {
			if why, args := s.mend(s.survey(s.ctx)); why != "" && time.Since(settled) > grace && s.ctx.Err() == nil {
				s.log.rarely(slog.LevelWarn, why, args...)
			}
			duty.Sleep(s.ctx, tendEvery)
			continue
		}
		settled = time.Now()
		if len(s.servers()) < len(s.group.addrs) && time.Since(checked) > grace {
			s.reportStrangers(s.survey(s.ctx))
			checked = time.Now()
		}
		tick(s.ctx, changed, electionTimeout)
	}
}

// mend takes the next step toward a place in a working group. If it must wait, it returns a log line that says why.
func (s *server) mend(v survey) (why string, args []any) {
	leaders := v.who(func(a status) bool { return a.Leads && (a.Group == v.self.Group || v.self.Group == "") })
	if len(leaders) > 0 {
		if err := s.join(leaders[0]); err != nil {
			return "cannot take this member's place in the Raft group yet", []any{"leader", leaders[0], "error", err}
		}
		return "", nil
	}
	if gone := v.lostMajority(); len(gone) > 0 {
		s.giveUp(gone)
		return "", nil
	}
	if len(v.who(func(a status) bool { return len(a.Voters) > 0 })) > 0 {
		s.reportStrangers(v)
		return "the Raft group has no leader: a majority of its voters must be running, with their folders",
			[]any{"voters", v.self.Voters, "silent", v.silent}
	}
	if len(v.silent) > 0 {
		return "waiting for every member to answer, since a Raft group may exist already", []any{"silent", v.silent}
	}
	return s.found(v)
}

// found founds the group, given that all members have answered and none has a log. Only the first voter by name does so,
// and only if all agree on the names. The others vote for it, and get the first entry as they get any other.
func (s *server) found(v survey) (why string, args []any) {
	if v.self.Group != "" {
		// The founder stopped before it wrote the first entry, or lost its folder before it passed that on.
		s.stop(errAfresh)
		return "", nil
	}
	if others := v.who(func(a status) bool { return !slices.Equal(a.Members, v.self.Members) }); len(others) > 0 {
		return "cannot found the Raft group while the members' configs list different names: make them the same",
			[]any{"here", v.self.Members, "member", others[0], "there", v.answers[others[0]].Members}
	}
	voters := v.who(func(a status) bool { return !a.NonVoter })
	if len(voters) == 0 {
		return "cannot found the Raft group while each member's config denies it a vote: make them the same", nil
	}
	if founder := voters[0]; founder != s.group.cfg.Name {
		return "waiting for the first member to found the Raft group; its log says what it waits for", []any{"member", founder}
	}
	if bound := v.who(func(a status) bool { return a.Group != "" }); len(bound) > 0 {
		return "waiting for members to leave a Raft group whose founding was cut short", []any{"members", bound}
	}
	var first raft.Configuration
	for _, name := range voters {
		a := v.answers[name]
		first.Servers = append(first.Servers, raft.Server{Suffrage: raft.Voter, ID: a.ID, Address: recorded(a.ID, a.Addr)})
	}
	err := s.store.bind(randomID())
	if err == nil {
		_, err = await(s.ctx, s, func() raft.Future { return s.raft.BootstrapCluster(first) })
	}
	if err != nil {
		return "cannot found the Raft group", []any{"dir", s.group.cfg.Dir, "error", err}
	}
	s.log.logger.Info("founded the Raft group", "members", v.self.Members)
	s.campaign()
	return "", nil
}

// giveUp deals with a group that can never elect a leader again.
func (s *server) giveUp(gone []string) {
	if s.group.cfg.Rebuildable {
		s.log.logger.Warn("a majority of the Raft group has lost its folders: dropping this member's state to start afresh", "lost", gone)
		s.stop(errAfresh)
		return
	}
	s.log.rarely(slog.LevelError, "a majority of the Raft group has lost its folders, so it cannot elect a leader: "+
		"put those folders back, or stop every member and delete the other folders too, which starts an empty group",
		"lost", gone, "dir", s.group.cfg.Dir)
}

// reportStrangers names the members of the config whose folders come from another group.
func (s *server) reportStrangers(v survey) {
	strangers := v.who(func(a status) bool { return len(a.Voters) > 0 && a.Group != v.self.Group })
	if len(v.self.Voters) > 0 && len(strangers) > 0 {
		s.log.rarely(slog.LevelError, "some members belong to another Raft group, and groups are never merged: "+
			"stop the members of one of the two, and delete their folders", "members", strangers)
	}
}
