package reboundhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/status"
)

// sender is a Transport as the engine sees it.
type sender Transport

func (s *sender) Key(request any) string {
	req, _ := unpack(request)
	return s.apartIfRefreshing(req, s.key(req))
}

func (s *sender) Describe(request, answer any) driver.Target {
	req, _ := unpack(request)
	target := driver.Target{Method: methodOf(req), Host: req.URL.Host}
	if s.paths {
		target.Path = req.URL.EscapedPath()
	}
	if resp, ok := answer.(*http.Response); ok {
		target.Status = resp.StatusCode
	}
	return target
}

// Overlap allows no upgrade, and no body that only one attempt at a time can read.
func (*sender) Overlap(request any, methods []string) (any, bool) {
	req, e := unpack(request)
	if !slices.Contains(methods, methodOf(req)) || e.spool != nil || req.Header.Get("Upgrade") != "" {
		return nil, false
	}
	shared := &exchange{original: req.Clone(req.Context()), write: e.write, keyed: e.keyed}
	shared.bodyTaken.Store(true) // each attempt gets its own from GetBody
	return shared, true
}

func (*sender) Quota(answer any) (driver.Quota, bool) {
	resp := answer.(*http.Response)
	if status.Failure(resp.StatusCode) { // it says when to come back, and not what the quota is
		return driver.Quota{}, false
	}
	remaining, reset, ok := status.Quota(status.Header(resp.Header), time.Now())
	return driver.Quota{Remaining: remaining, Reset: reset}, ok
}

func (*sender) OnEnd(answer any, f func(*driver.Outcome)) bool {
	return onEnd(answer.(*http.Response), f)
}

func (*sender) Discard(request, answer any) {
	keepCopy(answer.(*http.Response))
	if _, e := unpack(request); e.spool != nil {
		e.spool.detach()
	}
}

// An attempt is one sending of a request.
type attempt struct {
	*exchange
	sender   *sender
	req      *http.Request
	rules    *driver.Rules
	isWrite  bool // its effect is followed
	guarded  bool // it is a write that must not go out twice
	watchdog *watchdog
	trace    *sendTrace // set for a write, and under a time limit
	upload   *spoolReader
	out      *http.Request // room for a copy of req, or nil
}

// resendWaits come before each resend of a request that an HTTP/2 server has not processed. They last a minute, as net/http's own do.
var resendWaits = [...]time.Duration{0, 10 * time.Millisecond, 100 * time.Millisecond, time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second, 16 * time.Second, 32 * time.Second}

var errTurnedAway = errors.New("http2: the server kept turning the request away, and did not process it")

func (s *sender) Attempt(ctx context.Context, request any, rules *driver.Rules) (any, *driver.Outcome) {
	req, e := unpack(request)
	if s.refresh != nil {
		return s.refresh(ctx, s, req, e, rules)
	}
	return s.attempt(ctx, req, e, rules)
}

// attempt resends what net/http would have, were it not kept from resending writes. That costs no attempt.
func (s *sender) attempt(ctx context.Context, req *http.Request, e *exchange, rules *driver.Rules) (any, *driver.Outcome) {
	req = e.addressed(req)
	var waited time.Duration
	for resends := 0; ; resends++ {
		var a attempt
		a.req, a.exchange = req, e
		a.sender, a.rules = s, rules
		resp, failure := a.send(ctx) //nolint:bodyclose // the engine returns or discards it
		if resp != nil {
			return resp, failure
		}
		if !a.trace.turnedAway(failure.Err) {
			return nil, failure
		}
		a.trace.excuse()
		if failure.Spent {
			return nil, failure
		}
		failure.Err = errTurnedAway
		if resends == len(resendWaits) {
			return nil, failure
		}
		waited += resendWaits[resends]
		if rules.Timeout > 0 && waited >= rules.Timeout || seam.Sleep(ctx, resendWaits[resends], nil) != nil {
			return nil, failure
		}
	}
}

