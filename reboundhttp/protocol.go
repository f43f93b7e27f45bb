package reboundhttp

import (
	"hash/maphash"
	"net/http"
	"net/url"
	"sync/atomic"
)

// protocols guesses whether a request will go over HTTP/2, from what lately went to its host. After a wrong
// guess the sendTrace still stops any resend of a write, so it can only cost one that net/http would have made.
type protocols struct {
	clearHTTP2 bool               // the base is set to speak HTTP/2 without TLS
	recent     [128]atomic.Uint64 // a host's hash, with 1 as its last bit for HTTP/2
}

var hostSeed = maphash.MakeSeed()

func (p *protocols) assume(base http.RoundTripper) {
	if standard, ok := base.(*http.Transport); ok && standard.Protocols != nil {
		p.clearHTTP2 = standard.Protocols.UnencryptedHTTP2() && !standard.Protocols.HTTP1()
	}
}

func (p *protocols) find(u *url.URL) (slot *atomic.Uint64, hash uint64) {
	hash = maphash.Comparable(hostSeed, [2]string{u.Scheme, u.Host}) &^ 1
	return &p.recent[hash>>1%uint64(len(p.recent))], hash
}

func (p *protocols) expectsHTTP2(u *url.URL) bool {
	slot, hash := p.find(u)
	if known := slot.Load(); known&^1 == hash {
		return known&1 == 1
	}
	return u.Scheme == "https" || p.clearHTTP2
}

func (p *protocols) note(u *url.URL, http2 bool) {
	if p.expectsHTTP2(u) == http2 {
		return
	}
	slot, hash := p.find(u)
	if http2 {
		hash |= 1
	}
	slot.Store(hash)
}
