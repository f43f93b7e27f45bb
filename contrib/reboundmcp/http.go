package reboundmcp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
)

// A wire counts the HTTP requests of one attempt. There are several if the SDK follows a
// redirect or answers a question, and the last one's error says nothing of the others.
type wire struct{ requests atomic.Int32 }

func (w *wire) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { w.requests.Add(1) }})
}

// turnedAway reports whether the attempt's only request found no connection, or was answered 429.
func (w *wire) turnedAway(err error) bool {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Op == "dial" && w.requests.Load() == 0
	}
	return hasStatus(err, http.StatusTooManyRequests) && w.requests.Load() <= 1
}

// passing reports whether a transport's error is the network's or a failing server's. Others,
// such as a 401 or a bad certificate, are for the caller to act on.
func passing(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	_, onNetwork := errors.AsType[*url.Error](err)
	return onNetwork || hasStatus(err, http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
}

// hasStatus looks for a status's text, since that is all that the SDK gives.
func hasStatus(err error, statuses ...int) bool {
	text := strings.TrimSuffix(err.Error(), ": rejected by transport")
	return slices.ContainsFunc(statuses, func(status int) bool { return strings.HasSuffix(text, ": "+http.StatusText(status)) })
}
