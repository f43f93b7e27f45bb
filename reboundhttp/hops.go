package reboundhttp

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/status"
)

// The headers that pass between the hops of a chain of services.
const (
	timeoutHeader  = "Rebound-Timeout"
	priorityHeader = "Rebound-Priority"
	envoyTimeout   = "X-Envoy-Expected-Rq-Timeout-Ms"
	shouldRetry    = "X-Should-Retry"
)

// WithPropagation tells the given hosts how much time a request has left, in the header Rebound-Timeout, and its
// priority, in Rebound-Priority. That time is the context's and DEADLINE's. TIMEOUT is no part of it, since it
// limits only silence. A host without a port matches every port, and other hosts are sent neither header.
func WithPropagation(hosts ...string) Option {
	return func(o *options) {
		for _, host := range hosts {
			o.propagated = append(o.propagated, strings.ToLower(host))
		}
	}
}

// propagate returns a copy of a request's header, with this attempt's own values in place of any that a proxy has copied.
func propagate(ctx context.Context, req *http.Request, hosts []string) http.Header {
	header := make(http.Header, len(req.Header)+2)
	maps.Copy(header, req.Header)
	delete(header, timeoutHeader)
	delete(header, priorityHeader)
	if !isListed(req, hosts) {
		return header
	}
	if deadline, ok := ctx.Deadline(); ok { // rounded up, so that the caller's own deadline strikes first
		header.Set(timeoutHeader, strconv.FormatInt(max(time.Until(deadline).Milliseconds(), 0)+1, 10))
	}
	if priority := rebound.PriorityOf(ctx); priority != rebound.Normal {
		header.Set(priorityHeader, priority.String())
	}
	return header
}

// PriorityBy gives each request the priority that f returns, in the guard's queues and for the calls that its handler makes.
func PriorityBy(f func(*http.Request) rebound.Priority) MiddlewareOption {
	return func(g *guard) { g.priority = f }
}

// PriorityHeader is for [PriorityBy]. It believes the header that [WithPropagation] sends. Any client can send it, so
// use it only where callers are your own services.
func PriorityHeader(req *http.Request) rebound.Priority {
	priority, _ := driver.ParsePriority(strings.ToLower(req.Header.Get(priorityHeader)))
	return priority
}

// errCallersTime is the cause of a context that has used the time which its caller said that it had.
var errCallersTime = fmt.Errorf("the caller's time is up: %w", context.DeadlineExceeded)

// callersTime returns how long a request's caller says that it will wait.
func callersTime(req *http.Request) (limit time.Duration, ok bool) {
	limit, ok = millis(req.Header[timeoutHeader])
	if envoy, told := millis(req.Header[envoyTimeout]); told && envoy > 0 && (!ok || envoy < limit) && !mayOutlastEnvoy(req) {
		return envoy, true
	}
	return limit, ok
}

// mayOutlastEnvoy reports whether a request can rightly take longer than Envoy's header says. Its clock starts
// when the whole request has arrived, and a limit on each try ends when the response begins.
func mayOutlastEnvoy(req *http.Request) bool {
	return req.ContentLength < 0 || req.ContentLength > 1<<20 || req.Header.Get("Upgrade") != "" ||
		strings.Contains(req.Header.Get("Accept"), "text/event-stream")
}

func millis(values []string) (time.Duration, bool) {
	if len(values) == 0 {
		return 0, false
	}
	n, err := strconv.ParseUint(values[0], 10, 32)
	return time.Duration(n) * time.Millisecond, err == nil
}

// forbidRetry tells the caller of a handler that has failed not to retry, if a call that the handler made already has.
func (r *recorder) forbidRetry(code int) {
	if status.Failure(code) && r.hop.Spent() && r.Header()[shouldRetry] == nil {
		r.Header().Set(shouldRetry, "false")
	}
}
