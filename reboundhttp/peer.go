package reboundhttp

import (
	"cmp"
	"net/http"
	"net/netip"
	"strings"
)

// PeerAddress is a key for [LimitBy]: the address that the request came from. For
// IPv6 it is the /64, since one client can use every address in that.
func PeerAddress(req *http.Request) string {
	if host, port, found := strings.Cut(req.RemoteAddr, ":"); found && !strings.Contains(port, ":") {
		return host // an IPv4 address, as net/http has spelled it
	}
	return cmp.Or(network(req.RemoteAddr), req.RemoteAddr)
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
		return cmp.Or(network(strings.TrimSpace(entries[len(entries)-proxies])), PeerAddress(req))
	}
}

// network returns an IPv4 address, or the /64 of an IPv6 one. A port is dropped. What is not an address gives "".
func network(text string) string {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, err = netip.ParseAddr(text)
	}
	if err != nil {
		return ""
	}
	addr = addr.Unmap()
	if addr.Is4() {
		return addr.String()
	}
	prefix, _ := addr.Prefix(64)
	return prefix.String()
}
