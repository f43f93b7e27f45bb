package reboundhttp

import (
	"context"
	"io"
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
	patienceHeader = "Rebound-Patience"
	priorityHeader = "Rebound-Priority"
	envoyTimeout   = "X-Envoy-Expected-Rq-Timeout-Ms"
	shouldRetry    = "X-Should-Retry"
)

// WithPropagation tells the given hosts how much time a request has left, in the header Rebound-Timeout, and its
// priority, in Rebound-Priority. That time is the context's and DEADLINE's. TIMEOUT limits only silence, so it goes in
// Rebound-Patience, as the wait for the response to begin. A host without a port matches every port, and other hosts are sent none of these.
func WithPropagation(hosts ...string) Option {
	return func(o *options) {
		for _, host := range hosts {
			o.propagated = append(o.propagated, strings.ToLower(host))
		}
	}
}

// propagate returns a copy of a request's header, with this attempt's own values in place of any that a proxy has copied.
func propagate(ctx context.Context, req *http.Request, hosts []string, timeout time.Duration) http.Header {
	header := make(http.Header, len(req.Header)+3)
	maps.Copy(header, req.Header)
	delete(header, timeoutHeader)
	delete(header, patienceHeader)
	delete(header, priorityHeader)
	if !isListed(req, hosts) {
		return header
	}
	if deadline, ok := ctx.Deadline(); ok { // rounded up, so that the caller's own deadline strikes first
		header.Set(timeoutHeader, strconv.FormatInt(max(time.Until(deadline).Milliseconds(), 0)+1, 10))
	}
	if wait := driver.WillWait(req.Context(), timeout); wait > 0 {
		header.Set(patienceHeader, strconv.FormatInt(max(wait.Milliseconds(), 1), 10))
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

// await returns the context of a request whose caller has said how long it will wait for the response to begin, or nil.
// Envoy's time is such a wait too, since its limit on each try ends there.
func await(ctx context.Context, req *http.Request, hasDeadline bool) *driver.Patience {
	wait, _ := millis(req.Header[patienceHeader])
	if envoy, _ := millis(req.Header[envoyTimeout]); envoy > 0 && (wait == 0 || envoy < wait) {
		return driver.Await(ctx, envoy, true)
	}
	if wait == 0 && !hasDeadline {
		return nil
	}
	return driver.Await(ctx, wait, false)
}

// An awaitedBody is a request's body. The caller's clock stands still from its first read to its end.
type awaitedBody struct {
	io.ReadCloser
	patience *driver.Patience
	left     int64 // negative if the length is unknown
	began    bool
}

func (b *awaitedBody) Read(p []byte) (int, error) {
	if !b.began {
		b.began = true
		b.patience.Pause()
	}
	n, err := b.ReadCloser.Read(p)
	b.left -= int64(n)
	if err != nil || b.left == 0 { // a decoder does not read on to the EOF
		b.patience.Resume()
	}
	return n, err
}

func millis(values []string) (time.Duration, bool) {
	if len(values) == 0 {
		return 0, false
	}
	n, err := strconv.ParseUint(values[0], 10, 32)
	if err != nil {
		return 0, false
	}
	return time.Duration(n) * time.Millisecond, true
}

// forbidRetry tells the caller of a handler that has failed not to retry, if a call that the handler made already has.
func (r *recorder) forbidRetry(code int) {
	if status.Failure(code) && r.hop.Spent() && r.Header()[shouldRetry] == nil {
		r.Header().Set(shouldRetry, "false")
	}
}
