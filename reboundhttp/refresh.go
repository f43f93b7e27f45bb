package reboundhttp

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

const (
	// refreshTime bounds a RefreshFunc, which no caller's context does.
	refreshTime = 30 * time.Second
	// maxRenewals is how many callers' renewed credentials are remembered.
	maxRenewals = 1024
)

// A RefreshFunc renews credentials. It is given a copy of a 401, whose Request is the one that was rejected, and
// returns the headers to set on that request. A nil header declines, and the caller gets the 401.
//
// Its context has the values of one of the callers, outlives them all, and ends after 30 seconds.
type RefreshFunc func(ctx context.Context, rejected *http.Response) (http.Header, error)

// WithRefresh has refresh renew a request's credentials after a 401, and resends the request once, at once, whatever its
// method. That costs no attempt and no budget. A request whose body cannot be replayed is not resent.
//
// Requests for one origin that carry the same credentials share one refresh, and later ones are sent with its result. So on
// a client that serves several users, each request must carry its user's credentials, even if they have expired.
// A request that was redirected to another origin is neither refreshed nor given renewed credentials.
func WithRefresh(refresh RefreshFunc) Option {
	if refresh == nil {
		return func(*options) {}
	}
	r := &refresher{
		refresh:  refresh,
		names:    []string{"Api-Key", "Authorization", "Cookie", "X-Api-Key"},
		renewals: map[identity]*renewal{},
	}
	return func(o *options) { o.refresh = r.attempt }
}

// A refresher keeps the latest renewal of each caller's credentials.
type refresher struct {
	refresh RefreshFunc

	mu       sync.Mutex
	names    []string // of the headers that hold credentials: the usual ones, and any that refresh has set
	renewals map[identity]*renewal
}

// An identity stands for an origin and the credentials that a caller gives it.
type identity [sha256.Size]byte

// A renewal is one call of the RefreshFunc.
type renewal struct {
	asker *http.Request // a copy of the caller's request that brought it about
	done  chan struct{}

	// These are guarded by the refresher's lock, and final once it is done.
	running  bool
	header   http.Header // the latest that was granted to this identity, by this renewal or an earlier one
	declined bool
	err      error
}

// refreshingKey marks the context of a RefreshFunc, whose own requests must not wait for it.
type refreshingKey struct{}

// apartIfRefreshing gives a RefreshFunc's own request another key, since the callers that wait for it may hold every slot of theirs.
func (s *sender) apartIfRefreshing(req *http.Request, key string) string {
	if s.refresh != nil && req.Context().Value(refreshingKey{}) != nil {
		return key + "#refresh"
	}
	return key
}

func (r *refresher) attempt(ctx context.Context, s *sender, req *http.Request, e *exchange, rules *driver.Rules) (any, *driver.Outcome) {
	if leftItsOrigin(req) || ctx.Value(refreshingKey{}) == r {
		return s.attempt(ctx, req, e, rules)
	}
	known, header := r.latest(req)
	answer, failure := s.attempt(ctx, withCredentials(req, header), e, rules)
	resp, _ := answer.(*http.Response)
	if resp == nil || resp.StatusCode != http.StatusUnauthorized {
		return answer, failure
	}
	replayable := e.spool == nil || e.spool.pin()
	header, trouble := r.renew(ctx, req, resp, known, rules.Timeout)
	if trouble == nil && (header == nil || !replayable) {
		return answer, failure
	}
	if e.writes(req) && !signalOf(resp).NotActed {
		e.write.sent.Add(-1) // the server has not carried it out
	}
	s.Discard(e, resp)
	if trouble != nil {
		trouble.Spent = !replayable
		return nil, trouble
	}
	return s.attempt(ctx, withCredentials(req, header), e, rules)
}

// latest returns the credentials to send, and the renewal that they come from unless that is still running.
func (r *refresher) latest(req *http.Request) (*renewal, http.Header) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch latest := r.renewals[r.identify(req)]; {
	case latest == nil:
		return nil, nil
	case latest.running:
		return nil, latest.header
	default:
		return latest, latest.header
	}
}

// renew waits for a renewal that is later than the one known. It returns no header if that is declined.
func (r *refresher) renew(ctx context.Context, req *http.Request, resp *http.Response, known *renewal, timeout time.Duration) (http.Header, *driver.Outcome) {
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	rejected := copyOf(resp)             //nolint:bodyclose // it is in memory
	rejected.Request.URL = new(*req.URL) // a replica is the same origin as the first endpoint
	for {
		current, own := r.join(req, known)
		if own {
			go r.run(ctx, current, rejected)
		}
		select {
		case <-current.done:
		case <-ctx.Done():
			return nil, unrenewed(ctx.Err(), driver.Always)
		case <-expired:
			failure := unrenewed(rebound.ErrTimeout, driver.Always)
			failure.TimedOut = true
			return nil, failure
		}
		switch {
		case !own && (current.declined || !r.alike(req, current.asker)):
			known = current // it says nothing of this request
		case current.err != nil:
			return nil, unrenewed(current.err, nil)
		case current.declined:
			return nil, nil
		default:
			return current.header, nil
		}
	}
}

