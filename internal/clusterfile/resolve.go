package clusterfile

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/miekg/dns"
)

// Resolve asks the controller, over "udp" or "tcp", for the IPv4 addresses of a name, and returns them sorted.
func (c Controller) Resolve(ctx context.Context, network, name string) ([]string, error) {
	reply, _, err := (&dns.Client{Net: network}).ExchangeContext(ctx, new(dns.Msg).SetQuestion(name, dns.TypeA), c.DNS)
	if err != nil {
		return nil, fmt.Errorf("ask %s for %s: %w", c.Name, name, err)
	}
	var addresses []string
	for _, record := range reply.Answer {
		if a, ok := record.(*dns.A); ok {
			addresses = append(addresses, a.A.String())
		}
	}
	if len(addresses) == 0 {
		return nil, fmt.Errorf("%s has no address for %s (%s)", c.Name, name, dns.RcodeToString[reply.Rcode])
	}
	slices.Sort(addresses)
	return addresses, nil
}

// Has says whether every one of addresses is that of one of the region's nodes.
func (r Region) Has(addresses []string) bool {
	return !slices.ContainsFunc(addresses, func(address string) bool {
		return !slices.ContainsFunc(r.Nodes, func(node Node) bool {
			u, err := url.Parse(node.URL)
			return err == nil && u.Hostname() == address
		})
	})
}
