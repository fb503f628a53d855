// Package server is the authoritative DNS server of a zone, on UDP and TCP.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/roskva/roskva/dnsctl/zone"
	"github.com/roskva/roskva/failover/routing"
)

// errorPause follows a socket's error. A shortage of memory or of file descriptors passes, and must not end the controller.
const errorPause = 50 * time.Millisecond

// Server is a pair of bound sockets.
type Server struct {
	tcp       net.Listener
	udp       *net.UDPConn
	responder responder
}

// Listen binds address on TCP and UDP.
func Listen(address string) (*Server, error) {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	udp, err := listenUDP(tcp.Addr().(*net.TCPAddr))
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	return &Server{tcp: tcp, udp: udp}, nil
}

// Addr is the host:port that the server is bound to.
func (s *Server) Addr() string { return s.tcp.Addr().String() }

// Close frees the sockets of a server that was never run.
func (s *Server) Close() error { return errors.Join(s.tcp.Close(), s.udp.Close()) }

// Serve answers for z until ctx ends, and frees the sockets. It calls status at first and after each token from changed, and never for a query.
func (s *Server) Serve(ctx context.Context, z *zone.Zone, status func() routing.Status, changed <-chan struct{}) error {
	origin, err := wireName(z.Origin())
	if err != nil {
		return errors.Join(fmt.Errorf("serve DNS on %s: %w", s.Addr(), err), s.Close())
	}
	r := &s.responder
	r.origin = origin
	f := &follower{zone: z, status: status, responder: r}
	f.refresh()

	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() { serveUDP(ctx, s.udp, r) })
	serving.Go(func() { serveTCP(ctx, s.tcp, r) })
	f.run(ctx, changed)
	return s.Close()
}
