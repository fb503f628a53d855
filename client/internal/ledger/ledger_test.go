package ledger

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/roskva/roskva/internal/wire"
)

// connected returns a ledger whose ids are confirmed at version 1.
func connected(t *testing.T, ids ...string) *Ledger {
	l := New()
	for _, id := range ids {
		l.Watch(id, 1)
	}
	l.Hello()
	l.Welcome("token")
	for range frames(l) {
		answer(t, l, nil)
	}
	l.Notify(wire.Frame{Cursor: "cursor"})
	return l
}

func frames(l *Ledger) (all []wire.Frame) {
	for frame, ok := l.Next(); ok; frame, ok = l.Next() {
		all = append(all, frame)
	}
	return all
}

func answer(t *testing.T, l *Ledger, refused map[string]string) []string {
	t.Helper()
	dropped, err := l.Registered(refused)
	if err != nil {
		t.Fatal(err)
	}
	return dropped
}

func change(l *Ledger, id string, version int64) {
	l.Notify(wire.Frame{Changed: map[string]int64{id: version}})
}

func want(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func signals(l *Ledger) (all []string) {
	for id, version, ok := l.Signal(); ok; id, version, ok = l.Signal() {
		all = append(all, fmt.Sprint(id, "=", version))
		l.Handled()
	}
	return all
}

// sent spells the frames that are owed: "id=version" for a registration, and "-id" for its end.
func sent(l *Ledger) (all []string) {
	for _, frame := range frames(l) {
		for id, version := range frame.Objects {
			if version == nil {
				version = new(int64(None))
			}
			all = append(all, fmt.Sprint(id, "=", *version))
		}
		for _, id := range frame.IDs {
			all = append(all, "-"+id)
		}
	}
	return all
}

func TestAnIDIsUnconfirmedUntilItsLastRegisterIsAnswered(t *testing.T) {
	l := connected(t, "a")
	for version := range int64(2) {
		l.Watch("a", 2+version)
		frames(l)
	}
	want(t, "dropped by the first answer", answer(t, l, map[string]string{"a": "forbidden"}))
	change(l, "a", 9)
	want(t, "signals while unconfirmed", signals(l))
	if hello := l.Hello(); hello.Client != "token" || hello.Cursor != "cursor" || hello.Digest != "ca978112ca1bbdca" {
		t.Errorf("got %+v", hello)
	}
	want(t, "sent after a break", sent(l), "a=3")
	want(t, "dropped by the last answer", answer(t, l, map[string]string{"a": "forbidden"}), "a")
	if _, err := l.Registered(nil); err == nil || l.Ping().Digest != "0000000000000000" {
		t.Errorf("a further answer gave %v, and the digest is %s", err, l.Ping().Digest)
	}
}

func TestChangesMadeOfflineCostNoResend(t *testing.T) {
	l := connected(t, "a", "b")
	l.Unwatch("a")
	l.Unwatch("b")
	l.Watch("b", None)
	l.Watch("c", 4)
	for _, l := range []*Ledger{Restore(l.Snapshot()), l} {
		if got := l.Hello().Digest; got != "f4b46904ca22e480" {
			t.Errorf("the digest is %s, which is not that of a and b", got)
		}
		want(t, "sent", sent(l), "-a", "b=-1", "c=4")
		if got := l.Ping().Digest; got != wire.Digest(0).Toggle("b").Toggle("c").String() {
			t.Errorf("the digest is %s, which is not that of b and c", got)
		}
	}
}

func TestResend(t *testing.T) {
	var ids []string
	for i := range 2500 {
		ids = append(ids, fmt.Sprint(i, strings.Repeat("<", i%2*1000)))
	}
	l := connected(t, ids...)
	before, total := l.Ping().Digest, 0
	l.Resend()
	for i, frame := range frames(l) {
		size := 0
		for id := range frame.Objects {
			size, total = size+len(id), total+1
		}
		if frame.Replace != (i == 0) || len(frame.Objects) > maxFrameIDs || size > 1<<19 {
			t.Errorf("frame %d has replace %v, and %d ids of %d bytes", i, frame.Replace, len(frame.Objects), size)
		}
	}
	if total != len(ids) || l.Ping().Digest != before {
		t.Errorf("%d ids were resent, and the digest went from %s to %s", total, before, l.Ping().Digest)
	}

	l = connected(t)
	l.Resend()
	if got := frames(l); len(got) != 1 || !got[0].Replace || got[0].Objects == nil {
		t.Errorf("with no ids: %+v", got)
	}
}

func TestANewTokenHasNoCursorAndNoTokenRegistersEverything(t *testing.T) {
	l := connected(t, "a")
	if l.Welcome("another"); l.Hello().Cursor != "" {
		t.Error("the cursor outlived its token")
	}
	if l.DropToken(); l.Hello().Client != "" {
		t.Error("the token was kept")
	}
	want(t, "sent", sent(l), "a=1")
}

func TestASnapshotAsksAgainForWhatTheApplicationHasNotHandled(t *testing.T) {
	l := connected(t, "handled", "handling", "waiting")
	for _, id := range l.IDs() {
		change(l, id, 2)
	}
	l.Signal()
	l.Handled()
	l.Signal()
	restored := Restore(l.Snapshot())
	restored.Hello()
	want(t, "sent", sent(restored), "handling=-1", "waiting=-1")
}

func TestOwnWrites(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile     int64 // signalled before the reply, unless 0
		reply         map[string]int64
		signals, sent []string
	}{
		"the reply comes first":      {0, map[string]int64{"a": 5}, nil, []string{"a=5"}},
		"the signal comes first":     {5, map[string]int64{"a": 5}, nil, nil},
		"it overwrites another's":    {4, map[string]int64{"a": 5}, nil, []string{"a=5"}},
		"another's overwrites it":    {6, map[string]int64{"a": 5}, []string{"a=6"}, nil},
		"it fails, or its reply did": {5, nil, []string{"a=5"}, nil},
	} {
		l := connected(t, "a")
		done := l.Write([]string{"a", "unwatched"})
		if c.meanwhile != 0 {
			change(l, "a", c.meanwhile)
		}
		want(t, name+": signals before the reply", signals(l))
		done(c.reply)
		want(t, name+": signals", signals(l), c.signals...)
		want(t, name+": sent", sent(l), c.sent...)
	}
}

func TestLaterWritesDoNotHoldASignalBack(t *testing.T) {
	l := connected(t, "a")
	first := l.Write([]string{"a"})
	change(l, "a", 2)
	l.Write([]string{"a"})
	change(l, "a", 3)
	first(nil)
	want(t, "signals", signals(l), "a=3")
}

func TestUnwatchTakesAnOwedSignalAway(t *testing.T) {
	l := connected(t, "a")
	done := l.Write([]string{"a"})
	change(l, "a", 2)
	l.Unwatch("a")
	done(map[string]int64{"a": 3})
	want(t, "signals", signals(l))
	want(t, "sent", sent(l), "-a")
}
