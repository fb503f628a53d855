// Package server is the authoritative DNS server of a zone, on UDP and TCP.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"github.com/roskva/roskva/dnsctl/zone"
	"github.com/roskva/roskva/failover/routing"
)

// maxConnections keeps DNS over TCP from using up the file descriptors that the controller's Raft needs.
const maxConnections = 512

// Server is a pair of bound sockets.
type Server struct {
	tcp net.Listener
	udp net.PacketConn
}

// Listen binds address on TCP and UDP.
func Listen(address string) (*Server, error) {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	udp, err := net.ListenPacket("udp", tcp.Addr().String())
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	return &Server{tcp: netutil.LimitListener(tcp, maxConnections), udp: udp}, nil
}

// Addr is the host:port that the server is bound to.
func (s *Server) Addr() string { return s.tcp.Addr().String() }

// Close frees the sockets of a server that was never run.
func (s *Server) Close() error { return errors.Join(s.tcp.Close(), s.udp.Close()) }

// Serve answers for z until ctx ends, and frees the sockets. It calls status for each query, from many goroutines.
func (s *Server) Serve(ctx context.Context, z *zone.Zone, status func() routing.Status) error {
	h := handler{zone: z, status: status}
	group, ctx := errgroup.WithContext(ctx)
	for _, server := range []*dns.Server{
		{Listener: s.tcp, Handler: h},
		{PacketConn: s.udp, Handler: h, UDPSize: maxUDPBytes},
	} {
		// Shutdown does nothing to a server that has not started.
		server.NotifyStartedFunc = func() {
			group.Go(func() error {
				<-ctx.Done()
				return server.Shutdown()
			})
		}
		group.Go(server.ActivateAndServe)
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("serve DNS on %s: %w", s.Addr(), err)
	}
	return nil
}
