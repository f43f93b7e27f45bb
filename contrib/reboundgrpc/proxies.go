package reboundgrpc

import (
	"slices"

	"google.golang.org/grpc/status"
)

// linkerdKey is the trailer with which Linkerd marks a status of its own.
const linkerdKey = "l5d-proxy-error"

// These are parts of the messages that proxies give to their own statuses.
var (
	envoyTimeouts = []string{"upstream request timeout", "stream timeout", "upstream max stream duration reached", "downstream duration timeout"}
	envoyResets   = []string{"upstream connect error or disconnect/reset before headers"}
	// After a retry of Envoy's own, its message goes on "retried and the latest reset reason", and says nothing of the earlier tries.
	envoyUnsent = []string{
		"headers. reset reason: connection failure",
		"headers. reset reason: local connection failure",
		"headers. reset reason: remote connection failure",
		"headers. reset reason: connection timeout",
		"headers. reset reason: overflow",
		"headers. reset reason: remote refused stream reset",
	}
	linkerdUnsent = []string{"Connection refused", "in fail-fast", "service unavailable"}
)

// lostAtProxy reports whether a proxy made up the status, and gave no reason that shows that the server never got the call.
func (e ending) lostAtProxy() bool {
	st := status.Convert(e.err)
	if len(e.trailer.Get(linkerdKey)) > 0 && slices.Contains(serverFaults, st.Code()) {
		return !mentions(st, linkerdUnsent)
	}
	return mentions(st, envoyTimeouts) || mentions(st, envoyResets) && !mentions(st, envoyUnsent)
}
