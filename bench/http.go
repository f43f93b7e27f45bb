package bench

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

// headline is the line that the README opens with.
const headline = "TIMEOUT(3s) > RETRY(3) > CB(50%)"

// stub answers every request with one response, and no network. As net/http does, it
// asks for the context's Done and reads the request's body.
type stub struct {
	resp   http.Response
	answer []byte
	body   rewound
	calls  int
	read   int // bytes, of all the requests
}

func (s *stub) RoundTrip(req *http.Request) (*http.Response, error) {
	s.calls++
	_ = req.Context().Done()
	if req.Body != nil {
		s.read += drain(req.Body)
	}
	s.resp.StatusCode, s.resp.Body, s.resp.ContentLength, s.resp.Request = http.StatusOK, http.NoBody, int64(len(s.answer)), req
	if len(s.answer) > 0 {
		s.body.Reset(s.answer)
		s.resp.Body = &s.body
	}
	return &s.resp, nil
}

// A rewound is a body that can be used again.
type rewound struct{ bytes.Reader }

func (*rewound) Close() error { return nil }

var scratch = make([]byte, 32<<10)

// drain reads a body in the pieces that io.Copy takes, and closes it.
func drain(body io.ReadCloser) (total int) {
	defer func() { _ = body.Close() }()
	for {
		n, err := body.Read(scratch)
		total += n
		if err != nil {
			return total
		}
	}
}

// payload is what every body is cut from. Memory that was never written would be quicker to copy.
var payload = bytes.Repeat([]byte("x"), 1<<20)

// An exchange is a request, and the size of its answer.
type exchange struct {
	method       string
	sent, answer int
	cancellable  bool // its context can end, as a handler's can
}

// A wrapper is a contender's http.RoundTripper over the stub.
type wrapper struct {
	name string
	wrap func(base http.RoundTripper) http.RoundTripper
}

func httpRows() []Row {
	get, post := exchange{method: http.MethodGet}, exchange{method: http.MethodPost, sent: 200}
	retrying := []wrapper{reboundTransport("RETRY(3)"), retryableTransport(0), failsafeTransport(failsafeHTTPRetry)}
	guarded := []wrapper{reboundTransport(headline), failsafeTransport(failsafeHTTPRetry, failsafeHTTPBreaker, failsafeHTTPTimeout), retryableTransport(3 * time.Second)}
	hedged := []wrapper{reboundTransport("HEDGE(1s)"), failsafeTransport(failsafeHTTPHedge)}
	anyPeer := Target{Fastest, 1}
	return []Row{
		get.row("HTTP GET under RETRY(3)", retrying, Target{"retryablehttp", 3}),
		get.timedRow("HTTP GET under TIMEOUT > RETRY > CB", guarded, Target{"failsafe", 3}),
		post.timedRow("HTTP POST under TIMEOUT > RETRY > CB", guarded, Target{"failsafe", 2}),
		exchange{method: http.MethodGet, answer: 2 << 10, cancellable: true}.row("HTTP GET of 2 KiB, from a handler", guarded, anyPeer),
		exchange{method: http.MethodGet, answer: 1 << 20}.wholeRow("HTTP GET of 1 MiB", guarded, anyPeer),
		exchange{method: http.MethodPost, sent: 1 << 20}.wholeRow("HTTP POST of 1 MiB", guarded, anyPeer),
		get.row("HTTP GET under HEDGE, none needed", hedged, anyPeer),
		// No peer has endpoints, so this is beside what one adds for a single host.
		get.row("HTTP GET to one of three endpoints", []wrapper{{"rebound", threeReplicas}, failsafeTransport(failsafeHTTPRetry, failsafeHTTPBreaker)}, anyPeer),
	}
}

func threeReplicas(base http.RoundTripper) http.RoundTripper {
	return reboundhttp.NewTransport(base, rebound.MustParse("RETRY(3) > CB(50%)"), reboundhttp.WithEndpoints(reboundhttp.Endpoint{URL: "http://127.0.0.1:1"},
		reboundhttp.Endpoint{URL: "http://127.0.0.1:2", Replica: true}, reboundhttp.Endpoint{URL: "http://127.0.0.1:3", Replica: true}))
}

