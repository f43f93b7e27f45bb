package reboundhttp

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const idempotencyKey = "Idempotency-Key"

// hasKey looks under every spelling, since a key set straight in the map is sent too.
func hasKey(h http.Header) bool {
	for name, values := range h {
		if strings.EqualFold(name, idempotencyKey) && len(values) > 0 && strings.TrimSpace(values[0]) != "" {
			return true
		}
	}
	return false
}

// isListed reports whether the request is for one of the hosts that an option was given.
func isListed(req *http.Request, hosts []string) bool {
	return hosts != nil && (slices.Contains(hosts, strings.ToLower(req.URL.Hostname())) || slices.Contains(hosts, hostKey(req)))
}

// newKey returns a version 4 UUID, which some servers insist on.
func newKey() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// withKey returns a copy of the request that has the key in place of any blank one.
func withKey(req *http.Request, key string) *http.Request {
	keyed := req.WithContext(req.Context())
	keyed.Header = http.Header{idempotencyKey: {key}}
	for name, values := range req.Header {
		if !strings.EqualFold(name, idempotencyKey) {
			keyed.Header[name] = values
		}
	}
	return keyed
}

// withoutReplayHints keeps net/http from resending a write by itself, as it does if
// it finds either of two headers, even a blank one. It looks only for their
// canonical spelling, and servers ignore case.
func withoutReplayHints(h http.Header) http.Header {
	for _, name := range [...]string{idempotencyKey, "X-" + idempotencyKey} {
		if values, found := h[name]; found {
			h = h.Clone()
			delete(h, name)
			h[strings.ToLower(name)] = values
		}
	}
	return h
}
