// Package peer says which clients a server takes for one.
package peer

import "net/netip"

// Network returns an IPv4 address, or the /64 of an IPv6 one, since one client can
// use every address in that. A port is dropped. What is not an address gives "".
func Network(text string) string {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		if addr, err = netip.ParseAddr(text); err != nil {
			return ""
		}
	}
	if addr = addr.Unmap(); addr.Is4() {
		return addr.String()
	}
	prefix, _ := addr.Prefix(64)
	return prefix.String()
}