func (a *attempt) send(ctx context.Context) (*http.Response, *driver.Outcome) {
	if a.write != nil || a.rules.Timeout > 0 || a.rules.Deadline > 0 {
		ctx = a.watch(ctx)
		defer a.watchdog.endUnlessKept()
	}
	out, err := a.request(ctx)
	if err != nil {
		return nil, &driver.Outcome{Err: err, Effect: driver.NoEffect, Trouble: driver.Ours}
	}
	if a.isWrite {
		a.write.sent.Add(1)
	}
	resp, err := a.carrier().base.RoundTrip(out)
	timedOut := a.watchdog.headersArrived()
	if a.isWrite {
		a.noteTrace()
	}
	if err == nil && timedOut && !a.guarded {
		// The body is lost with the context. For a write, the status is still worth having.
		closeBody(resp.Body)
		err = rebound.ErrTimeout
	}
	if err != nil {
		return nil, a.failed(ctx, err, timedOut)
	}
	if resp.Request == nil {
		resp.Request = out
	}
	dropEmptyBody(resp)
	a.watchdog.keepFor(resp, a.rules.Idle)
	if a.isWrite && forwards(resp) {
		a.write.forwarded.Add(1)
	}
	return a.examine(ctx, resp)
}

// examine judges a response, and lets the options that read the start of its body have their say.
func (a *attempt) examine(ctx context.Context, resp *http.Response) (*http.Response, *driver.Outcome) {
	decision := Undecided
	if classify := a.sender.classify; classify != nil {
		decision = classify(resp, func() []byte { return peek(resp) })
	}
	if resp.StatusCode >= 400 || decision == Retry {
		return resp, a.answered(resp, decision)
	}
	if a.sender.checkPiece != nil {
		if failure := a.sender.checkPiece(ctx, *a, resp); failure != nil {
			return nil, failure
		}
	}
	if a.sender.holdEvents != nil && decision != Stop {
		return a.sender.holdEvents(ctx, *a, resp)
	}
	return resp, nil
}

// watch gives the attempt its watchdog and its trace.
func (a *attempt) watch(ctx context.Context) context.Context {
	method := methodOf(a.req)
	a.isWrite = a.writes(a.req)
	a.guarded = a.isWrite && !a.keyed && !listedEverywhere(a.rules, method)
	parts := new(struct { // in one allocation
		watchdog watchdog
		trace    sendTrace
		out      http.Request
	})
	if a.guarded || a.rules.Timeout > 0 {
		a.watchdog = &parts.watchdog
		ctx = a.watchdog.start(ctx, a.rules.Timeout)
	}
	a.trace, a.out = &parts.trace, &parts.out
	a.trace.write, a.trace.direct = a.write, a.carrier().protocols.standard
	a.trace.start(ctx)
	if a.guarded {
		a.trace.stop = a.watchdog.cancel
	}
	if a.isWrite {
		a.trace.followWrite()
	}
	return a.trace
}

func (a *attempt) noteTrace() {
	if a.trace.resent.Load() {
		a.write.sent.Add(1)
		a.write.lost.Store(true)
	}
	if a.trace.wrote.Load() {
		a.carrier().protocols.note(a.req.URL, a.trace.overHTTP2.Load())
	}
}

// request returns what to send. The caller's own request serves when nothing
// about it needs to change.
func (a *attempt) request(ctx context.Context) (*http.Request, error) {
	req := a.req
	if ctx == req.Context() && !hasBody(req.Body) && a.sender.propagated == nil {
		return req, nil
	}
	out := a.out
	if out == nil {
		out = new(http.Request)
	}
	*out = *req.WithContext(ctx)
	if a.sender.propagated != nil {
		out.Header = propagate(ctx, req, a.sender.propagated, a.rules.Timeout)
	}
	if a.guarded {
		out.Header = withoutReplayHints(out.Header)
	}
	switch {
	case !hasBody(req.Body):
		return out, nil
	case a.spool != nil:
		out.Trailer = req.Trailer.Clone()
		a.upload = a.spool.open(ctx, out.Trailer)
		out.Body = a.upload
	case a.bodyTaken.Swap(true):
		var err error
		out.Body, err = req.GetBody()
		if err != nil {
			return nil, fmt.Errorf("reboundhttp: the request's GetBody failed: %w", err)
		}
	}
	if a.guarded {
		out.GetBody = a.carrier().protocols.getBody(req, a.trace)
	}
	a.watchdog.followUpload(out)
	return out, nil
}
