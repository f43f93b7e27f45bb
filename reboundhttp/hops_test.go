package reboundhttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

func guardedServer(t *testing.T, line string, handler http.HandlerFunc, opts ...reboundhttp.MiddlewareOption) string {
	guard, err := reboundhttp.Middleware(rebound.MustParse(line), opts...)
	if err != nil {
		t.Fatal(err)
	}
	s := httptest.NewServer(guard(handler))
	t.Cleanup(s.Close)
	return s.URL
}

// chain starts three services in front of the last, and returns the first's URL. Each calls the next under the line that it is
// given, and answers 503 if that fails, or if it has a blip.
func chain(t *testing.T, line func(hop int) string, blips *[3]atomic.Int32, last http.HandlerFunc) string {
	trust := reboundhttp.PriorityBy(reboundhttp.PriorityHeader)
	url := guardedServer(t, "BULKHEAD(auto)", last, trust)
	for hop := 2; hop >= 0; hop-- {
		next, c := url, newClient(t, nil, line(hop), reboundhttp.WithPropagation("127.0.0.1"))
		url = guardedServer(t, "BULKHEAD(auto)", func(w http.ResponseWriter, req *http.Request) {
			if blips[hop].Add(-1) >= 0 || c.do(request(t, http.MethodGet, next, nil).WithContext(req.Context())).status != http.StatusOK {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}, trust)
	}
	return url
}

func alwaysQuick(int) string { return quick }

func TestOnlyOneHopOfAChainRetries(t *testing.T) {
	t.Parallel()
	for _, slow := range []bool{false, true} {
		var reached atomic.Int32
		line := func(hop int) string {
			if hop == 2 && slow {
				return "TIMEOUT(300ms) > " + quick
			}
			return quick
		}
		url := chain(t, line, new([3]atomic.Int32), func(w http.ResponseWriter, req *http.Request) {
			if reached.Add(1); slow {
				<-req.Context().Done()
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		if a := newClient(t, nil, quick).get(url); a.status != http.StatusServiceUnavailable || reached.Load() > 3 || !slow && reached.Load() < 3 {
			t.Errorf("slow %v: %+v, and %d requests reached the last", slow, a, reached.Load())
		}
	}
}

func TestABlipAtAnyHopIsStillRetried(t *testing.T) {
	var blips [3]atomic.Int32
	url := chain(t, alwaysQuick, &blips, func(http.ResponseWriter, *http.Request) {})
	for hop := range blips {
		blips[hop].Store(2)
		if a := newClient(t, nil, quick).get(url); a.status != http.StatusOK {
			t.Errorf("hop %d: %+v", hop, a)
		}
	}
}

func TestTheDeadlineAndThePriorityReachTheLastHop(t *testing.T) {
	var seen atomic.Value
	began := time.Now()
	url := chain(t, alwaysQuick, new([3]atomic.Int32), func(_ http.ResponseWriter, req *http.Request) {
		deadline, _ := req.Context().Deadline()
		seen.Store(fmt.Sprint(deadline.Sub(began).Round(time.Minute), " ", rebound.PriorityOf(req.Context())))
	})
	ctx, cancel := context.WithTimeout(rebound.WithPriority(t.Context(), rebound.High), time.Hour)
	defer cancel()
	c := newClient(t, nil, "TIMEOUT(5m)", reboundhttp.WithPropagation("127.0.0.1"))
	if a := c.do(request(t, http.MethodGet, url, nil).WithContext(ctx)); a.status != http.StatusOK || seen.Load() != "1h0m0s high" {
		t.Errorf("%+v: %v", a, seen.Load())
	}
}

func TestOtherHostsAreToldNothing(t *testing.T) {
	server := scripted(t, reply{})
	req := request(t, http.MethodGet, server.URL, nil)
	req.Header.Set("Rebound-Priority", "critical") // as a proxy would have copied it
	newClient(t, nil, "DEADLINE(1m) > TIMEOUT(30s)", reboundhttp.WithPropagation("other.test")).do(req.WithContext(rebound.WithPriority(t.Context(), rebound.High)))
	if got := server.Requests()[0].Header; got.Get("Rebound-Timeout")+got.Get("Rebound-Patience")+got.Get("Rebound-Priority") != "" || len(req.Header) != 1 {
		t.Error(got, req.Header)
	}
}

func TestAGuardObeysItsCallersTimeAndIgnoresItsPriority(t *testing.T) {
	for _, c := range []struct {
		header http.Header
		want   time.Duration
	}{
		{header("Rebound-Timeout", "300", "Rebound-Priority", "critical"), 300 * ms},
		{header("Rebound-Timeout", "99999999"), 10 * time.Second},
		{header("Rebound-Timeout", "-5"), 10 * time.Second},
		{header("Rebound-Timeout", "999999999999999999999"), 10 * time.Second},
		{header("Rebound-Timeout", "900", "X-Envoy-Expected-Rq-Timeout-Ms", "700"), 700 * ms},
		{header("X-Envoy-Expected-Rq-Timeout-Ms", "0"), 10 * time.Second},
		{header("Rebound-Patience", "700"), 10 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			guard, _ := reboundhttp.Middleware(rebound.MustParse("TIMEOUT(10s)"))
			req, w, began := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder(), time.Now()
			req.Header = c.header
			guard(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
				if <-req.Context().Done(); rebound.PriorityOf(req.Context()) != rebound.Normal {
					t.Error("it took the priority")
				}
			})).ServeHTTP(w, req)
			if time.Since(began) != c.want || w.Code != http.StatusServiceUnavailable {
				t.Errorf("%v: %d after %v", c.header, w.Code, time.Since(began))
			}
		})
	}
}

func TestACallersTimeBreaksOffAResponseAndOpensNoBreaker(t *testing.T) {
	url := guardedServer(t, "CB(minCalls:1, wait:1m)", func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/half" {
			_, _ = io.WriteString(w, "half")
		}
		if req.URL.Path != "/" {
			<-req.Context().Done()
		}
	})
	c := newClient(t, nil, "RETRY(1)")
	for _, path := range []string{"/half", "/none"} {
		req := request(t, http.MethodGet, url+path, nil)
		req.Header.Set("Rebound-Timeout", "100")
		if a := c.do(req); a.status == http.StatusOK && a.bodyErr == nil {
			t.Errorf("%s: %+v", path, a)
		}
	}
	if a := c.get(url); a.status != http.StatusOK {
		t.Errorf("%+v", a)
	}
}

