// Package brick keeps the states of a cell's sessions in the memory of its nodes. Each node has one store, the brick,
// and a Set through which it writes to and reads from all of them.
package brick

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/roskva/roskva/internal/config"
)

// Key names a session in one life of the cell.
type Key struct {
	ID   [16]byte
	Life uint64
}

// Version orders the states of a session.
type Version struct {
	// Generation grows each time that the session is moved or restored.
	Generation uint64
	// Seq is one more than that of the token which the write came with.
	Seq uint64
	// Stamp is the time of the write in Unix microseconds. It orders writes that came with the same token.
	Stamp int64
}

func (v Version) compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Generation, other.Generation), cmp.Compare(v.Seq, other.Seq), cmp.Compare(v.Stamp, other.Stamp))
}

// Entry is what a brick holds of a session. Its State is never changed.
type Entry struct {
	Key
	Version
	Expires int64 // Unix microseconds
	Sum     uint32
	// Fenced says that the generation takes no more reads or writes, since the session is moving or has ended.
	Fenced bool
	State  []byte // empty if only the fence is left
}

// Checksum returns the Sum of a state.
func Checksum(state []byte) uint32 { return crc32.ChecksumIEEE(state) }

func (e Entry) intact() bool { return len(e.State) > 0 && Checksum(e.State) == e.Sum }

// A verb is what a frame asks of a brick, or how the brick answers.
type verb byte

const (
	put   verb = iota + 1
	get        // answers with what is held
	fence      // fences a generation, and answers with what is held
	drop       // fences it, and drops its state

	done    // with the entry, if one was asked for and is there
	fenced  // the generation is over
	behind  // the brick has a later state, whose version comes with the answer
	full    // it is at its memory bound
	crowded // never sent: the window has no room
	failed  // never sent: the connection broke, or could not be made
)

// frame is a request or an answer. A brick answers in order, so frames need no ids.
type frame struct {
	verb verb
	Entry
}

// headerBytes is the size of a frame as it is sent, before its state.
const headerBytes = 1 + 16 + 5*8 + 4 + 1 + 4

func (f frame) write(w *bufio.Writer) {
	b := append(append(w.AvailableBuffer(), byte(f.verb)), f.ID[:]...)
	for _, n := range [...]uint64{f.Life, f.Generation, f.Seq, uint64(f.Stamp), uint64(f.Expires)} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	b = binary.BigEndian.AppendUint32(b, f.Sum)
	if b = append(b, 0); f.Fenced {
		b[len(b)-1] = 1
	}
	// The writer keeps its error for Flush.
	_, _ = w.Write(binary.BigEndian.AppendUint32(b, uint32(len(f.State))))
	_, _ = w.Write(f.State)
}

func readFrame(r *bufio.Reader) (f frame, err error) {
	b, err := r.Peek(headerBytes)
	if err != nil {
		return f, err
	}
	number := func(i int) uint64 { return binary.BigEndian.Uint64(b[17+8*i:]) }
	f.verb, f.ID = verb(b[0]), [16]byte(b[1:])
	f.Life, f.Generation, f.Seq, f.Stamp, f.Expires = number(0), number(1), number(2), int64(number(3)), int64(number(4))
	f.Sum, f.Fenced = binary.BigEndian.Uint32(b[57:]), b[61] == 1
	size := binary.BigEndian.Uint32(b[62:])
	if size > config.MaxSessionBytes {
		return f, fmt.Errorf("a frame has a state of %d bytes", size)
	}
	_, _ = r.Discard(headerBytes) // They are buffered.
	if size > 0 {
		f.State = make([]byte, size)
		_, err = io.ReadFull(r, f.State)
	}
	return f, err
}
