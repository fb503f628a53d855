package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/session/brick"
	"github.com/roskva/roskva/region/session/seal"
)

// Routes on the peer port.
const (
	pathBricks = "/sessions/bricks"
	// pathCall ends in the format of calls and their replies.
	pathCall = "/sessions/call/1"
)

// passTimeout is how long one node of another cell has to answer, before the next is asked. Every call may be repeated.
const passTimeout = 1500 * time.Millisecond

// outcomes lists what a reply's first byte stands for. Any other error is sent as a problem.
func outcomes() []error {
	return []error{nil, errAbsent, errLapsed, errSearching, brick.ErrFenced, brick.ErrOutdated, brick.ErrFull, brick.ErrBusy}
}

// Mount adds the routes that other nodes call. The caller serves mux on the peer port, behind the peers' Guard.
func (s *Service) Mount(mux *http.ServeMux) {
	mux.HandleFunc("POST "+pathBricks, func(w http.ResponseWriter, r *http.Request) {
		if conn := peer.Accept(w, r, brick.Protocol); conn != nil {
			s.bricks.Serve(r.Context(), conn)
		}
	})
	mux.HandleFunc("POST "+pathCall, s.answer)
}

// pass sends a call to a node of another cell, in any region.
func (s *Service) pass(ctx context.Context, region string, cell int, c call, timeout time.Duration) (held, error) {
	turn := s.turn.Load()
	nodes := s.cfg.Node.NodesOfCell(region, cell, int(turn))
	if len(nodes) == 0 {
		return held{}, fmt.Errorf("the config of node %s lacks the region %s, or its cell %d", s.cfg.Node.Name, region, cell)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := s.cfg.Peers.Post(ctx, nodes[0].Peer, pathCall, c.encode())
	if err != nil || len(reply) == 0 || int(reply[0]) >= len(outcomes()) {
		s.turn.CompareAndSwap(turn, turn+1)
		if problem, answered := errors.AsType[*wire.Problem](err); answered {
			return held{}, againf("node %s says: %s", nodes[0].Name, problem.Detail)
		}
		return held{}, againf("region %s does not answer", region)
	}
	if err := outcomes()[reply[0]]; err != nil {
		return held{}, err
	}
	var h held
	h.Claims, h.state, err = seal.CutClaims(reply[1:])
	return h, err
}

func (s *Service) answer(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, config.MaxSessionBytes+2*seal.Overhead))
	c, ok := decodeCall(body)
	if err != nil || !ok || c.verb != take && !s.isHere(c.at) {
		wire.BadRequestf("the call is malformed, or meant for another place than cell %d of %s", s.cell, s.home).Write(w)
		return
	}
	var h held
	if c.verb == take {
		err = s.take(r.Context(), c)
	} else {
		h, err = s.serve(r.Context(), c)
	}
	outcome := slices.IndexFunc(outcomes(), func(known error) bool { return errors.Is(err, known) })
	if outcome < 0 {
		wire.AsProblem(err).Write(w)
		return
	}
	if c.verb == write {
		h.state = nil // The caller has it.
	}
	_, _ = w.Write(append(h.Append([]byte{byte(outcome)}), h.state...)) // It fails only when the caller has gone.
}

func (c call) encode() []byte {
	b := append(make([]byte, 0, 2*seal.Overhead+len(c.state)), byte(c.verb), 0)
	if c.confirmed {
		b[1] = 1
	}
	b = c.Append(seal.Claims{Place: c.at}.Append(b))
	if c.verb != write {
		return b
	}
	return append(b, c.state...)
}

func decodeCall(b []byte) (c call, ok bool) {
	if len(b) < 2 || verb(b[0]) < read || verb(b[0]) > take {
		return c, false
	}
	at, rest, err := seal.CutClaims(b[2:])
	if err != nil {
		return c, false
	}
	c.verb, c.confirmed, c.at = verb(b[0]), b[1] == 1, at.Place
	c.Claims, c.state, err = seal.CutClaims(rest)
	return c, err == nil
}
