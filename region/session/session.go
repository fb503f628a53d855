// Package session serves sessions: small states that belong to one user, and outlive the region that holds them.
//
// A session is in one place at a time. There its lease is in Raft, and its state in the bricks. A token says where the
// session was when it was made; the history has a record of each later move, restore or end, and decides between
// those that compete. docs/sessions.md describes what a user sees.
package session

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/peer"
	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/region/auth"
	"github.com/roskva/roskva/region/session/brick"
	"github.com/roskva/roskva/region/session/seal"
	"github.com/roskva/roskva/region/state"
	"github.com/roskva/roskva/region/writer"
	"github.com/roskva/roskva/replication/store"
)

// Standing is what the node knows of its place. Its methods do not wait.
type Standing interface {
	Table() (routing.Table, context.Context)
	// CutOff says that other regions may have given this one up, and taken its sessions.
	CutOff() bool
}

// Proposer commits a command in the cell's Raft group, and returns once this node has applied it.
type Proposer interface {
	Propose(ctx context.Context, command []byte) (index uint64, result []byte, err error)
}

// Objects reads this region's copy of the history.
type Objects interface {
	Get(ctx context.Context, id string) (store.Object, error)
	SessionRecords(ctx context.Context, after string, limit int) ([]store.Named, error)
}

// Writer writes to the history, in whichever region is primary.
type Writer interface {
	Submit(ctx context.Context, request writer.Request) (writer.Result, error)
}

// Config is the parts of a node that sessions need.
type Config struct {
	Node     config.Node
	State    *state.State
	Proposer Proposer
	Standing Standing
	Objects  Objects
	Writer   Writer
	Peers    *peer.Client
	Log      *slog.Logger
	// Keys returns the keys of the moment.
	Keys func() *seal.Keys
}

// Service is a node's part in sessions. It is safe for concurrent use, and its errors are all *wire.Problem.
type Service struct {
	quota   quota
	cfg     Config
	home    string
	cell    int
	started time.Time
	bricks  *brick.Set
	leases  *leases
	turn    atomic.Int64 // picks the node of another cell that calls go to; it moves on when that one fails
}

// New returns a service, which works once Run runs.
func New(cfg Config) *Service {
	var names []string
	addrs := map[string]string{}
	for _, node := range cfg.Node.Fellows() {
		names, addrs[node.Name] = append(names, node.Name), node.Peer
	}
	s := &Service{cfg: cfg, home: cfg.Node.Home().Name, cell: cfg.Node.Cell(), started: time.Now(), leases: newLeases(cfg.State, cfg.Proposer)}
	s.bricks = brick.New(brick.Config{
		Names: names, Self: cfg.Node.Name, MemoryBytes: cfg.Node.Sessions.MemoryBytes,
		Dial: func(ctx context.Context, name string) (net.Conn, error) {
			return cfg.Peers.Upgrade(ctx, addrs[name], pathBricks, brick.Protocol)
		},
	})
	s.turn.Store(int64(slices.Index(names, cfg.Node.Name)))
	return s
}

// held is one state of a session, with what a token says of it.
type held struct {
	seal.Claims
	state []byte
}

// Grant is a state that a client is to get a token and a seal for.
type Grant struct {
	held
	keys    *seal.Keys
	subject string
}

// AppendJSON appends the grant as a wire.Session. Nothing in it needs escaping, and an encoder would take longer to
// find that out than the write took.
func (g Grant) AppendJSON(b []byte, withState bool) []byte {
	b = slices.Grow(b, base64.RawURLEncoding.EncodedLen(len(g.state)+3*seal.Overhead))
	b = hex.AppendEncode(append(b, `{"id":"`...), g.ID[:])
	b = append(append(b, `","region":"`...), g.Region...)
	b = time.UnixMicro(g.Expires).UTC().AppendFormat(append(b, `","expires_at":"`...), "2006-01-02T15:04:05.000Z")
	b = g.keys.AppendToken(append(b, `","token":"`...), g.Claims, g.subject)
	b = append(g.keys.AppendSeal(append(b, `","sealed":"`...), g.Claims, g.state, g.subject), '"')
	if withState {
		b = append(append(b, `,"state":`...), g.state...)
	}
	return append(b, "}\n"...)
}

func (s *Service) grant(h held, who auth.Identity, err error) (Grant, error) {
	if err != nil {
		return Grant{}, s.problem(err)
	}
	return Grant{held: h, keys: s.cfg.Keys(), subject: who.Subject()}, nil
}

