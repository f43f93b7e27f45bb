package proxy

import (
	"net/http"

	"github.com/rebound-go/rebound"
)

func (p *policies) inUse() []*rebound.Policy { return append(p.fixed, p.fallback) }

func (p *Proxy) adminHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		p.writeMetrics(w)
	})
	return mux
}
