// Package duty runs work that is repeated for as long as a process has a role: it paces it, wakes it, and logs its failures once each.
package duty

import (
	"context"
	"log/slog"
	"time"
)

// Trouble logs when a duty starts to fail, fails in another way, or works again. It belongs to one goroutine.
type Trouble struct {
	Log  *slog.Logger
	Duty string // what it does, as an infinitive
	last string
}

// Note takes the result of one attempt. One that failed because ctx ended is no trouble.
func (t *Trouble) Note(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil && err.Error() != t.last:
		t.last = err.Error()
		t.Log.Warn("cannot "+t.Duty, "error", err)
	case err == nil && t.last != "":
		t.last = ""
		t.Log.Info("can " + t.Duty + " again")
	}
}

// Tick fires when the clock next shows a whole number of intervals. Waking costs an idle process more than its work does,
// and this way the duties that it repeats wake it together.
func Tick(interval time.Duration) <-chan time.Time {
	return time.After(interval - time.Duration(time.Now().UnixNano())%interval)
}

// Every runs work now and at each Tick until ctx ends. A timeout other than 0 bounds each run.
func Every(ctx context.Context, log *slog.Logger, duty string, interval, timeout time.Duration, work func(context.Context) error) {
	trouble := Trouble{Log: log, Duty: duty}
	for ctx.Err() == nil {
		tick := Tick(interval)
		workCtx, cancel := ctx, func() {}
		if timeout > 0 {
			workCtx, cancel = context.WithTimeout(ctx, timeout)
		}
		trouble.Note(ctx, work(workCtx))
		cancel()
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}
