package doctor

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/link"
)

// fewGaps is how many hard failovers a sequence must have room for.
const fewGaps = 100

func (r *report) sequences(ctx context.Context, db *database.DB) error {
	var (
		name           string
		remaining, gap int64
	)
	rows, _ := db.Control.Query(ctx, "SELECT * FROM roskva.short_sequences($1) LIMIT 20", fewGaps)
	_, err := pgx.ForEachRow(rows, []any{&name, &remaining, &gap}, func() error {
		r.warn("sequences", "Make it and its column bigint in every region, or lower replication.sequence_gap.",
			"the sequence %s has %d value(s) left, and each hard failover skips %d", name, remaining, min(gap, remaining/2))
		return nil
	})
	if state := database.SQLState(err); state == database.LockNotAvailable || state == database.InsufficientPrivilege {
		r.warn("sequences", "Roskva's role needs SELECT and UPDATE on each. If a migration is under way, check again after it.",
			"the sequences of replicated tables cannot be read: %v", database.Explain(err))
		return nil
	}
	return err
}

func (r *report) owners(ctx context.Context, db *database.DB) error {
	var (
		owner, role, example string
		count                int64
	)
	rows, _ := db.Control.Query(ctx, "SELECT * FROM roskva.lesser_owners() LIMIT 20")
	_, err := pgx.ForEachRow(rows, []any{&owner, &role, &example, &count}, func() error {
		r.warn("owners", "Trust "+owner+" as you do "+role+", or give the tables, and the functions that they call, to a role that you do.",
			"%s owns %d replicated table(s), such as %s, and lacks the rights of Roskva's role %s, which runs their checks, defaults and "+
				"index expressions in the other regions", owner, count, example, role)
		return nil
	})
	return err
}

func (r *report) links(ctx context.Context, db *database.DB) error {
	var peers int
	err := db.Control.QueryRow(ctx, `SELECT greatest((SELECT count(*) FROM roskva.subscriptions), (SELECT count(*) FROM roskva.slots),
		(SELECT count(*) FROM pg_publication WHERE pubname = 'roskva'))`).Scan(&peers)
	if err != nil || peers == 0 {
		return err
	}
	if err := link.New(db, 0).Check(ctx, peers); err != nil {
		*r = append(*r, wire.Finding{Check: "links", Level: wire.LevelError, Detail: err.Error(), Remedy: "Until that is done, no node starts on this database."})
	} else {
		r.ok("links", "the server's settings allow links with %d other region(s)", peers)
	}
	var mayEnd bool
	err = db.Control.QueryRow(ctx, "SELECT pg_has_role('pg_signal_backend', 'USAGE')").Scan(&mayEnd)
	if err == nil && !mayEnd {
		r.warn("links", "In every region, run: GRANT pg_signal_backend TO "+db.Role,
			"the role %s cannot end other roles' transactions, so after a failover one that stays open keeps the old primary out", db.Role)
	}
	return err
}

func (r *report) conflicts(ctx context.Context, db *database.DB) error {
	var parked int64
	err := db.Control.QueryRow(ctx, "SELECT count(*) FROM roskva.outcomes WHERE outcome = 'parked'").Scan(&parked)
	if parked > 0 {
		r.warn("conflicts", "Apply or discard each; roskva conflicts list shows them.", "%d stranded transaction(s) are parked", parked)
	}
	return err
}
