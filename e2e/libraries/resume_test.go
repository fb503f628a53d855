package libraries

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/roskva/roskva/internal/devcluster/relay"
	"github.com/roskva/roskva/internal/wire"
)

func resumeWithoutResending(s *stage) {
	ids := numbered("many/", 10_000)
	leader, followers := s.leader(s.nodes())
	p := s.tap(followers[0].URL)
	d := s.start("", p.url)
	d.follow(ids...)
	d.heardOnly(s.puts(ids[0]))

	for round, offline := range []func() (returnTo string){
		func() string { return followers[0].URL },
		func() string { return followers[1].URL },
		func() string {
			s.must(s.cluster.Kill(leader.Name))
			_, others := s.leader(followers)
			return others[0].URL
		},
	} {
		p.route("")
		d.is("connecting", "")
		changed := s.puts(ids[1+round], ids[5000+round], ids[9999-round])
		p.route(offline())
		d.heardOnly(changed)
		p.wantNoResend()
		sent := map[string]int64{}
		for _, frame := range p.seen(wire.FrameNotify) {
			maps.Copy(sent, frame.Changed)
			for _, id := range frame.Unknown {
				sent[id] = unknown
			}
		}
		if !maps.Equal(sent, changed) {
			s.Fatalf("on return %d the node named %d ids, want only %v", round+1, len(sent), changed)
		}
		d.heardOnly(s.puts(ids[0]))
	}
	s.must(s.cluster.Start(s.Context(), leader.Name))
}

func restartFromStore(s *stage) {
	ids, store := numbered("store/", 50), filepath.Join(s.TempDir(), "state.json")
	p := s.tap(s.nodes()[0].URL)
	d := s.start(store, p.url)
	d.follow(ids...)
	d.heardOnly(s.puts(ids[0]))
	d.close()

	changed := s.puts(ids[1], ids[2])
	p.route(s.nodes()[1].URL)
	d = s.start(store, p.url)
	d.watch(ids...)
	d.heardOnly(changed)
	d.heardOnly(s.puts(ids[3]))
	p.wantNoResend()

	// After a crash, signals may be repeated, but none is lost.
	d.kill()
	version := s.put(ids[4])
	d = s.start(store, p.url)
	d.watch(ids...)
	d.hears(ids[4], version)
	if state := string(must(os.ReadFile(store))); strings.Contains(state, s.cluster.Info().APIKey) {
		s.Error("the store holds the credential")
	}
}

func sharedToken(s *stage) {
	store, copied := filepath.Join(s.TempDir(), "state.json"), filepath.Join(s.TempDir(), "state.json")
	p := s.tap(s.nodes()[0].URL)
	first := s.start(store, p.url)
	first.follow("shared/a")
	first.close()
	s.must(os.WriteFile(copied, must(os.ReadFile(store)), 0o600))

	p.route(s.nodes()[0].URL)
	drivers := []*driver{s.start(store, p.url), s.start(copied, p.url)}
	for _, d := range drivers {
		d.watch("shared/a")
	}
	p.await(wire.FrameError, func(f wire.Frame) bool { return f.Code == wire.CodeConflict })
	p.await(wire.FrameHello, func(f wire.Frame) bool { return f.Client == "" })
	changed := s.puts("shared/a")
	for _, d := range drivers {
		d.heardOnly(changed)
	}
}

func silentRelay(s *stage) {
	network := relay.New()
	defer network.Close()
	p := s.tap(s.nodes()[0].URL)
	d := s.start("", "http://"+must(network.Route("home", "east", strings.TrimPrefix(p.url, "http://"))))
	d.follow("relay/a", "relay/b")
	d.is("live", "east")

	network.Cut("home")
	changed := s.puts("relay/a")
	d.is("connecting", "")
	network.Heal("home")
	d.heardOnly(changed)
	d.is("live", "east")
}

func staleAndBack(s *stage) {
	d := s.start("", s.nodes()[0].URL)
	d.follow("stale/a")
	d.is("live", "east")
	s.must(s.cluster.Kill("east-db"))
	d.is("stale", "east")
	s.must(s.cluster.Start(s.Context(), "east-db"))
	d.hears("stale/a", s.put("stale/a"))
	d.is("live", "east")
}

func stateWiped(s *stage) {
	ids := numbered("wiped/", 20)
	p := s.tap(s.nodes()[0].URL)
	d := s.start("", p.url)
	d.follow(ids...)
	d.heardOnly(s.puts(ids[0]))
	p.route("")
	d.is("connecting", "")

	changed := s.puts(ids[1])
	for _, node := range s.nodes() {
		s.must(s.cluster.Kill(node.Name))
		s.must(os.RemoveAll(node.Dir))
	}
	s.must(s.cluster.Start(s.Context(), "east"))
	s.settle()
	maps.Copy(changed, s.puts(ids[2]))
	p.route(s.nodes()[0].URL)
	d.heardOnly(changed)
	p.await(wire.FrameRegister, func(f wire.Frame) bool { return f.Replace })
	d.heardOnly(s.puts(ids[3]))
}
