package proxy

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

func counting(n *atomic.Int32, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		n.Add(1)
		handler(w, req)
	}
}

func dropping(_ http.ResponseWriter, req *http.Request) {
	_, _ = io.Copy(io.Discard, req.Body)
	panic(http.ErrAbortHandler)
}

func stalling(_ http.ResponseWriter, req *http.Request) {
	_, _ = io.Copy(io.Discard, req.Body)
	<-req.Context().Done()
}

func TestAWriteInDoubtIsSaidToBeAndIsNotSentAgain(t *testing.T) {
	for _, guard := range []string{"", "BULKHEAD(10)"} {
		var spare atomic.Int32
		healthy := serve(t, counting(&spare, answering(200)))
		for code, r := range map[int]*running{
			502: start(t, Config{Guard: guard}, serve(t, dropping), healthy),
			504: start(t, Config{Guard: guard, Line: "TIMEOUT(500ms) > " + quick}, serve(t, stalling), healthy),
		} {
			got := r.post("/")
			got.expect(t, code, "Rebound-Outcome", "unknown", "X-Should-Retry", "false", "Rebound-Refused", "", "Retry-After", "")
			if !strings.Contains(got.body, "may have been carried out") || spare.Load() != 0 || r.entries(1)[0].Error != "outcome_unknown" {
				t.Errorf("%q, %d at the spare, %s", got.body, spare.Load(), &r.log)
			}
		}
	}
}

func TestWhatIsSafeToRepeatGoesToAnotherReplica(t *testing.T) {
	healthy := serve(t, func(w http.ResponseWriter, req *http.Request) { _, _ = w.Write(must(io.ReadAll(req.Body))) })
	r := start(t, Config{}, serve(t, dropping), healthy)
	r.get("/").expect(t, 200)
	for _, got := range []answer{
		r.post("/", "Idempotency-Key", "k"),
		start(t, Config{}, down(t), healthy).post("/"),
		start(t, Config{}, serve(t, answering(503, "Rebound-Refused", "true")), healthy).post("/"),
	} {
		if got.body != "pay 10" {
			t.Errorf("%+v", got)
		}
	}
}

func TestOnlyARequestThatWasNeverSentIsRefused(t *testing.T) {
	var calls atomic.Int32
	healthy := serve(t, counting(&calls, answering(200)))
	for _, guard := range []string{"", "BULKHEAD(10)"} {
		got := start(t, Config{Guard: guard, Line: "CB(force:open)"}, healthy, healthy).post("/")
		got.expect(t, 503, "Rebound-Refused", "true", "Retry-After", "1", "X-Should-Retry", "")
		// The first attempt opens the breaker, which refuses the second.
		sent := start(t, Config{Guard: guard, Line: quick + " > CB(50%, minCalls:1, wait:1h)"}, serve(t, dropping))
		sent.get("/").expect(t, 502, "Rebound-Refused", "", "X-Should-Retry", "false")
		sent.get("/").expect(t, 503, "Rebound-Refused", "true")
		start(t, Config{Guard: guard}, serve(t, answering(503, "Rebound-Refused", "true"))).get("/").expect(t, 503, "Rebound-Refused", "")
	}
	for _, config := range []Config{{Line: "LIMIT(1/h, maxWait:0)"}, {Guard: "LIMIT(1/h)"}} {
		r := start(t, config, healthy)
		r.post("/").expect(t, 200)
		got := r.post("/")
		got.expect(t, 429, "Rebound-Refused", "true", "Connection", "")
		if wait, _ := strconv.Atoi(got.header.Get("Retry-After")); wait < 3000 {
			t.Errorf("%+v", got)
		}
	}
	if calls.Load() != 2 {
		t.Error("the upstream had calls:", calls.Load())
	}
}

func TestAChainOfProxiesRetriesAtOneHop(t *testing.T) {
	for _, guard := range []string{"", "BULKHEAD(10)"} {
		var calls atomic.Int32
		inner := start(t, Config{Guard: guard}, serve(t, counting(&calls, answering(503, "X-Should-Retry", "true"))))
		start(t, Config{}, start(t, Config{}, inner.url).url).get("/").expect(t, 503, "X-Should-Retry", "false")
		if calls.Load() != 3 {
			t.Error("calls:", calls.Load())
		}
	}
	start(t, Config{Line: "TIMEOUT(1m)"}, serve(t, answering(503))).get("/").expect(t, 503, "X-Should-Retry", "")
}

func TestACallersTimeIsObeyedAndPassedOn(t *testing.T) {
	start(t, Config{}, serve(t, stalling)).get("/", "Rebound-Timeout", "50").expect(t, 504)
	start(t, Config{Propagate: true, Line: "TIMEOUT(20s)"}, serve(t, echoHeader)).get("/", "Rebound-Priority", "high").expect(t, 200, "Got-Rebound-Patience", "20000", "Got-Rebound-Priority", "high")
}

func TestTheGuardTellsClientsApartBehindATrustedProxyAlone(t *testing.T) {
	for proxies, want := range []int{429, 200} {
		r := start(t, Config{Guard: "LIMIT(1/h)", TrustedProxies: proxies}, serve(t, answering(200)))
		r.get("/", "X-Forwarded-For", "192.0.2.1").expect(t, 200)
		r.get("/", "X-Forwarded-For", "192.0.2.2").expect(t, want)
	}
}

func TestAFailureNamesNoAddress(t *testing.T) {
	r := start(t, Config{}, down(t))
	got := r.post("/")
	got.expect(t, 502, "Rebound-Outcome", "")
	r.awaitMessage("refused")
	if strings.Contains(got.body, "127.0.0.1") {
		t.Error(got.body)
	}
}
