// Package await waits for a condition by asking again and again. It serves tests and the demo.
package await

import (
	"context"
	"fmt"
	"time"

	"github.com/roskva/roskva/internal/duty"
)

const (
	interval = 20 * time.Millisecond
	// patience is far more than anything takes on a busy machine, so that only a real fault ends a wait.
	patience = time.Minute
)

// Nil returns once check returns nil. If ctx ends or a minute passes first, it returns what check last said.
func Nil(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		if !duty.Sleep(ctx, interval) {
			return fmt.Errorf("gave up waiting: %w", err)
		}
	}
}

// T is what That needs of a testing.TB.
type T interface {
	Context() context.Context
	Fatalf(format string, args ...any)
	Helper()
}

// That fails the test unless holds comes true.
func That(t T, what string, holds func() bool) {
	t.Helper()
	if err := Nil(t.Context(), func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("it is still not so that %s", what)
	}); err != nil {
		t.Fatalf("%v", err)
	}
}
