package devcluster

import (
	"context"
	"os"
	"time"

	"github.com/roskva/roskva/internal/devcluster/proc"
)

// WithGoRun returns a context that also ends when the `go run` that started this process does, if one did.
// The go command passes on no signal, so ending it would otherwise leave the cluster running.
func WithGoRun(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if parent := os.Getppid(); proc.Command(parent) == "go" {
		go func() {
			defer cancel()
			for ctx.Err() == nil && os.Getppid() == parent {
				time.Sleep(pollEvery)
			}
		}()
	}
	return ctx, cancel
}
