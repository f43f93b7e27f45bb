package reboundhttp

import (
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
)

// maxHosts is how many hosts' protocols are remembered.
const maxHosts = 4096

// protocols decides whether a write that must not go out twice keeps its GetBody. With it, HTTP/2 resends by itself and does
// not say why, so the sendTrace must stop even a resend that was safe. Without it, the error says why. But a base that signs requests may need it.
//
// It goes by what lately went to the write's host. A wrong guess can only cost a resend that net/http would have made.
type protocols struct {
	standard     bool        // the base is net/http's own
	clearHTTP2   bool        // and is set to speak HTTP/2 without TLS
	needsGetBody atomic.Bool // the base has called it for its own ends

	mu    sync.RWMutex
	http2 map[[2]string]bool // by scheme and host
}

func (p *protocols) assume(base http.RoundTripper) {
	standard, ok := base.(*http.Transport)
	p.standard = ok
	if ok && standard.Protocols != nil {
		p.clearHTTP2 = standard.Protocols.UnencryptedHTTP2() && !standard.Protocols.HTTP1()
	}
}

// getBody returns the GetBody that the base is given. Any base but net/http's own gets one until it has
// sent a write to that host over HTTP/2, and for good once it has used one.
func (p *protocols) getBody(req *http.Request, trace *sendTrace) func() (io.ReadCloser, error) {
	get := req.GetBody
	switch {
	case get == nil || p.needsGetBody.Load():
		return get
	case p.expectsHTTP2(req.URL):
		return nil
	case p.standard:
		return get
	}
	return func() (io.ReadCloser, error) {
		if !trace.underWay() {
			p.needsGetBody.Store(true)
		}
		return get()
	}
}

func (p *protocols) expectsHTTP2(u *url.URL) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if http2, known := p.http2[[2]string{u.Scheme, u.Host}]; known {
		return http2
	}
	return p.standard && (u.Scheme == "https" || p.clearHTTP2)
}

func (p *protocols) note(u *url.URL, http2 bool) {
	if p.expectsHTTP2(u) == http2 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.http2 == nil || len(p.http2) >= maxHosts {
		p.http2 = map[[2]string]bool{}
	}
	p.http2[[2]string{u.Scheme, u.Host}] = http2
}
