// Package link sets up PostgreSQL's own publications, slots and subscriptions, which carry the log between regions.
// The subscriber sets up both ends of its link.
package link

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/replication/database"
)

// Peer is another region.
type Peer struct {
	Name   string
	Number int
	// DSN is how this region's PostgreSQL and nodes reach the peer's PostgreSQL.
	DSN string
	// Subscription, if set, replaces DSN for this region's PostgreSQL.
	Subscription string
}

// Links are one region's ends of the links to all others.
type Links struct {
	db     *database.DB
	number int
}

// New returns the links of db, which is the database of the region with that number.
func New(db *database.DB, number int) *Links { return &Links{db: db, number: number} }

// Publish lets other regions subscribe.
func (l *Links) Publish(ctx context.Context) error {
	return l.db.Setup(ctx, func() error {
		if _, err := l.db.Control.Exec(ctx, "SELECT roskva.create_publication()"); err != nil {
			return fmt.Errorf("create the publication roskva: %w", err)
		}
		return nil
	})
}

// Make makes the link from peer anew, paused: a slot over remote, and the subscription to it. It brings only what
// commits from then on, and waits for the transactions that are open on the peer's server.
func (l *Links) Make(ctx context.Context, peer Peer, remote *pgx.Conn) error {
	// The old subscription would otherwise fail on its slot, and might hold the last WAL sender.
	if err := l.Unsubscribe(ctx, peer.Number); err != nil {
		return err
	}
	var slot string
	if err := remote.QueryRow(ctx, "SELECT roskva.create_slot($1)", l.number).Scan(&slot); err != nil {
		return fmt.Errorf("create a slot in %s: %w", peer.Name, remedied(err))
	}
	return l.Subscribe(ctx, peer, slot)
}

// Subscribe makes a paused subscription to the peer's slot, or gives the one that is there the peer's present DSN.
func (l *Links) Subscribe(ctx context.Context, peer Peer, slot string) error {
	if _, err := l.db.Control.Exec(ctx, "SELECT roskva.subscribe($1, $2, $3)", peer.Number, cmp.Or(peer.Subscription, peer.DSN), slot); err != nil {
		return fmt.Errorf("subscribe to %s: %w", peer.Name, remedied(err))
	}
	return nil
}

// Enable starts or pauses the subscription to peer. It needs nothing of the peer.
func (l *Links) Enable(ctx context.Context, peer Peer, enabled bool) error {
	if _, err := l.db.Control.Exec(ctx, "SELECT roskva.enable_subscription($1, $2)", peer.Number, enabled); err != nil {
		return fmt.Errorf("alter the subscription to %s: %w", peer.Name, err)
	}
	return nil
}

// Unsubscribe drops the subscription to the region with that number, if there is one. It needs nothing of that region.
func (l *Links) Unsubscribe(ctx context.Context, peer int) error {
	if _, err := l.db.Control.Exec(ctx, "SELECT roskva.unsubscribe($1)", peer); err != nil {
		return fmt.Errorf("drop the subscription to region number %d: %w", peer, err)
	}
	return nil
}

// Bound drops the slots and subscriptions for regions that are not among members. It also drops, and returns, the slots that
// are lost, or hold more than most bytes for a region that is not among needed.
func (l *Links) Bound(ctx context.Context, members, needed []int, most int) (dropped []string, err error) {
	var former []int
	err = l.db.Control.QueryRow(ctx, `SELECT ARRAY(SELECT roskva.bound_slots($1, $2, $3)),
		ARRAY(SELECT peer FROM roskva.subscriptions WHERE peer <> ALL ($1))`,
		append([]int{}, members...), append([]int{}, needed...), most).Scan(&dropped, &former)
	if err != nil {
		return nil, fmt.Errorf("drop slots: %w", err)
	}
	for _, peer := range former {
		if err := l.Unsubscribe(ctx, peer); err != nil {
			return dropped, err
		}
	}
	return dropped, nil
}

// remedied adds what PostgreSQL's own message leaves out.
func remedied(err error) error {
	switch state := database.SQLState(err); {
	case state == database.ConfigurationLimitExceeded:
		return fmt.Errorf("%w; raise max_replication_slots there, and restart PostgreSQL", err)
	case strings.Contains(err.Error(), "max_wal_senders"):
		return fmt.Errorf("%w; raise that, and restart PostgreSQL", err)
	case strings.Contains(err.Error(), "certificate verify failed") || strings.Contains(err.Error(), "root certificate"):
		return fmt.Errorf("%w; this region's PostgreSQL server reads that DSN, so its sslrootcert must be a file on that server, with the CA of the other's certificate", err)
	case state == database.InsufficientPrivilege:
		return fmt.Errorf("%w; docs/replication.md lists the rights that links need, which take no restart", err)
	}
	return err
}
