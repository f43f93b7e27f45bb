package reboundhttp_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

var addKeys = reboundhttp.WithIdempotencyKeys("127.0.0.1")

func TestAnAddedKeyLastsAcrossRedirects(t *testing.T) {
	moved := reply{Status: 307, Header: header("Location", "/moved")}
	server := scripted(t, reply{Fault: reboundtest.Reset}, moved, moved, reply{Status: 409}, reply{Status: 201})
	got := newClient(t, nil, quick, addKeys).do(request(t, "POST", server.URL, strings.NewReader("pay")))
	keys := map[string]int{}
	for _, r := range server.Requests() {
		keys[r.Header.Get("Idempotency-Key")]++
	}
	if got.status != 201 || len(keys) != 1 || keys[""] != 0 {
		t.Errorf("%v under the keys %v", got, keys)
	}
}

func TestAWriteInDoubtDoesNotFollowARedirectWithoutItsKey(t *testing.T) {
	for first, want := range map[int]int{503: 0, 429: 1} {
		other := scripted(t, reply{})
		server := scripted(t, reply{Status: first}, reply{Status: 307, Header: header("Location", other.URL)})
		c := newClient(t, nil, quick, reboundhttp.WithIdempotencyKeys(strings.TrimPrefix(server.URL, "http://")))
		got := c.do(request(t, "POST", server.URL, nil))
		if len(other.Requests()) != want || errors.Is(got.err, rebound.ErrOutcomeUnknown) != (want == 0) {
			t.Errorf("after %d, the other host got %d: %v", first, len(other.Requests()), got)
		}
	}
}

func TestAKeyedWriteThatOutlastsItsTimeoutGetsItsAnswer(t *testing.T) {
	var arrivals atomic.Int32
	url, base := start(t, true, func(w http.ResponseWriter, r *http.Request) {
		switch arrivals.Add(1) {
		case 1:
			<-r.Context().Done()
		case 2, 3:
			w.WriteHeader(http.StatusConflict)
		default:
			w.WriteHeader(http.StatusCreated)
		}
	})
	c := newClient(t, base, "TIMEOUT(500ms) > RETRY(6, waitDuration:1ms)", addKeys)
	if got := c.do(request(t, "POST", url, strings.NewReader("pay"))); got.status != 201 {
		t.Error(got)
	}
}

func TestHowAKeyedWriteEnds(t *testing.T) {
	lost := reply{Fault: reboundtest.Reset}
	for name, c := range map[string]struct {
		script       []reply
		sent, status int // a status of 0 is an unknown outcome
	}{
		"a conflict of its own":       {[]reply{{Status: 409}}, 1, 409},
		"a conflict after a throttle": {[]reply{{Status: 429}, {Status: 409}}, 2, 409},
		"a conflict that is final":    {[]reply{lost, {Status: 409, Header: header("Stripe-Should-Retry", "false")}}, 2, 409},
		"still running":               {[]reply{lost, {Status: 409}}, 3, 0},
		"never answered":              {[]reply{lost}, 3, 0},
		"lost, then throttled":        {[]reply{lost, {Status: 429}}, 3, 0},
		"lost, then unavailable":      {[]reply{lost, {Status: 503}}, 3, 0},
		"failed, then unauthorised":   {[]reply{{Status: 503}, {Status: 401}}, 2, 0},
		"lost, then unauthorised":     {[]reply{lost, {Status: 401}}, 2, 0},
		"lost, then declined":         {[]reply{lost, {Status: 402}}, 2, 402},
		"always unavailable":          {[]reply{{Status: 503}}, 3, 503},
	} {
		for _, own := range []bool{true, false} {
			server := scripted(t, c.script...)
			req := request(t, "POST", server.URL, strings.NewReader("pay"))
			if own {
				req.Header.Set("Idempotency-Key", "mine")
			}
			got := newClient(t, &http.Transport{DisableKeepAlives: true}, quick, addKeys).do(req)
			if len(server.Requests()) != c.sent || got.status != c.status || errors.Is(got.err, rebound.ErrOutcomeUnknown) != (c.status == 0) {
				t.Errorf("%s, own key %v: sent %d times: %v", name, own, len(server.Requests()), got)
			}
		}
	}
}

func TestAResendByNetHTTPLeavesAKeyedWriteInDoubt(t *testing.T) {
	server, c := scripted(t, reply{}, reply{Fault: reboundtest.Reset}, reply{Status: 409}), newClient(t, nil, "CB", addKeys)
	c.get(server.URL) // net/http resends only on a connection that it has used
	if got := c.do(request(t, "POST", server.URL, strings.NewReader("pay"))); len(server.Requests()) != 3 || !errors.Is(got.err, rebound.ErrOutcomeUnknown) {
		t.Errorf("%d requests: %v", len(server.Requests()), got)
	}
}
