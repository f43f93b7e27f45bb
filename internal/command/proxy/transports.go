package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

// A Protocol is what the proxy speaks to its upstreams.
type Protocol string

// The protocols.
const (
	Auto  Protocol = "auto"  // HTTP/2 where TLS offers it, and otherwise HTTP/1.1
	HTTP1 Protocol = "http1" // always
	HTTP2 Protocol = "http2" // always, and so h2c without TLS
)

const (
	connectTime = 5 * time.Second
	maxIdle     = 1024 // connections to each upstream

	// A write is in doubt if the upstream closes its connection just as it is reused, so the proxy closes first. Node, Uvicorn
	// and Apache wait 5 s, and the balancers in front of services with TLS mostly a minute.
	plainIdleTime, secureIdleTime = 4 * time.Second, 50 * time.Second
)

// transports sends each request by a protocol that can carry it. They share the policies, and so their state.
type transports struct{ usual, upgrades, grpc http.RoundTripper }

func (t *transports) RoundTrip(req *http.Request) (*http.Response, error) {
	switch {
	case req.Header["Upgrade"] != nil:
		return t.upgrades.RoundTrip(req)
	case isGRPC(req):
		return t.grpc.RoundTrip(req)
	}
	return t.usual.RoundTrip(req)
}

func newTransports(config *Config, to upstreams, fallback *rebound.Policy) (*transports, error) {
	roots, err := trusted(config.CA)
	if err != nil {
		return nil, err
	}
	idleTime := secureIdleTime
	if slices.ContainsFunc(to, func(u upstream) bool { return u.Scheme == "http" }) {
		idleTime = plainIdleTime
	}
	if !slices.Contains([]Protocol{Auto, HTTP1, HTTP2}, config.Protocol) {
		return nil, errors.New("--protocol: write auto, http1 or http2")
	}
	over := func(protocol Protocol, more ...reboundhttp.Option) http.RoundTripper {
		return reboundhttp.NewTransport(newBase(protocol, roots, idleTime), fallback, append(clientOptions(config, to), more...)...)
	}
	return &transports{usual: over(config.Protocol), upgrades: over(HTTP1), grpc: over(HTTP2, reboundhttp.WithClassifier(judgeGRPC))}, nil
}

func clientOptions(config *Config, to upstreams) []reboundhttp.Option {
	var endpoints []reboundhttp.Endpoint
	var addresses []string
	for _, u := range to {
		endpoints = append(endpoints, reboundhttp.Endpoint{URL: u.String(), Replica: true})
		addresses = append(addresses, u.address)
	}
	options := []reboundhttp.Option{reboundhttp.WithEndpoints(endpoints...)}
	if config.File != "" {
		options = append(options, reboundhttp.WithPolicyBy(func(req *http.Request) *rebound.Policy { return visitOf(req.Context()).policy }))
	}
	if config.Spread {
		options = append(options, reboundhttp.WithSpread())
	}
	if config.Propagate {
		options = append(options, reboundhttp.WithPropagation(addresses...))
	}
	return options
}

// newBase returns a transport with no Proxy, so that the environment cannot send a request elsewhere.
func newBase(protocol Protocol, roots *x509.CertPool, idleTime time.Duration) *http.Transport {
	speaks := new(http.Protocols)
	speaks.SetHTTP1(protocol != HTTP2)
	speaks.SetHTTP2(protocol != HTTP1)
	speaks.SetUnencryptedHTTP2(protocol == HTTP2)
	return &http.Transport{
		Protocols:              speaks,
		DialContext:            (&net.Dialer{Timeout: connectTime}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:    connectTime,
		MaxIdleConnsPerHost:    maxIdle,
		IdleConnTimeout:        idleTime,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: 1 << 20,
		DisableCompression:     true, // that is between the client and the upstream
	}
}

// trusted returns the system's authorities and the given ones. Nil means the system's alone.
func trusted(pem []byte) (*x509.CertPool, error) {
	if pem == nil {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, errors.New("--ca: the file holds no certificate in PEM")
	}
	return roots, nil
}
