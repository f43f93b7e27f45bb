package reboundhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// WithEndpoints lets a request under the first endpoint's URL go to any of them. The first that is healthy is preferred. A retry
// or a hedge goes to another with no wait, and one whose breaker is open is passed over. Each has a breaker, limiter and bulkhead of its own.
//
// Only the first and its replicas get the caller's headers, and so a write with the caller's Idempotency-Key stays among them.
// Nor does any other use a base transport that could add credentials: see [Endpoint.Transport].
//
// Give the option once for each service. If an endpoint's URL is not valid, every request fails with an error that says so.
// If an endpoint lacks a Transport that it needs, every request for the service does.
func WithEndpoints(endpoints ...Endpoint) Option {
	checked, err := checkEndpoints(endpoints)
	return func(o *options) { o.services = append(o.services, &failover{endpoints: checked, err: err}) }
}

// WithSpread has [WithEndpoints] spread the load: a request goes to the healthy endpoint that has the fewest in flight.
func WithSpread() Option { return func(o *options) { o.spread = true } }

func checkEndpoints(given []Endpoint) (checked []*endpoint, _ error) {
	if len(given) == 0 {
		return nil, errors.New("reboundhttp: WithEndpoints was given no endpoint")
	}
	for i, each := range given {
		e, err := newEndpoint(each)
		if err != nil {
			return nil, fmt.Errorf("reboundhttp: the URL of endpoint %d of %d %w", i+1, len(given), err)
		}
		if !each.Replica {
			e.family = int32(i)
		}
		if slices.ContainsFunc(checked, func(other *endpoint) bool { return other.name == e.name }) {
			e.name += "#" + strconv.Itoa(i+1)
		}
		checked = append(checked, e)
	}
	pathless := !slices.ContainsFunc(checked, func(e *endpoint) bool { return e.path != "" })
	for _, e := range checked {
		e.pathless = pathless
	}
	return checked, nil
}

// A service takes the requests that may go to several places. It is a *failover, linked on demand.
type service interface {
	start(s *sender)
	closeIdle()
	owns(redirected *http.Request) bool
	covers(req *http.Request) bool
	call(ctx context.Context, engine driver.Engine, request any) (answer any, interrupted bool, err error)
}

// A failover is the sender for one service's endpoints.
type failover struct {
	*sender
	endpoints []*endpoint
	carriers  []*carrier // for each endpoint, or nil where the base serves
	group     driver.Group
	err       error // why the endpoints are not valid
}

func (f *failover) start(s *sender) {
	f.sender, f.group = s, s.engine.Group(len(f.endpoints), s.spread)
	f.carriers = make([]*carrier, len(f.endpoints))
	for i, e := range f.endpoints {
		if e.transport != nil {
			f.carriers[i] = new(carrier)
			f.carriers[i].use(e.transport)
			continue
		}
		if e.family == 0 || f.err != nil {
			continue
		}
		if risk := mayAddCredentials(s.base); risk != "" {
			// Going round the base would also go round its proxy and its roots, and that would show only during an outage.
			f.err = fmt.Errorf("reboundhttp: endpoint %d of %d is no replica of the first, and the base transport %s: "+
				"give the endpoint a Transport of its own, or the base itself if the endpoint may see all that the base adds", i+1, len(f.endpoints), risk)
		}
	}
}

func (f *failover) closeIdle() {
	for _, own := range f.carriers {
		if own != nil {
			own.closeIdleConnections()
		}
	}
}

func (f *failover) owns(redirected *http.Request) bool { return f.foreignSource(redirected) != nil }

func (f *failover) covers(req *http.Request) bool {
	return f.endpoints == nil || f.endpoints[0].covers(req.URL)
}

func (f *failover) call(ctx context.Context, engine driver.Engine, request any) (any, bool, error) {
	if f.err != nil {
		return nil, false, f.err
	}
	group := f.group
	if engine != f.engine {
		group = group.Under(engine)
	}
	if req, _ := unpack(request); f.namedBy(req) != nil {
		request = &placed{source: request, routed: request, tried: new(atomic.Bool)}
	}
	return group.Call(ctx, f, request, f.mode())
}

// foreignSource returns the endpoint whose redirect led to a request, if that is neither the first nor a replica.
// http.Client has put the caller's headers on such a request, since it takes the redirect for the first endpoint's.
func (f *failover) foreignSource(req *http.Request) *endpoint {
	if s := stopOf(req.Response); s != nil && s.at.family != 0 && slices.Contains(f.endpoints, s.at) {
		return s.at
	}
	return nil
}

// A placed request is one of the sender's, with its form for one endpoint.
type placed struct {
	source     any
	overlapped bool         // a HEDGE may have it at two endpoints at once
	tried      *atomic.Bool // it has been routed; nil unless it belongs to one endpoint

	routed any // what is to be sent
	to     *endpoint
}

// placementOf reads any request of a failover's.
func placementOf(request any) placed {
	if p, ok := request.(*placed); ok {
		return *p
	}
	return placed{source: request, routed: request}
}

func (f *failover) Reaches(request any, at int, rules *driver.Rules) bool {
	p, to := placementOf(request), f.endpoints[at]
	req, e := unpack(p.source)
	if p.tried != nil { // its own endpoint comes first, and only that one's replicas after it
		named := f.namedBy(req)
		return to == named || p.tried.Load() && to.family == named.family
	}
	listed := listedEverywhere(rules, methodOf(req))
	switch {
	case to.wouldSeeSecret(req.URL, f.endpoints[0]): // the parameter cannot just be dropped, since it may be part of the question
		return false
	case e.keyed && (p.overlapped || !listed && e.write.addedKey == ""): // its caller may have sent it before, or may again
		return to.family == 0
	case e.write.mayHaveActed() && (e.keyed || !listed):
		return to.family == e.write.family.Load()
	}
	return true
}

