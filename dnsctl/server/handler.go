package server

import (
	"github.com/miekg/dns"

	"github.com/roskva/roskva/dnsctl/zone"
	"github.com/roskva/roskva/failover/routing"
)

// maxUDPBytes fits the smallest packet that IPv6 must carry, so that no reply is fragmented.
const maxUDPBytes = 1232

type handler struct {
	zone   *zone.Zone
	status func() routing.Status
}

func (h handler) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	reply.Rcode = h.check(query)
	if reply.Rcode == dns.RcodeSuccess {
		h.answer(reply, query.Question[0])
	}
	size := dns.MinMsgSize
	if opt := query.IsEdns0(); opt != nil {
		reply.SetEdns0(maxUDPBytes, opt.Do())
		size = min(int(opt.UDPSize()), maxUDPBytes)
	}
	if w.LocalAddr().Network() == "tcp" {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
	_ = w.WriteMsg(reply) // It fails only when the asker has gone.
}

// check returns the code with which to turn a query down, or success.
func (h handler) check(query *dns.Msg) int {
	opts := 0
	for _, record := range query.Extra {
		if record.Header().Rrtype == dns.TypeOPT {
			opts++
		}
	}
	switch {
	case query.Opcode != dns.OpcodeQuery:
		return dns.RcodeNotImplemented
	case len(query.Question) != 1 || opts > 1:
		return dns.RcodeFormatError
	case opts == 1 && query.IsEdns0().Version() != 0:
		return dns.RcodeBadVers
	}
	q := query.Question[0]
	transfer := q.Qtype == dns.TypeAXFR || q.Qtype == dns.TypeIXFR
	if transfer || q.Qclass != dns.ClassINET || !h.zone.Contains(q.Name) {
		return dns.RcodeRefused
	}
	return dns.RcodeSuccess
}

func (h handler) answer(reply *dns.Msg, q dns.Question) {
	records, err := h.zone.Records(h.status())
	if err != nil {
		reply.Rcode = dns.RcodeServerFailure // Resolvers then ask another controller.
		return
	}
	answer := records.Lookup(q.Name, q.Qtype)
	reply.Authoritative = true
	reply.Answer, reply.Ns, reply.Extra = answer.Records, answer.Authority, answer.Glue
	if !answer.Exists {
		reply.Rcode = dns.RcodeNameError
	}
}
