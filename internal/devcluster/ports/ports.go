// Package ports finds loopback ports that stay free while the process that uses one is down.
package ports

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
)

// Pool is a set of reserved ports. The zero value is empty. It is not safe for concurrent use.
//
// Ports are drawn from outside the range that the kernel gives to outgoing connections. Each is even, and the pool
// listens on the odd one above it, which keeps every other pool on the machine away from the pair.
type Pool struct {
	guards []net.Listener
}

// Reserve returns a port that is free on host, for TCP and UDP.
func (p *Pool) Reserve(host string) (int, error) {
	const lowest, highest, attempts = 10_000, 65_534, 2_000
	first, last := ephemeral()
	for range attempts {
		port := (lowest + rand.IntN(highest-lowest)) &^ 1
		if port+1 >= first && port <= last {
			continue
		}
		guard, err := net.Listen("tcp", Address("127.0.0.1", port+1))
		if err != nil {
			continue
		}
		if addr := Address(host, port); CheckTCP(addr) != nil || CheckUDP(addr) != nil {
			_ = guard.Close()
			continue
		}
		p.guards = append(p.guards, guard)
		return port, nil
	}
	return 0, fmt.Errorf("found no free port on %s above %d and outside the kernel's own range, %d to %d", host, lowest, first, last)
}

// Release gives up every port.
func (p *Pool) Release() {
	for _, guard := range p.guards {
		_ = guard.Close()
	}
	p.guards = nil
}

// Address joins a host and a port.
func Address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// CheckTCP returns an error that names the port unless a server could listen on addr, an IPv4 address and a port.
func CheckTCP(addr string) error { return check(addr, syscall.SOCK_STREAM) }

// CheckUDP is CheckTCP for UDP.
func CheckUDP(addr string) error { return check(addr, syscall.SOCK_DGRAM) }

// check binds a socket while no fork can happen. A child forked meanwhile would hold a copy until its exec, and the
// check itself would have made the port busy.
func check(addr string, socketType int) error {
	parsed, err := netip.ParseAddrPort(addr)
	if err != nil || !parsed.Addr().Is4() {
		return fmt.Errorf("%q is not an IPv4 address and a port", addr)
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, socketType, 0)
	if err != nil {
		return fmt.Errorf("check %s: %w", addr, err)
	}
	defer func() { _ = syscall.Close(fd) }()
	if socketType == syscall.SOCK_STREAM { // As servers do, so that connections in TIME_WAIT do not count.
		err = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	}
	if err == nil {
		err = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: parsed.Addr().As4(), Port: int(parsed.Port())})
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d is in use (%s: %w)", parsed.Port(), addr, err)
	} else if err != nil {
		return fmt.Errorf("bind %s: %w", addr, err)
	}
	return nil
}

// ephemeral returns the kernel's range. Where it cannot be read, the answer covers the defaults of Linux and macOS.
func ephemeral() (first, last int) {
	data, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, err := fmt.Sscan(string(data), &first, &last); err != nil {
		return 32_768, 65_535
	}
	return first, last
}
