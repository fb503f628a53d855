// Package touches turns what the application's transactions have touched into publishes.
package touches

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/database"
	"github.com/roskva/roskva/replication/store"
)

const (
	// pageSize bounds the touches in memory, and so the size of one write.
	pageSize = 2000
	// pageTimeout ends a call on a connection that has silently died.
	pageTimeout = time.Minute
	// collectTimeout is for a whole transaction of the application's, however large.
	collectTimeout = 30 * time.Minute
	// sweepPause spaces the sweeps of one pattern, since each makes every watcher of the table read again.
	sweepPause  = 3 * time.Second
	sweepPrefix = "_sweep/"
	warnPause   = time.Minute
)

// Config is what a Publisher needs.
type Config struct {
	DB *database.DB
	// Write commits a request in the primary region.
	Write   func(context.Context, store.Request) ([]int64, error)
	IDBytes int
	Log     *slog.Logger
}

// Publisher publishes touches, and then deletes them; if it is lost in between, they are published twice. It is for
// one goroutine.
//
// It reads in two lanes. The first takes one page of what has just committed. If there is more, the second walks the
// whole table a page at a time, taking turns with the first, so that a large transaction holds up no later one.
type Publisher struct {
	cfg      Config
	position string // of the first lane
	walk     *touch // the last that the second lane has read, or nil while it rests
	behind   bool   // the first lane has passed over touches since the walk began
	swept    map[string]time.Time
	warned   time.Time
}

type touch struct {
	XID           int64
	At            time.Time
	IDs, Patterns []string
}

// New returns a publisher that starts with whatever waits.
func New(cfg Config) *Publisher { return &Publisher{cfg: cfg, swept: map[string]time.Time{}} }

// Drain publishes the touches, and the ids of the replicated rows, that have committed.
func (p *Publisher) Drain(ctx context.Context) error {
	for {
		if err := p.collect(ctx); err != nil {
			return err
		}
		if more, err := p.Step(ctx); err != nil || !more {
			return err
		}
	}
}

// collect turns the ids that logged rows carry into touches.
func (p *Publisher) collect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	// A batch is one transaction, and one round trip.
	var batch pgx.Batch
	batch.Queue(database.Patient)
	batch.Queue("SELECT roskva.collect_rows()")
	if err := p.cfg.DB.Control.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("collect the ids of replicated rows: %w", err)
	}
	return nil
}

// Step publishes a page from each lane, and says whether more is known to wait.
func (p *Publisher) Step(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := p.read(ctx, "SELECT * FROM roskva.touches_since($3, $1, $2)", p.position)
	if err != nil {
		return false, err
	}
	head, page := page[0], page[1:]
	if err := p.publish(ctx, page); err != nil {
		return false, err
	}
	p.position, p.behind = head.IDs[0], p.behind || head.XID < 0 || len(page) >= pageSize
	if p.walk == nil {
		if !p.behind {
			return false, nil
		}
		p.walk, p.behind = &touch{}, false
	}

	if page, err = p.read(ctx, "SELECT * FROM roskva.touches_after($3, $4, $1, $2)", p.walk.XID, p.walk.At); err != nil {
		return false, err
	}
	if err := p.publish(ctx, page); err != nil {
		return false, err
	}
	if p.walk = nil; len(page) >= pageSize {
		p.walk = new(page[len(page)-1])
	}
	return p.walk != nil || p.behind, nil
}

func (p *Publisher) read(ctx context.Context, sql string, args ...any) ([]touch, error) {
	rows, _ := p.cfg.DB.Control.Query(ctx, sql, append([]any{pageSize, p.cfg.IDBytes}, args...)...)
	page, err := pgx.CollectRows(rows, pgx.RowToStructByPos[touch])
	if err != nil {
		return nil, fmt.Errorf("read touches: %w", err)
	}
	return page, nil
}

func (p *Publisher) publish(ctx context.Context, page []touch) error {
	if len(page) == 0 {
		return nil
	}
	maps.DeleteFunc(p.swept, func(_ string, at time.Time) bool { return time.Since(at) >= sweepPause })
	ids, sweeps, later := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, t := range page {
		for _, id := range t.IDs {
			if p.valid(id) {
				ids[id] = true
			}
		}
		for _, pattern := range t.Patterns {
			if _, recent := p.swept[pattern]; recent {
				later[pattern] = true
			} else {
				ids[sweepPrefix+pattern], sweeps[pattern] = true, true
			}
		}
	}
	if len(ids) > 0 {
		changes := make([]store.Change, 0, len(ids))
		for id := range ids {
			changes = append(changes, store.Change{Kind: store.Publish, ID: id})
		}
		if _, err := p.cfg.Write(ctx, store.Request{Changes: changes}); err != nil {
			return err
		}
	}
	for pattern := range sweeps {
		p.swept[pattern] = time.Now()
	}
	return p.forget(ctx, page, slices.Collect(maps.Keys(later)))
}

// valid says whether a client could watch the id. The id itself stays out of the log, since it is the application's data.
func (p *Publisher) valid(id string) bool {
	if wire.CheckID(id, p.cfg.IDBytes) == nil && !strings.HasPrefix(id, "_") {
		return true
	}
	if time.Since(p.warned) >= warnPause {
		p.warned = time.Now()
		p.cfg.Log.Warn("a row of a tracked table makes no valid id, and is not signalled: " +
			"the id is empty, is past limits.id_bytes, has a control character, or starts with _")
	}
	return false
}

// forget deletes the page's touches, and leaves one in their place for the patterns that must wait.
func (p *Publisher) forget(ctx context.Context, page []touch, later []string) error {
	var (
		xids        []int64
		first, last []time.Time
	)
	for i, t := range page {
		if i == 0 || t.XID != page[i-1].XID {
			xids, first, last = append(xids, t.XID), append(first, t.At), append(last, t.At)
		}
		last[len(last)-1] = t.At
	}
	if _, err := p.cfg.DB.Control.Exec(ctx, "SELECT roskva.forget_touches($1, $2, $3, $4)", xids, first, last, later); err != nil {
		return fmt.Errorf("delete published touches: %w", err)
	}
	return nil
}
