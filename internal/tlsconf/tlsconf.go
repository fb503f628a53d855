// Package tlsconf turns certificate files into the TLS settings of a node or a controller, and keeps those in step with the files.
package tlsconf

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"time"

	"github.com/roskva/roskva/internal/duty"
)

// pollEvery is how often the files are read. Reading works where notifications do not: on network file systems, and
// behind the links that Kubernetes swaps.
const pollEvery = time.Second

// Files are the config's tls section. Either group may be empty, which leaves its port without TLS.
type Files struct {
	// PEM file of the [certificate](tls.md) that `listen` shows, with its intermediates.
	// Default: required off loopback
	Cert string `mapstructure:"cert"`
	// PEM file of its key.
	// Default: required with it
	Key string `mapstructure:"key"`
	// PEM file of the certificate that this process [shows its peers](tls.md#who-is-a-peer).
	// Default: required off loopback
	PeerCert string `mapstructure:"peer_cert"`
	// PEM file of its key.
	// Default: required with it
	PeerKey string `mapstructure:"peer_key"`
	// PEM file of the CAs that sign peers' certificates.
	// Default: required with it
	PeerCA string `mapstructure:"peer_ca"`
}

// Scheme is that of the public port's URLs.
func (f Files) Scheme() string {
	if f.Cert != "" {
		return "https"
	}
	return "http"
}

// Set is the certificates of one process. It is safe for concurrent use.
type Set struct {
	public, peer *source // each is nil if its port has no TLS
	sources      []*source
}

// Open reads the files, and fails unless they can be used now.
func Open(files Files, log *slog.Logger) (*Set, error) {
	s := &Set{}
	if files.Cert != "" {
		s.public = &source{name: "public", files: []file{{"tls.cert", files.Cert}, {"tls.key", files.Key}}, parse: parsePublic, log: log}
		s.sources = append(s.sources, s.public)
	}
	if files.PeerCert != "" {
		paths := []file{{"tls.peer_cert", files.PeerCert}, {"tls.peer_key", files.PeerKey}, {"tls.peer_ca", files.PeerCA}}
		s.peer = &source{name: "peer", files: paths, parse: parsePeer, log: log}
		s.sources = append(s.sources, s.peer)
	}
	for _, source := range s.sources {
		if err := source.open(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Run takes up changed files, and warns of expiry, until ctx ends. Connections that are open are left as they are.
func (s *Set) Run(ctx context.Context) {
	for len(s.sources) > 0 {
		for _, source := range s.sources {
			source.poll()
			source.warn()
		}
		if !duty.Sleep(ctx, pollEvery) {
			return
		}
	}
}

// Public puts TLS on the public port, if it is to have any. net/http must get the result unwrapped, to see the handshake.
func (s *Set) Public(inner net.Listener) net.Listener { return s.public.listener(inner) }

// Peer is Public for the peer port, which then admits only peers.
func (s *Set) Peer(inner net.Listener) net.Listener { return s.peer.listener(inner) }

// PeerClient returns what gives the settings for each call to a peer, or nil if peers have no TLS.
func (s *Set) PeerClient() func() *tls.Config {
	if s.peer == nil {
		return nil
	}
	return func() *tls.Config { return s.peer.current.Load().client }
}

func (s *source) listener(inner net.Listener) net.Listener {
	if s == nil {
		return inner
	}
	return tls.NewListener(inner, &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.current.Load().server, nil },
	})
}
