package proxy

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

// A failure is how the proxy answers when it has no upstream's response to give. Its text
// names no address and quotes no error, which are for the operator.
type failure struct {
	name     string // in the access log
	code     int
	grpcCode int
	text     string
}

const inDoubtText = "The outcome is unknown: the request may have been carried out, so find out before you send it again."

var (
	rateLimited  = failure{"rate_limited", http.StatusTooManyRequests, grpcResourceExhausted, "The rate limit is reached. Nothing was sent."}
	breakerOpen  = failure{"breaker_open", http.StatusServiceUnavailable, grpcUnavailable, "The circuit breaker is open. Nothing was sent."}
	bulkheadFull = failure{"bulkhead_full", http.StatusServiceUnavailable, grpcUnavailable, "Too many requests are under way. Nothing was sent."}
	inDoubt      = failure{"outcome_unknown", http.StatusBadGateway, grpcUnknown, "No clear answer came. " + inDoubtText}
	lateInDoubt  = failure{"outcome_unknown", http.StatusGatewayTimeout, grpcDeadlineExceeded, "Time ran out. " + inDoubtText}
	late         = failure{"timeout", http.StatusGatewayTimeout, grpcDeadlineExceeded, "No upstream answered in time."}
	unreachable  = failure{"unreachable", http.StatusBadGateway, grpcUnavailable, "No upstream answered."}
	slowClient   = failure{"slow_client", http.StatusRequestTimeout, grpcDeadlineExceeded, "The request's body stopped arriving."}
	brokenBody   = failure{"bad_request", http.StatusBadRequest, grpcInternal, "The request's body could not be read."}
)

func failureOf(err error, v *visit) failure {
	timedOut := errors.Is(err, context.DeadlineExceeded) || v.upload.silence.struck()
	switch unknown := reboundhttp.OutcomeUnknown(err) || v.hasAnswer; {
	case unknown && timedOut:
		return lateInDoubt
	case unknown:
		return inDoubt
	case errors.Is(err, rebound.ErrRateLimited):
		return rateLimited
	case errors.Is(err, rebound.ErrOpen):
		return breakerOpen
	case errors.Is(err, rebound.ErrRejected):
		return bulkheadFull
	case v.upload.silence.struck():
		return slowClient
	case v.upload.broken.Load():
		return brokenBody
	case timedOut:
		return late
	}
	return unreachable
}

// fail answers a request for which the policy returned an error.
func (p *Proxy) fail(w http.ResponseWriter, req *http.Request, err error) {
	v := visitOf(req.Context())
	if v.status != 0 { // an upgrade broke after its connection was taken over
		return
	}
	f, header := failureOf(err, v), w.Header()
	v.failure, v.refused = f.name, errors.Is(err, rebound.ErrRejected)
	v.inDoubt = f == inDoubt || f == lateInDoubt
	v.abandoned = v.clientLeft()
	if v.inDoubt {
		header.Set("Rebound-Outcome", "unknown")
	}
	if errors.Is(err, rebound.ErrInjected) {
		header.Set("Rebound-Injected", "true")
	}
	if wait := waitOf(err); v.refused || wait > 0 && !v.inDoubt {
		header.Set("Retry-After", strconv.FormatInt(max(int64((wait+time.Second-1)/time.Second), 1), 10))
	}
	if !v.refused && !v.abandoned {
		p.messages.seldom("answered %d: %v", f.code, err)
	}
	if isGRPC(req) {
		failGRPC(w, v, f)
		return
	}
	http.Error(w, "rebound: "+f.text, f.code)
}

type waitError interface {
	error
	RetryAfter() time.Duration
}

func waitOf(err error) time.Duration {
	if asks, ok := errors.AsType[waitError](err); ok {
		return asks.RetryAfter()
	}
	return 0
}