// Open starts a session in this cell. The state is JSON, which the service keeps and never changes.
func (s *Service) Open(ctx context.Context, who auth.Identity, state []byte, ttl time.Duration) (Grant, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	var h held
	// An attempt whose outcome is unknown may have opened the lease, which the next must not leave behind.
	var id [16]byte
	rand.Read(id[:])
	share, _ := s.cfg.Node.Admission.ShareOf(who.Account())
	if err := s.quota.take(s.cfg.State, who.Account(), share.Sessions, leaseFor(seal.Claims{ID: id, Place: s.here(s.table(), 1)}).LeaseKey); err != nil {
		return Grant{}, err
	}
	err := s.persist(ctx, func() (err error) {
		now := time.Now()
		c := seal.Claims{ID: id, Place: s.here(s.table(), 1), Stamp: now.UnixMicro(), Expires: now.Add(ttl).UnixMicro()}
		if err = s.admit(c.Place); errors.Is(err, errLapsed) {
			return againf("region %s does not serve", s.home)
		} else if err != nil {
			return err
		}
		if h, err = s.write(ctx, c, state); err != nil {
			return err
		}
		return s.leases.open(ctx, h.Claims)
	})
	return s.grant(h, who, err)
}

// Read returns the state that a token names, or a later one.
func (s *Service) Read(ctx context.Context, who auth.Identity, token string) ([]byte, error) {
	claims, err := s.verify(token, who)
	if err != nil {
		return nil, err
	}
	h, err := s.find(ctx, call{verb: read, held: held{Claims: claims}})
	return h.state, s.problem(err)
}

// Write replaces a session's state, and renews its time to live.
func (s *Service) Write(ctx context.Context, who auth.Identity, token string, state []byte) (Grant, error) {
	claims, err := s.verify(token, who)
	if err != nil {
		return Grant{}, err
	}
	h, err := s.find(ctx, call{verb: write, held: held{claims, state}})
	h.state = state
	return s.grant(h, who, err)
}

// Restore returns a session as it lives, if it does. Otherwise the session goes on in this region, from the seal.
func (s *Service) Restore(ctx context.Context, who auth.Identity, sealed string) (Grant, error) {
	claims, state, err := s.cfg.Keys().Open(sealed, who.Subject())
	if err := refusal("seal", claims, err); err != nil {
		return Grant{}, err
	}
	h, err := s.find(ctx, call{verb: resume, held: held{claims, state}})
	return s.grant(h, who, err)
}

// End ends a session for good.
func (s *Service) End(ctx context.Context, who auth.Identity, token string) error {
	claims, err := s.verify(token, who)
	if err != nil {
		return err
	}
	ctx, cancel := s.bound(context.WithoutCancel(ctx))
	defer cancel()
	return s.problem(s.end(ctx, claims))
}

// Holds says whether token is who's, and its session is open in this region while that serves sessions. The token
// may be an older one, even one that has expired. Holds does no I/O, so of a session in another cell it goes by the token.
func (s *Service) Holds(token string, who auth.Identity) bool {
	claims, err := s.cfg.Keys().Verify(token, who.Subject())
	if err != nil {
		return false
	}
	table := s.table()
	_, open := s.openHere(table, claims)
	open = open || claims.Region == s.home && claims.Cell != s.cell && standing(table, claims.Place) == nil && time.Now().UnixMicro() < claims.Expires
	return open && table.Reachable(s.home) && !drained(table, s.home)
}

// Count returns how many sessions are open in this cell.
func (s *Service) Count() int { return s.cfg.State.Sessions(s.here(s.table(), 0).Life) }

// Bytes returns how much of sessions.memory_bytes this node uses.
func (s *Service) Bytes() int { return s.bricks.Bytes() }

func (s *Service) verify(token string, who auth.Identity) (seal.Claims, error) {
	if token == "" {
		return seal.Claims{}, wire.BadRequestf("the request names no session; send its token in the header %s", wire.HeaderSession)
	}
	claims, err := s.cfg.Keys().Verify(token, who.Subject())
	return claims, refusal("token", claims, err)
}

// refusal says what is wrong with a token or a seal, given the result of its check.
func refusal(what string, claims seal.Claims, err error) error {
	switch expires := time.UnixMicro(claims.Expires); {
	case errors.Is(err, seal.ErrForged):
		return wire.Problemf(http.StatusForbidden, wire.CodeForbidden, "the session's %s is refused: %v", what, err)
	case err != nil:
		return wire.BadRequestf("the session's %s is refused: %v", what, err)
	case time.Now().After(expires):
		return wire.Problemf(http.StatusGone, wire.CodeSessionEnded, "the session's %s expired at %s; open a new session", what, expires.UTC().Format(time.RFC3339))
	}
	return nil
}
