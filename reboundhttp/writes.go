package reboundhttp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/status"
)

const idempotencyKey = "Idempotency-Key"

// repeatable reports whether the request may be sent twice under any policy.
func repeatable(req *http.Request) bool {
	return status.Idempotent(methodOf(req)) || hasKey(req.Header)
}

// listedEverywhere reports whether the policy has RETRY steps, and all of them
// list the method.
func listedEverywhere(steps spec.Policy, method string) (listed bool) {
	for _, s := range steps {
		if s.Kind == spec.Retry {
			if listed = slices.Contains(s.Methods, method); !listed {
				return false
			}
		}
	}
	return listed
}

// hasKey looks under every spelling, since a key set straight in the map is sent too.
func hasKey(h http.Header) bool {
	for name, values := range h {
		if strings.EqualFold(name, idempotencyKey) && len(values) > 0 && strings.TrimSpace(values[0]) != "" {
			return true
		}
	}
	return false
}

// withKey returns a copy of the request with an Idempotency-Key, if it is a write
// to one of the hosts and has none. Otherwise it returns the request.
func withKey(req *http.Request, hosts []string) *http.Request {
	if hosts == nil || status.ReadOnly(methodOf(req)) || req.Header == nil || hasKey(req.Header) ||
		!slices.Contains(hosts, strings.ToLower(req.URL.Hostname())) && !slices.Contains(hosts, hostKey(req)) {
		return req
	}
	var id [16]byte
	_, _ = rand.Read(id[:])                         // it never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // a version 4 UUID, which some servers insist on
	keyed := req.WithContext(req.Context())
	keyed.Header = req.Header.Clone()
	keyed.Header.Set(idempotencyKey, fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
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

// redirectedWrite returns the method of a write whose redirect led to this request,
// if there was one. The server may have carried it out before redirecting.
func redirectedWrite(req *http.Request) string {
	for req.Response != nil && req.Response.Request != nil {
		if req = req.Response.Request; !status.Idempotent(methodOf(req)) {
			return req.Method
		}
	}
	return ""
}

var errResendStopped = errors.New("http2: the server dropped the stream")

// A sendTrace watches a write on its way out. A nil one has seen nothing.
//
// An error's type cannot prove that a request never left: net/http may have sent
// it on one connection and then failed to dial the next. Asking for a connection
// and never getting one does prove it.
//
// HTTP/2 also resends any request whose stream is reset with PROTOCOL_ERROR,
// which a proxy can do after the server has acted. So a second connection for a
// request that HTTP/2 has already written ends the attempt, before it goes out
// again.
type sendTrace struct {
	asked, connected, wroteHTTP2, stopped atomic.Bool
}

func traceSend(ctx context.Context, w *watchdog, guarded bool) (context.Context, *sendTrace) {
	t := &sendTrace{}
	hooks := &httptrace.ClientTrace{
		GetConn: func(string) { t.asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) {
			if t.connected.Store(true); t.wroteHTTP2.Load() {
				t.stopped.Store(true)
				w.cancel(errResendStopped)
			}
		},
	}
	if guarded {
		hooks.WroteHeaderField = func(name string, _ []string) {
			if name == ":method" {
				t.wroteHTTP2.Store(true)
			}
		}
	}
	return httptrace.WithClientTrace(ctx, hooks), t
}

// neverLeft reports whether a request that failed with this kind of error was
// never on a connection. A malformed one is turned away before it asks for one.
func (t *sendTrace) neverLeft(kind errorKind) bool {
	return t != nil && !t.connected.Load() && (t.asked.Load() || kind == malformed)
}

func (t *sendTrace) stoppedResend() bool { return t != nil && t.stopped.Load() }

// refusedByPeer reports whether an HTTP/2 server said that it did not process the
// stream (RFC 9113, section 8.7). net/http would resend such a request if it had
// GetBody, and tells the cause only in the error's text.
func refusedByPeer(err error) bool {
	cause, ok := strings.CutPrefix(err.Error(), "http2: Transport: cannot retry err [")
	return ok && (strings.Contains(cause, "; REFUSED_STREAM") || strings.Contains(cause, "graceful shutdown GOAWAY"))
}
