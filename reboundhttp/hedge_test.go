package reboundhttp_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

func TestTheWinnersSlowBodyReadsToItsEndAndTheLoserIsCancelled(t *testing.T) {
	t.Parallel()
	for _, http2 := range []bool{false, true} {
		var calls atomic.Int32
		left := make(chan struct{})
		url, base := start(t, http2, func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) > 1 {
				sendTrickle(w, r)
				return
			}
			<-r.Context().Done()
			close(left)
		})
		if got := newClient(t, base, "TIMEOUT(1m) > HEDGE(50ms) > BULKHEAD(2)").get(url); len(got.body) != trickleSize || got.bodyErr != nil {
			t.Errorf("%d bytes, %v, %v", len(got.body), got.err, got.bodyErr)
		}
		<-left
	}
}

func TestOnlyListedMethodsAreEverInFlightTwice(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		method, keys string
		body         io.Reader
		want         int
	}{
		{"GET", "", nil, 2},
		{"PUT", "", strings.NewReader("x"), 1},
		{"POST", "", strings.NewReader("x"), 1},
		{"GET", ", methods:none", nil, 1},
		{"PUT", ", methods:PUT", strings.NewReader("x"), 2},
		{"PUT", ", methods:PUT", stream(strings.NewReader("x")), 1},
	} {
		server := scripted(t, reply{Delay: 500 * ms})
		req := request(t, c.method, server.URL, c.body)
		req.Header.Set("Idempotency-Key", "k")
		got := newClient(t, nil, "RETRY(methods:POST) > HEDGE(10ms"+c.keys+")").do(req)
		if seen := server.Requests(); got.status != 200 || len(seen) != c.want || c.body != nil && string(seen[c.want-1].Body) != "x" {
			t.Errorf("%+v: %d requests, %v", c, len(seen), got)
		}
	}
}

func TestEveryResponseButTheWinnersIsClosed(t *testing.T) {
	closes, returned := make(chan struct{}, 9), make(chan struct{})
	base := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		n := rebound.Attempt(r.Context())
		if n == 1 {
			<-returned // deaf to its context, and reading the request after the caller has changed it
			_ = r.Header.Get("X")
		}
		return &http.Response{StatusCode: []int{200, 503, 200}[n-1], Body: &countedBody{strings.NewReader("x"), closes}}, nil
	})
	req := request(t, "GET", "http://stub.test", nil)
	got := newClient(t, base, "HEDGE(5ms, max:2)").do(req)
	close(returned)
	req.Header.Set("X", "reused")
	for range 3 {
		select {
		case <-closes:
		case <-time.After(time.Minute):
			t.Fatal("a body is still open")
		}
	}
	if got.status != 200 {
		t.Error(got)
	}
}

func TestABulkheadSlotLastsUntilTheBodyEnds(t *testing.T) {
	server := scripted(t, reply{Status: 503}, reply{Fault: reboundtest.Reset}, reply{})
	c := newClient(t, &http.Transport{DisableKeepAlives: true}, quick+" > BULKHEAD(1)")
	resp, err := c.Do(request(t, "GET", server.URL, nil))
	if err != nil {
		t.Fatal(err)
	}
	if got := c.get(server.URL); !errors.Is(got.err, rebound.ErrBulkheadFull) {
		t.Error(got)
	}
	_ = resp.Body.Close()
	if got := c.get(server.URL); got.status != 200 {
		t.Error(got)
	}
}

func TestAResponseThatWaitsForOtherAttemptsHoldsNoSlotAndStaysReadable(t *testing.T) {
	t.Parallel()
	body := strings.Repeat("x", 20_000)
	for line, script := range map[string][]reply{
		"HEDGE(20ms) > BULKHEAD(1, queue:1, maxWait:24h)": {{Status: 404, Body: body, Delay: 200 * ms}},
		"DEADLINE(1s) > HEDGE(20ms)":                      {{Fault: reboundtest.Stall}, {Status: 404, Body: body}},
	} {
		if got := newClient(t, nil, line).get(scripted(t, script...).URL); got != (answer{status: 404, body: body}) {
			t.Errorf("%s: %.50v", line, got)
		}
	}
}

func TestAnAddedKeyIsAsSafeUnderHedge(t *testing.T) {
	server := scripted(t, reply{Fault: reboundtest.Reset}, reply{Status: 429})
	c := newClient(t, nil, "RETRY(2, waitDuration:0) > HEDGE(1m, methods:POST) > LIMIT(2/h)", reboundhttp.WithIdempotencyKeys("127.0.0.1"))
	sent, refused := c.do(request(t, "POST", server.URL, nil)), c.do(request(t, "POST", server.URL, nil))
	if !reboundhttp.OutcomeUnknown(sent.err) || !errors.Is(refused.err, rebound.ErrRejected) {
		t.Error(sent, refused)
	}
}
