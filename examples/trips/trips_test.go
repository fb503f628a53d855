package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// The whole service runs in a browser, through failovers, in e2e/browser.

func TestEveryTripKeepsToTheStreetsAndArrives(t *testing.T) {
	for _, from := range places {
		for _, to := range places {
			trip, err := newTrip(from.Name, to.Name)
			if (err != nil) != (from == to) {
				t.Fatalf("%s to %s: %v", from.Name, to.Name, err)
			} else if err != nil {
				continue
			}
			for i, at := range trip.Route[1:] {
				if dx, dy := at[0]-trip.Route[i][0], at[1]-trip.Route[i][1]; dx*dx+dy*dy != 1 {
					t.Errorf("the route jumps: %v", trip.Route)
				}
			}
			for range trip.Steps {
				trip.drive()
			}
			if trip.Stage != "arrived" || trip.Route[trip.Pickup/stepsPerBlock] != from.At || trip.Route[trip.Steps/stepsPerBlock] != to.At {
				t.Errorf("got %+v", trip)
			}
		}
	}
}

func TestATokenIsForOneTripOnly(t *testing.T) {
	service, err := newService(config{urls: []string{"http://127.0.0.1:1"}, apiKey: "key", jwtSecret: "secret"})
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]int{strings.Repeat("A", 26): 200, strings.Repeat("A", 25) + "*": 400, "*": 400, "": 400} {
		reply := httptest.NewRecorder()
		if service.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/token?trip="+id, nil)); reply.Code != want {
			t.Errorf("%q: got %d", id, reply.Code)
		}
	}
}