func reboundTransport(line string) wrapper {
	return wrapper{"rebound", func(base http.RoundTripper) http.RoundTripper {
		return reboundhttp.NewTransport(base, rebound.MustParse(line))
	}}
}

// retryableTransport has an http.Client inside it, which is part of what it adds. It has no breaker.
func retryableTransport(limit time.Duration) wrapper {
	return wrapper{"retryablehttp", func(base http.RoundTripper) http.RoundTripper {
		client := retryablehttp.NewClient()
		client.HTTPClient, client.Logger, client.RetryMax = &http.Client{Transport: base, Timeout: limit}, nil, 2
		return &retryablehttp.RoundTripper{Client: client}
	}}
}

type httpPolicy = failsafe.Policy[*http.Response]

var (
	failsafeHTTPRetry   = func() httpPolicy { return failsafehttp.NewRetryPolicyBuilder().Build() }
	failsafeHTTPTimeout = func() httpPolicy { return timeout.New[*http.Response](3 * time.Second) }
	failsafeHTTPHedge   = func() httpPolicy { return hedgepolicy.NewWithDelay[*http.Response](time.Second) }
	failsafeHTTPBreaker = func() httpPolicy {
		return circuitbreaker.NewBuilder[*http.Response]().WithFailureThresholdRatio(50, 100).Build()
	}
)

func failsafeTransport(builders ...func() httpPolicy) wrapper {
	return wrapper{"failsafe", func(base http.RoundTripper) http.RoundTripper {
		var policies []httpPolicy
		for _, build := range builders {
			policies = append(policies, build())
		}
		return failsafehttp.NewRoundTripper(base, policies...)
	}}
}

func (e exchange) row(name string, wrappers []wrapper, targets ...Target) Row {
	row := Row{Name: name + ", added", Targets: targets, Floor: e.through(func(base http.RoundTripper) http.RoundTripper { return base })}
	for _, w := range wrappers {
		row.Contenders = append(row.Contenders, Contender{w.name, e.through(w.wrap)})
	}
	return row
}

// wholeRow subtracts nothing, since copying a large body varies by more than a wrapper adds.
func (e exchange) wholeRow(name string, wrappers []wrapper, target Target) Row {
	row := e.row(name, wrappers, target)
	row.Name, row.Bare, row.Floor = name, []Contender{{"the stub alone", row.Floor}}, nil
	return row
}

func (e exchange) timedRow(name string, wrappers []wrapper, target Target) Row {
	row := e.row(name, wrappers, target)
	row.Bare = []Contender{{"a request that can be cancelled", e.through(func(base http.RoundTripper) http.RoundTripper { return cancelling{base} })}}
	return row
}

// cancelling is the least that a transport with a time limit does. It has no timer.
type cancelling struct{ base http.RoundTripper }

func (c cancelling) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	return c.base.RoundTrip(req.WithContext(ctx))
}

func (e exchange) through(wrap func(http.RoundTripper) http.RoundTripper) func(*testing.B) {
	return func(b *testing.B) {
		base := &stub{answer: payload[:e.answer]}
		transport, ctx := wrap(base), context.Background()
		if e.cancellable {
			ctx = b.Context()
		}
		req := (&http.Request{Method: e.method, URL: &url.URL{Scheme: "http", Host: "127.0.0.1:1"}, Header: http.Header{}}).WithContext(ctx)
		sent, body := payload[:e.sent], &bytes.Reader{}
		var upload io.ReadCloser
		if e.sent > 0 { // as http.NewRequest has it
			upload = io.NopCloser(body)
			req.Header.Set("Content-Type", "application/json")
			req.ContentLength = int64(e.sent)
			req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(sent)), nil }
		}
		received := 0
		b.ResetTimer()
		for range b.N {
			body.Reset(sent)
			req.Body = upload                     // retryablehttp replaces it
			resp, err := transport.RoundTrip(req) //nolint:bodyclose // drain does
			if err != nil {
				b.Fatal(err)
			}
			received += drain(resp.Body)
		}
		expect(b, base.calls, 1)
		if base.read != e.sent*b.N || received != e.answer*b.N {
			b.Fatalf("sent %d bytes and received %d in %d operations, want %d and %d each", base.read, received, b.N, e.sent, e.answer)
		}
	}
}
