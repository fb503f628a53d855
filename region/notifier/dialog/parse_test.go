package dialog_test

import (
	"strings"
	"testing"

	"github.com/roskva/roskva/internal/wire"
)

// badFrames maps each frame to what its error must say.
func badFrames() map[string]string {
	return map[string]string{
		``:                         "not JSON",
		`{"type":"ping"} x`:        "not JSON",
		"{\"type\":\"\xff\"}":      "not UTF-8",
		`[1]`:                      "must be an object",
		`null`:                     `no "type"`,
		`{"type":"subscribe"}`:     `"subscribe"`,
		`{"type":"hello"}`:         "has had its hello",
		`{"type":"register"}`:      `no "objects"`,
		`{"type":"unregister"}`:    `no "ids"`,
		`{"type":"auth","auth":7}`: `"auth" has the wrong type`,
		`{"type":"register","objects":{"a":1.5}}`:   "whole number or null",
		`{"type":"register","objects":["a"]}`:       "whole number or null",
		`{"type":"unregister","ids":["a","b","c"]}`: "limits.objects",
	}
}

func TestBadFrameNamesItsCause(t *testing.T) {
	w := newWorld(t)
	w.nodes[0].cfg.Limits.Objects = 2
	p := watching(w)
	for frame, want := range badFrames() {
		if got := p.say(frame).hear(); len(got) != 1 || got[0].Type != wire.FrameError || !strings.Contains(got[0].Detail, want) {
			t.Errorf("%s gave %+v, want an error with %s", frame, got, want)
		}
	}
	p.say(`{"type":"ping","url":5,"later":{}}`).expect("pong")

	early := &peer{link: w.nodes[0].open()}
	if early.say(`{"type":"ping"}`).expect("error bad_frame"); !early.Ended() {
		t.Error("a connection goes on without hello")
	}
}

// FuzzFrame gives any bytes to a dialog, as its first frame and as a later one. No frame may break the state, or
// leave a connection that is open but deaf.
func FuzzFrame(f *testing.F) {
	for frame := range badFrames() {
		f.Add(frame)
	}
	f.Add(`{"type":"hello","auth":"ann","client":"1.x.y","cursor":"1..0","digest":"00"}`)
	f.Add(`{"type":"register","replace":true,"objects":{"a":null,"\u0000":1,"c":9007199254740992}}`)
	f.Add(`{"type":"unregister","ids":["a","a",""]}`)
	f.Fuzz(func(t *testing.T, frame string) {
		w := newWorld(t)
		first := &peer{link: w.nodes[0].open()}
		if got := first.say(frame).hear(); len(got) == 0 || (got[0].Type != wire.FrameWelcome && !first.Ended()) {
			t.Fatalf("as a first frame it gave %+v", got)
		}
		p := watching(w).say(frame)
		for _, answer := range p.hear() {
			if answer.Type == wire.FrameError && (answer.Code == "" || answer.Detail == "" || len(answer.Detail) > 500) {
				t.Fatalf("it gave the error %+v", answer)
			}
		}
		if !p.Ended() {
			p.say(`{"type":"ping"}`).expect("pong")
		}
		w.nodes[1].restoreFrom(w.nodes[0])
	})
}
