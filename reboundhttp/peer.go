package reboundhttp

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/rebound-go/rebound/internal/peer"
)

// PeerAddress is a key for [LimitBy]: the address that the request came from. For
// IPv6 it is the /64, since one client can use every address in that.
func PeerAddress(req *http.Request) string {
	return cmp.Or(peer.Network(req.RemoteAddr), req.RemoteAddr)
}

// ForwardedFor returns a key for [LimitBy] on a server that stands behind the given
// number of its own proxies, each of which appends to X-Forwarded-For. It reads the
// entry that the outermost one wrote, and never those before it, which the client
// can forge. If that entry is missing or no address, it uses [PeerAddress].
func ForwardedFor(proxies int) func(*http.Request) string {
	return func(req *http.Request) string {
		entries := strings.Split(strings.Join(req.Header.Values("X-Forwarded-For"), ","), ",")
		if proxies < 1 || proxies > len(entries) {
			return PeerAddress(req)
		}
		return cmp.Or(peer.Network(strings.TrimSpace(entries[len(entries)-proxies])), PeerAddress(req))
	}
}
