package duty_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roskva/roskva/internal/duty"
)

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		for _, want := range []struct {
			sleep, until time.Duration
			alive        bool
		}{{time.Second, time.Second, true}, {time.Hour, 3 * time.Second, false}, {0, 3 * time.Second, false}} {
			if alive := duty.Sleep(ctx, want.sleep); alive != want.alive || time.Since(began) != want.until {
				t.Errorf("Sleep(%v) = %v at %v, want %v at %v", want.sleep, alive, time.Since(began), want.alive, want.until)
			}
		}
	})
}

func TestNudgesMerge(t *testing.T) {
	wake := make(chan struct{}, 1)
	duty.Nudge(wake)
	duty.Nudge(wake)
	if len(wake) != 1 {
		t.Errorf("%d nudges wait, want 1", len(wake))
	}
}
