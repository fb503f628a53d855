package controller

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"sync"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/duty"
	"github.com/roskva/roskva/internal/peer"
)

// pathNews, on a controller's peer port, answers with its news.
const pathNews = "/news"

// news is what a controller tells the others of itself.
type news struct {
	routing.ControllerStatus
	Providers    []routing.Provider `json:"providers,omitempty"`
	WebhookError string             `json:"webhook_error,omitempty"`
}

// fellows is the last news of every controller, so that each can show the whole picture.
type fellows struct {
	names []string // in the config's order; fixed

	mu   sync.Mutex
	last map[string]news // guarded by mu
}

func newFellows(cfg config.Controller) *fellows {
	f := &fellows{last: map[string]news{}}
	for _, controller := range cfg.Controllers {
		f.names = append(f.names, controller.Name)
		status := routing.ControllerStatus{Name: controller.Name}
		if controller.Name == cfg.Name {
			status.Answers, status.DNS = true, dnsAddress(cfg.DNSListen, controller)
		}
		f.last[controller.Name] = news{ControllerStatus: status}
	}
	return f
}

// dnsAddress returns where others reach a DNS server that listens on listen.
func dnsAddress(listen string, controller config.ControllerAddress) string {
	host, port, _ := net.SplitHostPort(listen)
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		host, _, _ = net.SplitHostPort(controller.Peer)
	}
	return net.JoinHostPort(cmp.Or(controller.Address, host), port)
}

func (f *fellows) update(name string, change func(*news)) news {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.last[name]
	change(&n)
	f.last[name] = n
	return n
}

// report fills in the controllers, and what their leader has found.
func (f *fellows) report(status *routing.Status, own news) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range f.names {
		n := f.last[name]
		// Another's news may be from before this one was elected.
		n.Leader = n.Leader && (name == own.Name || !own.Leader)
		status.Controllers = append(status.Controllers, n.ControllerStatus)
		if n.Leader {
			status.Providers, status.WebhookError = n.Providers, n.WebhookError
		}
	}
}

func (c *Controller) news() news {
	leads := c.group.Leader() == c.cfg.Name
	return c.fellows.update(c.cfg.Name, func(n *news) { n.Leader = leads })
}

// SetProviders says how the outside zones stand. Every controller's status shows what the leader has been told.
func (c *Controller) SetProviders(providers []routing.Provider) {
	c.fellows.update(c.cfg.Name, func(n *news) { n.Providers = providers })
}

// SetWebhookError says why the last post to the webhook failed, or with "" that it did not.
func (c *Controller) SetWebhookError(why string) {
	c.fellows.update(c.cfg.Name, func(n *news) { n.WebhookError = why })
}

// listenTo asks another controller for its news, until ctx ends.
func (c *Controller) listenTo(ctx context.Context, other config.ControllerAddress) {
	for {
		tick := duty.Tick(c.probeInterval())
		call, cancel := context.WithTimeout(ctx, c.probeTimeout())
		heard, err := peer.Call[news](call, c.peers, other.Peer, pathNews, struct{}{})
		cancel()
		c.fellows.update(other.Name, func(n *news) {
			if err != nil {
				heard = news{ControllerStatus: routing.ControllerStatus{DNS: n.DNS}}
			}
			heard.Name = other.Name
			*n = heard
		})
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}
