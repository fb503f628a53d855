package raftgroup

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/roskva/roskva/internal/duty"
)

const (
	pooledStreams = 3
	// appendBytes bounds an append of several entries, which Raft bounds only by their number.
	appendBytes = 4 << 20
)

// transport is Raft's network transport, made to recover quickly from dead links and absent followers.
// Embedding the concrete type keeps its optional interfaces, of which one turns pre-vote on.
type transport struct {
	*raft.NetworkTransport
	server     *server
	started    chan struct{} // closed once server.raft is set
	announcers sync.WaitGroup

	mu        sync.Mutex
	followers map[string]*follower // guarded by mu; by name
}

var _ raft.WithPreVote = (*transport)(nil)

func newTransport(s *server, logger hclog.Logger) *transport {
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: s.streams, Logger: logger, MaxPool: pooledStreams, Timeout: longCall, MsgpackUseNewTimeFormat: true,
		ServerAddressProvider: byID{},
		MaxRPCsInFlight:       1, // No pipeline: a rejected append can stall one, and it would bypass AppendEntries.
	})
	return &transport{NetworkTransport: network, server: s, started: make(chan struct{}), followers: make(map[string]*follower)}
}

// retry repeats a call until the pooled streams, which may all have died, are used up. Raft's calls may be repeated.
func retry(call func() error) (err error) {
	for range pooledStreams + 1 {
		if err = call(); err == nil || errors.Is(err, errUnreachable) {
			break
		}
	}
	return err
}

// quick makes a call that needs little time. If it takes more, the link is taken for dead, with all calls on it.
func (t *transport) quick(id raft.ServerID, call func() error) error {
	return retry(func() error {
		defer time.AfterFunc(shortCall, func() { t.server.streams.drop(id) }).Stop()
		return call()
	})
}

func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return t.canvass(id, func() error { return t.NetworkTransport.RequestPreVote(id, to, req, resp) })
}

func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return t.canvass(id, func() error { return t.NetworkTransport.RequestVote(id, to, req, resp) })
}

func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	<-t.started
	call := func() error { return t.NetworkTransport.AppendEntries(id, to, req, resp) }
	if heartbeat := req.PrevLogEntry == 0 && len(req.Entries) == 0; heartbeat {
		err := t.quick(id, call)
		if err == nil {
			t.heard(id, req.Term)
		}
		return err
	}
	trim(req)
	if err := retry(call); err != nil {
		t.awaitReturn(id, req.Term)
		return err
	}
	if resp.Success {
		t.acknowledged(id, req)
	}
	return nil
}

func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	<-t.started
	err := t.NetworkTransport.InstallSnapshot(id, to, req, resp, data)
	if err != nil {
		t.awaitReturn(id, req.Term)
	}
	return err
}

// trim cuts an append down to appendBytes. Raft reads from req what was sent, and goes on from there.
func trim(req *raft.AppendEntriesRequest) {
	size := 0
	for i, entry := range req.Entries {
		if size += len(entry.Data); size > appendBytes && i > 0 {
			req.Entries = req.Entries[:i]
			break
		}
	}
	// What a follower holds beyond this append has not been compared with the leader's log.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
}

// awaitReturn holds a failure back until the follower answers a heartbeat again, or no longer matters. Raft doubles
// its pause with each failure, up to 10 s; this way an absence of any length counts as one.
func (t *transport) awaitReturn(id raft.ServerID, term uint64) {
	s, failed := t.server, time.Now()
	for s.leadsIn(term) && s.includes(id) && !t.heardSince(id, failed) {
		if !duty.Sleep(s.ctx, 50*time.Millisecond) {
			return
		}
	}
}
