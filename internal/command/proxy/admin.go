package proxy

import (
	"net/http"

	"github.com/rebound-go/rebound"
)

// inUse returns every policy that a request could meet now.
func (p *policies) inUse() (all []*rebound.Policy) {
	if p.profiles != nil {
		all = p.profiles.InUse()
	}
	if p.unrouted.Load() == p.line {
		all = append(all, p.line)
	}
	if p.guard != nil {
		all = append(all, p.guard)
	}
	return all
}

// showPolicies adds the policies to the status page.
func (p *Proxy) showPolicies() {
	p.admin.AddSource(p.policies.inUse)
	for _, u := range p.upstreams {
		p.admin.AddHosts(u.address)
	}
	if profiles := p.policies.profiles; profiles != nil {
		p.admin.AddUnused(profiles.Unused)
	}
}

func (p *Proxy) adminHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/{$}", p.admin)
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		p.writeMetrics(w)
	})
	return mux
}
