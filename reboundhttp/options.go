package reboundhttp

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

const defaultReplayLimit = 1 << 20

// An Option adjusts a Transport.
type Option func(*options)

type options struct {
	key         func(*http.Request) string
	classify    Classifier
	keyedHosts  []string
	propagated  []string // hosts
	replayLimit int64
	paths       bool
	ownKeys     bool // key is not the default
	spread      bool
	services    []service
	pick        func(*http.Request) *rebound.Policy

	// These are linked on demand, by the options that set them. They take a copy of
	// the attempt, since a pointer given to a function value would move it to the heap.
	holdEvents func(context.Context, attempt, *http.Response) (*http.Response, *driver.Outcome)
	checkPiece func(context.Context, attempt, *http.Response) *driver.Outcome
	resume     func(*sender, *http.Request, *http.Response)
	refresh    func(context.Context, *sender, *http.Request, *exchange, *driver.Rules) (any, *driver.Outcome)
}

// WithKey chooses which requests share a breaker, limiter, bulkhead and budget: those for which
// key returns the same string. An empty string is the policy's own state. The
// default is the URL's "host:port".
func WithKey(key func(*http.Request) string) Option {
	return func(o *options) {
		if key != nil {
			o.key, o.ownKeys = key, true
		}
	}
}

// WithIdempotencyKeys adds a random Idempotency-Key, the same on every attempt, to
// writes for the given hosts that have none. That lets them be resent, so list
// only hosts that honour the header. A host without a port matches every port.
func WithIdempotencyKeys(hosts ...string) Option {
	return func(o *options) {
		for _, host := range hosts {
			o.keyedHosts = append(o.keyedHosts, strings.ToLower(host))
		}
	}
}

// WithReplayLimit sets how many bytes of a request body are kept so that it can
// be resent, when the request has no GetBody. A longer body is sent once. The
// default is 1 MiB.
func WithReplayLimit(bytes int64) Option { return func(o *options) { o.replayLimit = max(bytes, 0) } }

// WithPaths puts the URL's path in events, and so in logs. It is left out by
// default because paths can hold tokens.
func WithPaths() Option { return func(o *options) { o.paths = true } }

// A Decision is a Classifier's answer.
type Decision uint8

// The decisions.
const (
	Undecided Decision = iota // the usual rules apply
	Retry                     // a failure worth retrying, if the request is safe to resend
	Stop                      // return this response as it is
)

// A Classifier judges a response, whatever its status. It must not read the body:
// peek returns the first 64 KiB, or what arrives of them in 200 ms, and the caller
// still gets it all.
type Classifier func(resp *http.Response, peek func() []byte) Decision

// WithClassifier has classify asked about each response, ahead of the usual rules.
// It cannot make a write safe to resend.
func WithClassifier(classify Classifier) Option { return func(o *options) { o.classify = classify } }

func hostKey(req *http.Request) string { return originKey(req.URL) }

func originKey(u *url.URL) string {
	switch {
	case u.Port() != "":
		return strings.ToLower(u.Host)
	case u.Scheme == "https":
		return net.JoinHostPort(strings.ToLower(u.Hostname()), "443")
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), "80")
}
