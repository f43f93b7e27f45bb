package reboundhttp_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

func TestAFaultAnswersInTheServersPlace(t *testing.T) {
	server := scripted(t)
	for fault, want := range map[string]struct {
		status, attempts int
		err              error
		state            breaker.State
	}{
		"FAULT(100%)":             {0, 3, rebound.ErrInjected, breaker.Open},
		"FAULT(100%, status:503)": {503, 3, nil, breaker.Open},
		"FAULT(100%, status:429)": {429, 3, nil, breaker.Closed},
		"FAULT(100%, status:404)": {404, 1, nil, breaker.Closed},
		"FAULT(100%, delay:1h)":   {0, 3, rebound.ErrTimeout, breaker.Open},
	} {
		c := newClient(t, nil, "TIMEOUT(20ms) > "+quick+" > CB(minCalls:3, wait:1h) > "+fault)
		got := c.do(request(t, "POST", server.URL, strings.NewReader("pay")))
		if got.status != want.status || !errors.Is(got.err, want.err) || reboundhttp.OutcomeUnknown(got.err) || c.attempts() != want.attempts || c.policy.BreakerState() != want.state {
			t.Errorf("%s: %v after %d attempts, and the breaker is %v", fault, got, c.attempts(), c.policy.BreakerState())
		}
		if e := c.seen(rebound.EventAttempt)[0]; !e.Injected || e.Status != want.status {
			t.Errorf("%s: %+v", fault, e)
		}
	}
	if len(server.Requests()) > 0 {
		t.Error("the server was called")
	}
}

func TestAFaultHidesNoWriteInDoubt(t *testing.T) {
	server := scripted(t, reply{Fault: reboundtest.Reset})
	c := newClient(t, nil, "RETRY(2, waitDuration:0s) > FAULT(50%, status:400)", addKeys)
	for range 30 {
		before := len(server.Requests())
		got := c.do(request(t, "POST", server.URL, strings.NewReader("pay")))
		if left := len(server.Requests()) > before; left != reboundhttp.OutcomeUnknown(got.err) {
			t.Fatalf("it left: %v; %v", left, got)
		}
	}
}

func TestAFaultAnswersInTheHandlersPlace(t *testing.T) {
	for line, want := range map[string]int{"FAULT(100%)": 503, "FAULT(100%, status:500)": 500, "FAULT(100%, delay:1ms)": 404, "TIMEOUT(1ms) > FAULT(100%, delay:1h)": 503} {
		guard, _ := reboundhttp.Middleware(rebound.MustParse(line))
		w := httptest.NewRecorder()
		if guard(http.NotFoundHandler()).ServeHTTP(w, request(t, "GET", "/", nil)); w.Code != want {
			t.Errorf("%s: %d", line, w.Code)
		}
	}
}

func TestASnapshotShowsHostsAndNoOtherKey(t *testing.T) {
	server := scripted(t)
	host := strings.TrimPrefix(server.URL, "http://")
	for want, opt := range map[string]reboundhttp.Option{
		host:        reboundhttp.WithKey(nil),
		host + host: reboundhttp.WithEndpoints(endpoint{URL: server.URL}, endpoint{URL: server.URL}),
		"":          reboundhttp.WithKey(func(*http.Request) string { return "user:1234" }),
	} {
		c, hosts := newClient(t, nil, "LIMIT(1/h, maxWait:0)", opt), ""
		c.get(server.URL)
		c.get(server.URL)
		for _, s := range c.policy.Snapshot() {
			hosts += strings.TrimSuffix(s.Host, "#2")
		}
		if hosts != want {
			t.Errorf("%q, and not %q", hosts, want)
		}
	}
}