func TestAnAutomaticLimitKeepsToAQuotaInHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, window, used, throttled := time.Now(), time.Duration(0), 0, 0
		c := newClient(t, roundTripFunc(func(*http.Request) (*http.Response, error) {
			at, code := time.Since(began), http.StatusOK
			if at/time.Minute != window {
				window, used = at/time.Minute, 0
			}
			if used++; used > 50 {
				throttled, code = throttled+1, http.StatusTooManyRequests
			}
			reset := strconv.FormatFloat((time.Minute - at%time.Minute).Seconds(), 'f', -1, 64)
			return &http.Response{StatusCode: code, Body: http.NoBody, Header: header(
				"X-RateLimit-Remaining", strconv.Itoa(max(50-used, 0)), "X-RateLimit-Reset", reset,
				"X-RateLimit-Remaining-Tokens", "7", "X-RateLimit-Reset-Tokens", "1h",
			)}, nil
		}), "RETRY(2) > LIMIT(auto)")
		for i := range 500 {
			if a := c.get("http://api.test"); a.status != http.StatusOK || i < 50 && time.Since(began) > 0 {
				t.Fatalf("call %d: %+v after %v", i, a, time.Since(began))
			}
		}
		if took := time.Since(began); throttled > 1 || took > 10*time.Minute {
			t.Errorf("%d were throttled, in %v", throttled, took)
		}
	})
}
