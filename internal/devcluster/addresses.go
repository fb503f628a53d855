package devcluster

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/roskva/roskva/internal/devcluster/ports"
)

const localhost = "127.0.0.1"

// Where each kind of port starts, counted from the base port.
const (
	controllerOffset     = 100
	controllerPeerOffset = 120
	dnsOffset            = 153
	databaseOffset       = 170
	maxBasePort          = 65535 - databaseOffset - maxRegions
)

// manyLoopbacks says whether the system answers on all of 127/8, as Linux does and macOS does not.
func manyLoopbacks() bool { return ports.CheckTCP("127.0.1.1:0") == nil }

// place gives each member that has none its addresses: counted from base, or drawn from pool if base is 0.
func place(members []*member, base int, ownHosts bool, pool *ports.Pool) error {
	var err error
	port := func(host string, offset int) int {
		if base != 0 || err != nil {
			return base + offset
		}
		var free int
		free, err = pool.Reserve(host)
		return free
	}
	address := func(host string, offset int) string { return ports.Address(host, port(host, offset)) }

	nodeOffset := 0
	for _, m := range members {
		if m.listen != "" {
			if m.kind == node {
				nodeOffset += 2
			}
			continue
		}
		site := m.siteNumber - 1
		switch m.kind {
		case database:
			m.port = port(localhost, databaseOffset+site)
			m.listen = ports.Address(localhost, m.port)
		case controller:
			m.listen = address(localhost, controllerOffset+site)
			m.peer = address(localhost, controllerPeerOffset+site)
			m.dns = address(localhost, dnsOffset+site)
		case node:
			host := localhost
			if ownHosts {
				host, nodeOffset = fmt.Sprintf("127.0.%d.%d", m.siteNumber, m.number), 0
			}
			m.listen, m.peer = address(host, nodeOffset), address(host, nodeOffset+1)
			nodeOffset += 2
		}
	}
	return err
}

// checkPorts fails unless m could listen on each of its addresses.
func (m *member) checkPorts() error {
	err := ports.CheckTCP(m.listen)
	if err == nil && m.peer != "" {
		err = ports.CheckTCP(m.peer)
	}
	if err == nil && m.dns != "" {
		if err = ports.CheckTCP(m.dns); err == nil {
			err = ports.CheckUDP(m.dns)
		}
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s cannot listen: %w; stop what uses the port, or run roskva dev with another --port (0 picks free ones)", m.name, err)
	} else if err != nil {
		return fmt.Errorf("%s cannot listen: %w", m.name, err)
	}
	return nil
}
