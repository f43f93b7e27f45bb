package reboundhttp

import (
	"errors"
	"net/http"
	"strings"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/status"
)

// When a proxy turns down a CONNECT, net/http's error is the answer's reason phrase and nothing
// else. The status is lost, and each proxy has phrases of its own. These are in lower case.
var (
	standardPhrases = []string{"too many requests", "bad gateway", "service unavailable", "gateway timeout"}
	throttlingWords = []string{"too many", "rate limit", "throttl", "slow down"}
	troubleWords    = []string{"gateway", "unavailable", "timeout", "timed out", "tunnel", "proxy", "connect", "upstream", "overload", "busy"}
	// Errors of net/http's own, and of the handshake inside the tunnel, start with one of these.
	packageNames = []string{"net/http: ", "http: ", "http2: ", "tls: ", "x509: "}
)

// judgeTunnel allows a retry if an error of no known kind is a proxy's passing failure to open a tunnel.
func (a *attempt) judgeTunnel(o *driver.Outcome, kind errorKind, err error) {
	if kind != local || a.req.URL.Scheme != "https" {
		return
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	phrase := strings.ToLower(err.Error())
	if anyOf(phrase, packageNames, strings.HasPrefix) || anyOf(phrase, status.ProxyDenials, strings.Contains) {
		return
	}
	throttled := anyOf(phrase, throttlingWords, strings.Contains)
	// A base that wraps another hides its proxy, so there the words must tell. Go's own errors start in lower case.
	capitalised := phrase != "" && phrase[0] != err.Error()[0]
	telling := anyOf(phrase, standardPhrases, strings.EqualFold) || capitalised && (throttled || anyOf(phrase, troubleWords, strings.Contains))
	if !telling && !a.stoppedAtProxy() {
		return
	}
	o.Helps, o.Trouble = driver.Always, driver.Failing
	if throttled {
		o.Trouble = driver.Throttling
	}
}

// stoppedAtProxy reports whether the request went to a proxy, and nothing else can have failed.
func (a *attempt) stoppedAtProxy() bool {
	base, ok := a.carrier().base.(*http.Transport)
	if !ok || base.Proxy == nil {
		return false
	}
	if a.trace != nil && a.trace.connected.Load() || a.trace == nil && hasBody(a.req.Body) {
		return false // the error may be the body's own
	}
	proxy, err := base.Proxy(a.req)
	return err == nil && proxy != nil
}
