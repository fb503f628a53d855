package main

import (
	"crypto/rand"
	"errors"
	"slices"
)

// point is a crossing in the town's grid of streets.
type point [2]int

type place struct {
	Name string `json:"name"`
	At   point  `json:"at"`
}

var (
	depot  = point{4, 6}
	places = []place{
		{"Harbour", point{1, 5}}, {"Old Town", point{2, 1}}, {"Station", point{6, 3}}, {"University", point{9, 5}}, {"Airport", point{11, 1}},
	}
)

const (
	stepsPerBlock = 4
	baseFare      = 350 // in cents
	farePerStep   = 30
)

// trip is the state of a session, and also the value of the object that its followers watch.
type trip struct {
	// ID cannot be guessed, so knowing it is the right to follow the trip.
	ID   string `json:"id"`
	From string `json:"from"`
	To   string `json:"to"`
	// Route has the crossings from the depot, by the rider, to the destination.
	Route []point `json:"route"`
	// Step is how far the car has come, of Steps. The rider gets in at Pickup.
	Step   int `json:"step"`
	Pickup int `json:"pickup"`
	Steps  int `json:"steps"`
	Fare   int `json:"fare"`
	// Stage is "coming", "riding", "arrived" or "cancelled".
	Stage string `json:"stage"`
	// Legs are the regions that have held the session.
	Legs []leg `json:"legs"`
}

type leg struct {
	Region string `json:"region"`
	Step   int    `json:"step"`
}

func newTrip(from, to string) (trip, error) {
	start := slices.IndexFunc(places, func(p place) bool { return p.Name == from })
	end := slices.IndexFunc(places, func(p place) bool { return p.Name == to })
	if start < 0 || end < 0 || start == end {
		return trip{}, errors.New("choose two different places on the map")
	}
	t := trip{ID: rand.Text(), From: from, To: to, Route: []point{depot}, Stage: "coming"}
	t.Pickup = t.extend(places[start].At)
	t.Steps = t.extend(places[end].At)
	return t, nil
}

// extend leads the route on to a crossing, with a turn every few blocks, and returns its length in steps.
func (t *trip) extend(to point) int {
	for at, axis := t.Route[len(t.Route)-1], 0; at != to; axis = 1 - axis {
		for blocks := 3 - axis; blocks > 0 && at[axis] != to[axis]; blocks-- {
			at[axis] += max(-1, min(1, to[axis]-at[axis]))
			t.Route = append(t.Route, at)
		}
	}
	return (len(t.Route) - 1) * stepsPerBlock
}

func (t *trip) over() bool { return t.Stage == "arrived" || t.Stage == "cancelled" }

func (t *trip) drive() {
	if t.Step++; t.Step >= t.Pickup {
		t.Stage, t.Fare = "riding", baseFare+(t.Step-t.Pickup)*farePerStep
	}
	if t.Step == t.Steps {
		t.Stage = "arrived"
	}
}

func (t *trip) cancel() { t.Stage = "cancelled" }

// heldBy notes the session's region. Only the latest few are kept, so that the state stays small.
func (t *trip) heldBy(region string) {
	const kept = 6
	if n := len(t.Legs); n == 0 || t.Legs[n-1].Region != region {
		t.Legs = append(t.Legs[max(n+1-kept, 0):], leg{region, t.Step})
	}
}
