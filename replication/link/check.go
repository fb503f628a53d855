package link

import (
	"context"
	"errors"
	"fmt"
)

// Check says which setting or right keeps the server from being linked with that many peers. It writes nothing.
func (l *Links) Check(ctx context.Context, peers int) error {
	var walLevel, isolation string
	// reset_val is the role's default, which the link's worker runs under.
	err := l.db.Control.QueryRow(ctx, `SELECT current_setting('wal_level'), reset_val FROM pg_settings
		WHERE name = 'default_transaction_isolation'`).Scan(&walLevel, &isolation)
	switch {
	case err != nil:
		return fmt.Errorf("read the database's settings: %w", err)
	case walLevel != "logical":
		return fmt.Errorf("wal_level is %s, and linking regions needs logical: set it (on RDS, rds.logical_replication = 1), and restart PostgreSQL", walLevel)
	case isolation != "read committed":
		return errors.New("linking regions needs another default for Roskva's role, and no restart: " +
			"ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'read committed'")
	}
	for _, limit := range []struct {
		setting string
		needed  int
	}{
		{"max_replication_slots", peers}, {"max_wal_senders", peers}, {"max_logical_replication_workers", peers},
		{"max_worker_processes", peers + 1},       // One starts the others.
		{"max_active_replication_origins", peers}, // From version 18.
	} {
		var value *int
		if err := l.db.Control.QueryRow(ctx, "SELECT current_setting($1, true)::int", limit.setting).Scan(&value); err != nil {
			return fmt.Errorf("read %s: %w", limit.setting, err)
		}
		if value != nil && *value < limit.needed {
			return fmt.Errorf("%s is %d, and linking regions needs %d: raise it, and restart PostgreSQL", limit.setting, *value, limit.needed)
		}
	}
	// Managed servers grant this in ways of their own, which only trying shows.
	if _, err := l.db.Control.Exec(ctx, "SELECT set_config('session_replication_role', 'origin', true)"); err != nil {
		return fmt.Errorf("copying rows between regions needs a right, and no restart: GRANT SET ON PARAMETER session_replication_role TO %s "+
			"(on RDS, GRANT rds_superuser): %w", l.db.Role, err)
	}
	return nil
}
