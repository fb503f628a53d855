package zone

import (
	"slices"

	"github.com/miekg/dns"
)

// Answer is the zone's part of a reply.
type Answer struct {
	// Exists is false for NXDOMAIN. A name with only names below it exists.
	Exists bool
	// Records are those asked for.
	Records []dns.RR
	// Authority is the SOA when there are no records, so that resolvers know how long to remember that.
	Authority []dns.RR
	// Glue is the addresses of the records' targets.
	Glue []dns.RR
}

// Lookup answers a question about a name in the zone, in any letter case.
func (r Records) Lookup(name string, kind uint16) Answer {
	name = dns.CanonicalName(name)
	var answer Answer
	var targets []string
	for _, record := range r {
		h := record.Header()
		answer.Exists = answer.Exists || dns.IsSubDomain(name, h.Name)
		if h.Name != name || (h.Rrtype != kind && h.Rrtype != dns.TypeCNAME && kind != dns.TypeANY) {
			continue
		}
		answer.Records = append(answer.Records, record)
		switch record := record.(type) {
		case *dns.SRV:
			targets = append(targets, record.Target)
		case *dns.NS:
			targets = append(targets, record.Ns)
		}
	}
	if len(answer.Records) == 0 {
		answer.Authority = []dns.RR{r[0]}
	}
	for _, record := range r {
		if h := record.Header(); (h.Rrtype == dns.TypeA || h.Rrtype == dns.TypeAAAA) && slices.Contains(targets, h.Name) {
			answer.Glue = append(answer.Glue, record)
		}
	}
	return answer
}
