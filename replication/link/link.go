// Package link sets up PostgreSQL's own publications, slots and subscriptions, which carry the log between regions.
package link

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/roskva/roskva/replication/database"
)

// Peer is another region.
type Peer struct {
	Number int
	// DSN is how this region's PostgreSQL reaches the peer's.
	DSN string
}

// Links are one region's ends of the links to all others.
type Links struct {
	db     *database.DB
	number int
}

// New returns the links of db, which is the database of the region with that number.
func New(db *database.DB, number int) *Links { return &Links{db: db, number: number} }

// Check says which setting keeps the server from being linked with that many peers. It writes nothing.
func (l *Links) Check(ctx context.Context, peers int) error {
	var walLevel, isolation string
	// reset_val is the role's default, which the link's worker runs under.
	err := l.db.Control.QueryRow(ctx, `SELECT current_setting('wal_level'), reset_val FROM pg_settings
		WHERE name = 'default_transaction_isolation'`).Scan(&walLevel, &isolation)
	switch {
	case err != nil:
		return fmt.Errorf("read the database's settings: %w", err)
	case walLevel != "logical":
		return fmt.Errorf("wal_level is %s, and linking regions needs logical: set it, and restart PostgreSQL", walLevel)
	case isolation != "read committed":
		return errors.New("linking regions needs another default for Roskva's role, and no restart: " +
			"ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'read committed'")
	}
	for _, setting := range []string{"max_replication_slots", "max_wal_senders", "max_logical_replication_workers"} {
		var value int
		if err := l.db.Control.QueryRow(ctx, "SELECT current_setting($1)::int", setting).Scan(&value); err != nil {
			return fmt.Errorf("read %s: %w", setting, err)
		}
		if value < peers {
			return fmt.Errorf("%s is %d, and linking regions needs %d: raise it, and restart PostgreSQL", setting, value, peers)
		}
	}
	return nil
}

// Publish makes the publication, and a slot for peer. It must run before the region begins its first epoch, so
// that the slot holds every entry; afterwards it makes none.
func (l *Links) Publish(ctx context.Context, peer Peer) error {
	const configurationLimitExceeded = "53400"
	return l.db.Setup(ctx, func() error {
		if _, err := l.db.Control.Exec(ctx, "SELECT roskva.create_publication()"); err != nil {
			return fmt.Errorf("create the publication roskva: %w", err)
		}
		slot := l.outgoingSlot(peer)
		_, err := l.db.Control.Exec(ctx, "SELECT roskva.create_slot($1)", slot)
		if database.SQLState(err) == configurationLimitExceeded {
			return fmt.Errorf("create the slot %s: %w; raise max_replication_slots, and restart PostgreSQL", slot, err)
		} else if err != nil {
			return fmt.Errorf("create the slot %s: %w", slot, err)
		}
		return nil
	})
}

// Serves says whether this database has a slot that holds its entries for peer.
func (l *Links) Serves(ctx context.Context, peer Peer) (bool, error) {
	var ok bool
	if err := l.db.Control.QueryRow(ctx, "SELECT roskva.has_slot($1)", l.outgoingSlot(peer)).Scan(&ok); err != nil {
		return false, fmt.Errorf("look for a slot: %w", err)
	}
	return ok, nil
}

// Subscribe makes the subscription to peer, which must then be reachable and have published, or updates its DSN.
func (l *Links) Subscribe(ctx context.Context, peer Peer) error {
	remote, err := pgconn.ParseConfig(peer.DSN)
	if err != nil {
		return err
	}
	_, err = l.db.Control.Exec(ctx, "SELECT roskva.subscribe($1, $2, $3)",
		subscription(peer), peer.DSN, slotName(cmp.Or(remote.Database, remote.User), peer.Number, l.number))
	if err != nil {
		return fmt.Errorf("create the subscription %s: %w", subscription(peer), err)
	}
	return nil
}

// Enable starts or pauses the subscription to peer. It needs nothing of the peer.
func (l *Links) Enable(ctx context.Context, peer Peer, enabled bool) error {
	if _, err := l.db.Control.Exec(ctx, "SELECT roskva.enable_subscription($1, $2)", subscription(peer), enabled); err != nil {
		return fmt.Errorf("alter the subscription %s: %w", subscription(peer), err)
	}
	return nil
}

func subscription(peer Peer) string { return fmt.Sprintf("roskva_from_%d", peer.Number) }

func (l *Links) outgoingSlot(peer Peer) string {
	return slotName(l.db.Name, l.number, peer.Number)
}

// slotName includes the publisher's database, since all databases of a server share its slot names.
func slotName(publisher string, from, to int) string {
	sum := sha256.Sum256([]byte(publisher))
	return fmt.Sprintf("roskva_%d_to_%d_%x", from, to, sum[:4])
}
