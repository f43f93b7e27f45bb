package reboundhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/rebound-go/rebound/driver"
)

// WithEndpoints lets a request under the first endpoint's URL go to any of them. The first that is healthy is preferred. A retry
// or a hedge goes to another with no wait, and one whose breaker is open is passed over. Each has a breaker, limiter and bulkhead of its own.
//
// Only the first and its replicas get the caller's headers, and so only among them is a write resent under its Idempotency-Key.
// Give the option once for each service. If an endpoint's URL is not valid, every request fails with an error that says so.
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
	return checked, nil
}

// A service takes the requests that may go to several places. It is a *failover, linked on demand.
type service interface {
	start(s *sender)
	covers(req *http.Request) bool
	call(ctx context.Context, engine driver.Engine, request any) (answer any, interrupted bool, err error)
}

// A failover is the sender for one service's endpoints.
type failover struct {
	*sender
	endpoints []*endpoint
	group     driver.Group
	err       error // why the endpoints are not valid
}

func (f *failover) start(s *sender) {
	f.sender, f.group = s, s.engine.Group(len(f.endpoints), s.spread)
}

func (f *failover) covers(req *http.Request) bool {
	return f.err != nil || f.endpoints[0].covers(req.URL) || f.foreignSource(req) != nil
}

func (f *failover) call(ctx context.Context, engine driver.Engine, request any) (any, bool, error) {
	if f.err != nil {
		return nil, false, f.err
	}
	group := f.group
	if engine != f.engine {
		group = group.Under(engine)
	}
	return group.Call(ctx, f, request, driver.Mode{OwnTimeout: true})
}

// endpointKey finds, in the context of a request that was sent, the endpoint that it went to, unless that is the first or a replica.
type endpointKey struct{}

// foreignSource returns the endpoint whose redirect led to a request, if that is neither the first nor a replica.
// http.Client has put the caller's headers on such a request, since it takes the redirect for the first endpoint's.
func (f *failover) foreignSource(req *http.Request) *endpoint {
	if req.Response == nil || req.Response.Request == nil {
		return nil
	}
	source, _ := req.Response.Request.Context().Value(endpointKey{}).(*endpoint)
	if !slices.Contains(f.endpoints, source) {
		return nil
	}
	return source
}

// A placed request is one of the sender's, with its form for one endpoint.
type placed struct {
	source     any
	overlapped bool // a HEDGE may have it at two endpoints at once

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
	p, family := placementOf(request), f.endpoints[at].family
	req, e := unpack(p.source)
	if source := f.foreignSource(req); source != nil {
		return family == source.family
	}
	switch rest, resumes := req.Context().Value(remainderKey{f.sender}).(remainder); {
	case resumes: // one service's validator means nothing to another
		return family == rest.family
	case req.Response != nil, e.keyed && p.overlapped:
		return family == 0
	case e.write.mayHaveActed() && !listedEverywhere(rules, methodOf(req)):
		return family == e.write.family.Load()
	}
	return true
}

func (f *failover) Key(request any) string { return f.sender.Key(placementOf(request).source) }

func (f *failover) KeyAt(request any, at int) string {
	if !f.ownKeys {
		return f.endpoints[at].name
	}
	return f.Key(request) + "@" + f.endpoints[at].name
}

func (f *failover) Route(request any, at int) any {
	p := placementOf(request)
	p.routed, p.to = p.source, f.endpoints[at]
	if at == 0 && len(p.to.header) == 0 && p.to.url.RawQuery == "" {
		return &p
	}
	req, e := unpack(p.source)
	routed := f.address(req, p.to)
	if p.routed = routed; e != &bare {
		shared := &exchange{original: routed, spool: e.spool, write: e.write, keyed: e.keyed && p.to.family == 0}
		shared.bodyTaken.Store(true) // it gets its own from GetBody
		p.routed = shared
	}
	return &p
}

// address returns a copy of a request, as it is to go to an endpoint.
func (f *failover) address(req *http.Request, to *endpoint) *http.Request {
	routed, own := req.WithContext(req.Context()), to.header
	if f.foreignSource(req) == nil {
		routed.URL = to.translate(req.URL, f.endpoints[0])
	} else if !to.hasOrigin(req.URL) {
		own = nil
	}
	routed.Header = to.headerFor(req.Header, own)
	if to.family != 0 {
		routed.Host, routed.Trailer = "", nil
	}
	if req.Host == req.URL.Host {
		routed.Host = ""
	}
	if host := own["Host"]; len(host) > 0 { // which net/http ignores in a header
		routed.Host = host[0]
	}
	return routed
}

func (f *failover) Attempt(ctx context.Context, request any, rules *driver.Rules) (answer any, failure *driver.Outcome) {
	p := placementOf(request)
	req, e := unpack(p.routed)
	if e.write != nil {
		e.write.family.Store(p.to.family)
	}
	if p.to.family == 0 {
		answer, failure = f.sender.Attempt(ctx, p.routed, rules)
	} else { // with no refresh, whose credentials are the caller's
		answer, failure = f.attempt(context.WithValue(ctx, endpointKey{}, p.to), req, e, rules)
	}
	resp, answered := answer.(*http.Response)
	if answered && p.to != f.endpoints[0] {
		f.restate(resp, req, p.to)
	}
	if failure != nil && (!answered && failure.Trouble == driver.Failing || failure.Trouble == driver.Throttling && f.classify == nil) {
		failure.Local = true // such as a name that is not found, or a quota that is spent
	}
	return answer, failure
}

// restate mends what http.Client would misread in a response, which it takes to be from the first endpoint.
func (f *failover) restate(resp *http.Response, sent *http.Request, from *endpoint) {
	if from.family != 0 {
		resp.Header.Del("Set-Cookie")
	}
	location := resp.Header.Get("Location")
	if location == "" {
		return
	}
	target, err := sent.URL.Parse(location)
	if err != nil {
		return
	}
	if from.family == 0 && from.covers(target) {
		target = f.endpoints[0].translate(target, from)
	}
	resp.Header.Set("Location", target.String())
}

func (f *failover) Describe(request, answer any) driver.Target {
	request = placementOf(request).routed
	if resp, ok := answer.(*http.Response); ok { // it may be a hedge's
		request = resp.Request
	}
	return f.sender.Describe(request, answer)
}

func (f *failover) Overlap(request any, methods []string) (any, bool) {
	shared, ok := f.sender.Overlap(placementOf(request).source, methods)
	return &placed{source: shared, routed: shared, overlapped: true}, ok
}

func (f *failover) Discard(request, answer any) {
	f.sender.Discard(placementOf(request).source, answer)
}