// namedBy returns the endpoint that a redirect or the rest of a download belongs to, or nil for any other request.
func (f *failover) namedBy(req *http.Request) *endpoint {
	rest, resumes := req.Context().Value(remainderKey{f.sender}).(remainder)
	s := stopOf(req.Response)
	var named *endpoint
	switch {
	case resumes && rest.from != nil:
		named = rest.from.at
	case resumes:
	case req.Response == nil:
		return nil
	case s != nil && s.at.family != 0:
		named = s.at
	case s != nil:
		named = s.named
	}
	if !slices.Contains(f.endpoints, named) {
		return f.endpoints[0]
	}
	return named
}

func (f *failover) Key(request any) string { return f.sender.Key(placementOf(request).source) }

func (f *failover) KeyAt(request any, at int) string {
	if !f.ownKeys {
		req, _ := unpack(placementOf(request).source)
		return f.apartIfRefreshing(req, f.endpoints[at].name)
	}
	return f.Key(request) + "@" + f.endpoints[at].name
}

func (f *failover) Route(request any, at int) any {
	p := placementOf(request)
	p.routed, p.to = p.source, f.endpoints[at]
	if p.tried != nil {
		p.tried.Store(true)
	}
	if at == 0 && len(p.to.header) == 0 && p.to.url.RawQuery == "" && p.to.transport == nil {
		return &p
	}
	req, e := unpack(p.source)
	own := p.to.header
	routed := &exchange{spool: e.spool, write: e.write, keyed: e.keyed && p.to.family == 0, via: f.carriers[at]}
	routed.bodyTaken.Store(true) // it gets its own from GetBody
	if f.foreignSource(req) == nil {
		routed.move = func(req *http.Request) *http.Request { return p.to.move(req, f.endpoints[0]) }
	} else if !p.to.hasOrigin(req.URL) {
		own = nil
	}
	routed.original, p.routed = p.to.dress(req, own), routed
	return &p
}

func (f *failover) Attempt(ctx context.Context, request any, rules *driver.Rules) (answer any, failure *driver.Outcome) {
	p := placementOf(request)
	req, e := unpack(p.routed)
	if e.write != nil {
		e.write.family.Store(p.to.family)
	}
	var at *stop
	if p.to != f.endpoints[0] {
		at = &stop{at: p.to, first: f.endpoints[0]}
		ctx = context.WithValue(ctx, stopKey{}, at)
	}
	var connected *atomic.Bool // nil for a write, which has a trace of its own, and where no endpoint can be left untried
	if e.write == nil && len(f.endpoints) > 2 && rebound.Attempt(ctx) > 1 {
		ctx, connected = noteConnection(ctx)
	}
	if p.to.family == 0 {
		answer, failure = f.sender.Attempt(ctx, p.routed, rules)
	} else { // with no refresh, whose credentials are the caller's
		answer, failure = f.attempt(ctx, req, e, rules)
	}
	resp, _ := answer.(*http.Response)
	if resp != nil && at != nil {
		at.restate(resp)
	}
	if failure != nil && f.isLocal(failure, resp, p.to) {
		failure.Local = true
	}
	if failure != nil && connected != nil && !connected.Load() && isDialError(failure.Err) {
		failure.Effect = driver.NoEffect
	}
	return answer, failure
}

// noteConnection tells whether a request was ever on a connection. net/http dials again by itself if
// a server drops a read, so a failure to dial does not show that no server saw it.
func noteConnection(ctx context.Context) (context.Context, *atomic.Bool) {
	connected := new(atomic.Bool)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}), connected
}

// isLocal reports whether another endpoint might mend a failure that no retry at this one would, such as
// a name that is not found, a quota that is spent, or a spare's credentials that have expired.
func (f *failover) isLocal(failure *driver.Outcome, resp *http.Response, at *endpoint) bool {
	if resp == nil {
		return failure.Trouble == driver.Failing
	}
	return f.classify == nil && (failure.Trouble == driver.Throttling || at.family != 0 && denies(resp))
}

// restate mends what http.Client would misread in a response, which it takes to be from the first endpoint.
func (s *stop) restate(resp *http.Response) {
	if s.at.family != 0 {
		resp.Header.Del("Set-Cookie")
	}
	target, err := resp.Location()
	switch {
	case err != nil:
	case s.at.family == 0 && s.at.covers(target):
		s.named = s.at
		given, _ := url.Parse(resp.Header.Get("Location")) // as Location has just done
		if given.Host != "" || !s.at.differsOnlyInOrigin(s.first) {
			resp.Header.Set("Location", s.first.translate(target, s.at).String())
		}
	case resp.StatusCode/100 == 3:
		resp.Header.Set("Location", target.String())
	}
}

func (f *failover) Describe(request, answer any) driver.Target {
	if resp, ok := answer.(*http.Response); ok { // it may be a hedge's
		return f.sender.Describe(resp.Request, answer)
	}
	req, e := unpack(placementOf(request).routed)
	return f.sender.Describe(e.addressed(req), nil)
}

func (f *failover) Overlap(request any, methods []string) (any, bool) {
	p := placementOf(request)
	shared, ok := f.sender.Overlap(p.source, methods)
	return &placed{source: shared, routed: shared, overlapped: true, tried: p.tried}, ok
}

func (f *failover) Discard(request, answer any) {
	f.sender.Discard(placementOf(request).source, answer)
}

func (f *failover) Fake(request any, code int, rules *driver.Rules) (any, *driver.Outcome) {
	answer, failure := f.sender.Fake(placementOf(request).routed, code, rules)
	failure.Local = failure.Trouble == driver.Throttling
	return answer, failure
}
