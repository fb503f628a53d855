package server

import (
	"context"
	"errors"
	"net"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/roskva/roskva/internal/duty"
)

// maxQueryBytes is far more than any query needs. A longer datagram is cut short, and so is malformed.
const maxQueryBytes = 4096

func listenUDP(address *net.TCPAddr) (*net.UDPConn, error) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: address.IP, Port: address.Port, Zone: address.Zone})
	if err != nil || !address.IP.IsUnspecified() {
		return conn, err
	}
	// On a host with several addresses, a reply must come from the one that was asked (RFC 2181, section 4.1), so the
	// kernel has to say which that was. A socket may lack one of the two families.
	err4 := ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
	err6 := ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
	if err4 != nil && err6 != nil {
		return nil, errors.Join(err4, err6, conn.Close())
	}
	return conn, nil
}

// serveUDP answers until conn is closed. It is one goroutine, so that a flood of queries leaves the other cores to Raft
// and the probes.
func serveUDP(ctx context.Context, conn *net.UDPConn, r *responder) {
	if conn.LocalAddr().(*net.UDPAddr).IP.IsUnspecified() {
		answerDatagrams(ctx, r,
			func(in []byte) (int, *dns.SessionUDP, error) { return dns.ReadFromSessionUDP(conn, in) },
			func(out []byte, to *dns.SessionUDP) (int, error) { return dns.WriteToSessionUDP(conn, out, to) })
		return
	}
	// With one address there is no source to choose, and these allocate nothing.
	answerDatagrams(ctx, r, conn.ReadFromUDPAddrPort, conn.WriteToUDPAddrPort)
}

func answerDatagrams[Asker any](ctx context.Context, r *responder, read func([]byte) (int, Asker, error), write func([]byte, Asker) (int, error)) {
	in, out := make([]byte, maxQueryBytes), make([]byte, 0, maxUDPBytes)
	for {
		n, asker, err := read(in)
		if err != nil {
			if !duty.Sleep(ctx, errorPause) {
				return
			}
			continue
		}
		if reply := r.appendReply(out, in[:n], false); len(reply) > 0 {
			_, _ = write(reply, asker) // As with any lost datagram, the asker tries again.
		}
	}
}
