package proxy

import (
	"net/http"
	"slices"

	"github.com/rebound-go/rebound"
)

// inUse returns every policy that a request could meet now.
func (p *policies) inUse() []*rebound.Policy {
	if p.profiles == nil {
		return p.fixed
	}
	return slices.Concat(p.profiles.InUse(), p.fixed)
}

// showPolicies adds the policies to the status page.
func (p *Proxy) showPolicies() {
	p.admin.Add(p.policies.fixed...)
	if profiles := p.policies.profiles; profiles != nil {
		p.admin.AddSource(profiles.InUse)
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
