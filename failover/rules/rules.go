// Package rules decides who is primary. It does no I/O and reads no clock: states, events and times go in, and
// states and actions come out. The controllers run Decide and Judge; each region runs a Keeper, and Promise.
// docs/failover.md explains the rules by number.
package rules

import "time"

// Timing holds the times that the rules go by.
type Timing struct {
	Lease     time.Duration // how long a promise lasts
	Margin    time.Duration // how far a database clock may drift or jump within a lease
	MaxLag    time.Duration // how far a successor may fall behind
	DownAfter time.Duration // how long a region must be unhealthy to be down
	UpAfter   time.Duration // how long it must be healthy to be down no longer
	CoolDown  time.Duration // for how long the controllers are slower after they have moved the primary
	// ChecksDownAfter is how long the application's checks must fail in the primary for the role to move.
	ChecksDownAfter time.Duration
}

// slack is how much longer than a promise a fence may last: the clock that keeps the promise may gain the margin while the
// one that keeps the fence loses it.
func (t Timing) slack() time.Duration { return 2 * t.Margin }

// handoverPatience is how long the primary waits for its open writes, and then for its successors.
func (t Timing) handoverPatience() time.Duration { return t.Lease / 4 }