// join returns the renewal for a request that was rejected. If it is the request's own, it has yet to be run.
func (r *refresher) join(req *http.Request, known *renewal) (_ *renewal, own bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	latest := r.renewals[r.identify(req)]
	if latest != nil && latest != known {
		return latest, false
	}
	next := &renewal{asker: addressOf(req), done: make(chan struct{}), running: true}
	if latest != nil {
		next.header = latest.header
	}
	r.keep(next)
	return next, true
}

func (r *refresher) run(ctx context.Context, current *renewal, rejected *http.Response) {
	ctx, cancel := context.WithTimeout(context.WithValue(context.WithoutCancel(ctx), refreshingKey{}, r), refreshTime)
	defer cancel()
	// A function that ignores its context must not hold up every later caller.
	stop := context.AfterFunc(ctx, func() { r.settle(current, nil, ctx.Err()) })
	defer func() {
		if cause := recover(); cause != nil && stop() { // on this goroutine it would end the program
			r.settle(current, nil, fmt.Errorf("the function panicked: %v", cause))
		}
	}()
	header, err := r.refresh(ctx, rejected)
	if stop() {
		r.settle(current, header, err)
	}
}

func (r *refresher) settle(current *renewal, header http.Header, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer close(current.done)
	current.running, current.err, current.declined = false, err, err == nil && header == nil
	if err != nil || current.declined {
		return
	}
	current.header = http.Header{}
	for name, values := range header {
		name = http.CanonicalHeaderKey(name)
		current.header[name] = slices.Clone(values)
		if !slices.Contains(r.names, name) {
			r.names = append(r.names, name)
			clear(r.renewals) // every identity has changed
		}
	}
	r.keep(current)
}

// keep makes a renewal the latest for its identity. To forget another costs only one more refresh.
func (r *refresher) keep(latest *renewal) {
	r.renewals[r.identify(latest.asker)] = latest
	for id, other := range r.renewals {
		if len(r.renewals) <= maxRenewals {
			return
		}
		if other != latest && !other.running {
			delete(r.renewals, id)
		}
	}
}

func (r *refresher) alike(a, b *http.Request) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.identify(a) == r.identify(b)
}

func (r *refresher) identify(req *http.Request) identity {
	text := fmt.Appendf(nil, "%q%q", originOf(req), req.URL.User.String())
	for _, name := range r.names {
		text = append(text, name...)
		for spelling, values := range req.Header {
			if strings.EqualFold(spelling, name) {
				text = fmt.Appendf(text, "%q", values)
			}
		}
	}
	return sha256.Sum256(text)
}

func originOf(req *http.Request) [3]string {
	host := req.Host
	if host == req.URL.Host {
		host = ""
	}
	return [3]string{req.URL.Scheme, hostKey(req), host}
}

// leftItsOrigin reports whether any redirect on the way to a request led to another scheme, host or port.
func leftItsOrigin(req *http.Request) bool {
	for from := req.Response; from != nil; from = from.Request.Response {
		if from.Request == nil || askedOf(from).Scheme != req.URL.Scheme || originKey(askedOf(from)) != hostKey(req) {
			return true
		}
	}
	return false
}

// withCredentials returns a request that has the given headers in place of its own.
func withCredentials(req *http.Request, credentials http.Header) *http.Request {
	if len(credentials) == 0 {
		return req
	}
	renewed := req.WithContext(req.Context())
	renewed.Header = maps.Clone(credentials)
	for name, values := range req.Header {
		if _, replaced := credentials[http.CanonicalHeaderKey(name)]; !replaced {
			renewed.Header[name] = values
		}
	}
	return renewed
}

// addressOf copies a request without its body and context, so that it can be kept after its caller has left.
func addressOf(req *http.Request) *http.Request {
	return &http.Request{Method: methodOf(req), URL: new(*req.URL), Host: req.Host, Header: req.Header.Clone()}
}

// copyOf copies a response, with the start of its body.
func copyOf(resp *http.Response) *http.Response {
	return &http.Response{
		Status: resp.Status, StatusCode: resp.StatusCode, Header: resp.Header.Clone(),
		Body: io.NopCloser(bytes.NewReader(peek(resp))), Request: addressOf(resp.Request),
	}
}

// ErrRefresh is matched by the error of a request that met a 401, and whose credentials [WithRefresh] could not renew.
var ErrRefresh = errors.New("reboundhttp: the credentials could not be renewed")

func unrenewed(err error, helps func(*driver.Retry) bool) *driver.Outcome {
	err = fmt.Errorf("%w after %w: %w", ErrRefresh, &StatusError{http.StatusUnauthorized}, err)
	return &driver.Outcome{Err: err, Helps: helps, Effect: driver.NoEffect, Trouble: driver.Ours}
}
