package reboundhttp

import "net/http"

// A carrier is a transport that sends attempts, with what has been learned of its connections. It is
// a Transport's base, or an endpoint's own.
type carrier struct {
	base      http.RoundTripper
	silent    retirer
	protocols protocols
}

func (c *carrier) use(base http.RoundTripper) {
	c.base = base
	c.protocols.assume(base)
}

func (c *carrier) closeIdleConnections() {
	if base, ok := c.base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

// carrier returns what sends the attempt.
func (a *attempt) carrier() *carrier {
	if a.via != nil {
		return a.via
	}
	return &a.sender.carrier
}
