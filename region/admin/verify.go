package admin

import (
	"context"
	"time"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/verify"
)

// Verify compares each region's data with the primary's. It waits up to wait for a region to catch up.
func (a *Admin) Verify(ctx context.Context, wait time.Duration) (wire.Verification, error) {
	table, _ := a.Table()
	if table.Primary == "" {
		return wire.Verification{}, noPrimary("this node knows of no primary; check that the controllers are up")
	}
	found := wire.Verification{Same: true, Primary: table.Primary, Regions: []wire.Comparison{}}
	for _, region := range table.Names() {
		if region != table.Primary {
			comparison := verify.Compare(ctx, a.databaseOf(table.Primary), a.databaseOf(region), wait)
			comparison.Region = region
			found.Same, found.Regions = found.Same && comparison.Same, append(found.Regions, comparison)
		}
	}
	return found, nil
}

// databaseOf returns the DSN by which this node reaches a region's database, or "".
func (a *Admin) databaseOf(name string) string {
	if name == a.Config.Home().Name {
		return a.Config.Database
	}
	for _, region := range a.Config.Regions {
		if region.Name == name {
			return region.Database
		}
	}
	return ""
}
