package raftgroup

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

const snapshotFormat = 1

// snapshotHeader comes before the machine's bytes.
type snapshotHeader struct {
	Format uint32
	// Applied is the index of the last command in the snapshot, which Raft does not pass to Restore.
	Applied uint64
}

// fsm adapts a Machine to Raft.
type fsm struct {
	machine Machine
	stop    context.CancelCauseFunc
	err     error // why the machine can go no further; owned by the goroutine of Raft's that calls fsm

	applied  atomic.Uint64 // the index of the last command that the machine holds
	advanced signal        // of applied
	growth   growth
}

func (f *fsm) fail(err error) error {
	f.err = err
	f.stop(err)
	return err
}

// Apply returns the machine's result or an error.
func (f *fsm) Apply(entry *raft.Log) any {
	if f.err != nil {
		return f.err
	}
	result, err := f.machine.Apply(entry.Index, entry.Data)
	if err != nil {
		return f.fail(fmt.Errorf("apply Raft entry %d: %w", entry.Index, err))
	}
	f.growth.add(len(entry.Data))
	f.advance(entry.Index)
	return result
}

func (f *fsm) advance(index uint64) {
	f.applied.Store(index)
	f.advanced.notify()
}

// StoreConfiguration is here because without it Raft does not count a change of members as applied, and takes no
// snapshot until a command follows.
func (*fsm) StoreConfiguration(uint64, raft.Configuration) {}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if f.err != nil {
		return nil, f.err // It would claim to hold the commands that were not applied.
	}
	state, err := f.machine.Snapshot()
	if err != nil {
		return nil, err
	}
	return &snapshot{header: snapshotHeader{snapshotFormat, f.applied.Load()}, state: state, growth: &f.growth, covers: f.growth.read()}, nil
}

func (f *fsm) Restore(source io.ReadCloser) error {
	if f.err != nil {
		return f.err
	}
	r := bufio.NewReader(source)
	var header snapshotHeader
	err := binary.Read(r, binary.BigEndian, &header)
	if err == nil && header.Format != snapshotFormat {
		err = fmt.Errorf("it has format %d, and this program reads %d: run a newer release", header.Format, snapshotFormat)
	}
	if err == nil {
		err = f.machine.Restore(r)
	}
	if err != nil {
		return f.fail(fmt.Errorf("restore a Raft snapshot: %w", err))
	}
	f.advance(header.Applied)
	return nil
}

type snapshot struct {
	header snapshotHeader
	state  io.WriterTo
	growth *growth
	covers usage
}

// Persist leaves closing or cancelling the sink to Raft.
func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	if err := binary.Write(sink, binary.BigEndian, s.header); err != nil {
		return err
	}
	size, err := s.state.WriteTo(sink)
	if err == nil {
		s.growth.snapshotted(s.covers, size)
	}
	return err
}

func (*snapshot) Release() {}
