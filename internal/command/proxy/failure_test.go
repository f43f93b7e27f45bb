package proxy

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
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
	t.Parallel()
	for _, guard := range []string{"", "BULKHEAD(10)"} {
		var spare atomic.Int32
		healthy := serve(t, counting(&spare, answering(200)))
		for code, r := range map[int]*running{
			502: start(t, Config{Guard: guard}, serve(t, dropping), healthy),
			504: start(t, Config{Guard: guard, Line: "TIMEOUT(1s) > " + quick}, serve(t, stalling), healthy),
		} {
			got := r.post("/")
			got.expect(t, code, "Rebound-Outcome", "unknown", "X-Should-Retry", "false", "Rebound-Refused", "", "Retry-After", "")
			if !strings.Contains(got.body, "may have been carried out") || spare.Load() != 0 || r.entries(1)[0].Error != "outcome_unknown" {
				t.Errorf("%q, %d at the spare, %s", got.body, spare.Load(), r.log)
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
		got.expect(t, 503, "Rebound-Refused", "true", "Retry-After", "1", "X-Should-Retry", "false")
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
		got.expect(t, 429, "Rebound-Refused", "true")
		if wait, _ := strconv.Atoi(got.header.Get("Retry-After")); wait < 3000 {
			t.Errorf("%+v", got)
		}
	}
	if calls.Load() != 2 {
		t.Error("the upstream had calls:", calls.Load())
	}
}

func TestThePolicysRefusalForbidsARetryAndTheGuardsDoesNot(t *testing.T) {
	healthy := serve(t, answering(200))
	for _, c := range []struct {
		config      Config
		code        int
		shouldRetry string
	}{
		{Config{Line: "LIMIT(1/h, maxWait:0)"}, 429, "false"},
		{Config{Line: "LIMIT(1/h, maxWait:0)", Guard: "BULKHEAD(10)"}, 429, "false"},
		{Config{Line: quick + " > CB(force:open)"}, 503, "false"},
		{Config{Guard: "LIMIT(1/h)"}, 429, ""},
		{Config{Guard: "CB(force:open)"}, 503, ""},
	} {
		r := start(t, c.config, healthy)
		r.post("/")
		r.post("/").expect(t, c.code, "Rebound-Refused", "true", "X-Should-Retry", c.shouldRetry)
	}
	inner := start(t, Config{Line: "CB(force:open)"}, healthy)
	outer := start(t, Config{}, inner.url)
	outer.post("/").expect(t, 503, "X-Should-Retry", "false")
	if e := outer.entries(1)[0]; e.Attempts != 1 {
		t.Error(outer.log)
	}
}

func TestARefusedWriteKeepsItsConnection(t *testing.T) {
	const post = "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\n\r\na"
	w := start(t, Config{Line: "CB(force:open)"}, down(t)).dial(post + post)
	w.answer().expect(t, 503)
	w.answer().expect(t, 503)
}

// Upstreams answer early, drop connections and echo, while clients send bodies of all sizes and sometimes leave.
func TestAmidTroubleEveryAnswerIsItsRequestsAndNoWriteIsDoubled(t *testing.T) {
	var seen sync.Map
	troubled := func(w http.ResponseWriter, req *http.Request) {
		if _, again := seen.LoadOrStore(req.URL.RawQuery, true); again && req.Method == http.MethodPost {
			t.Error("doubled:", req.URL)
		}
		w.Header().Set("For", req.URL.RawQuery)
		switch req.URL.Path {
		case "/early":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/drop":
			panic(http.ErrAbortHandler)
		default:
			body, _ := io.ReadAll(req.Body)
			_, _ = w.Write(body)
		}
	}
	a, b := serve(t, troubled), serve(t, troubled)
	var clients sync.WaitGroup
	for i, config := range []Config{{}, {Guard: "TIMEOUT(1m)"}, {Protocol: HTTP2}, {Spread: true}} {
		r := start(t, config, a, b)
		r.client = clientFor([]Protocol{HTTP1, HTTP1, HTTP1, HTTP2}[i])
		clients.Go(func() {
			dice := rand.New(rand.NewPCG(1, uint64(i)))
			for n := range 40 {
				id, path := fmt.Sprint(i, "-", n), []string{"/", "/", "/early", "/drop"}[dice.IntN(4)]
				body := strings.Repeat(id, 1<<dice.IntN(17))
				req := r.request([]string{"POST", "PUT"}[dice.IntN(2)], path+"?"+id, io.MultiReader(strings.NewReader(body)))
				if dice.IntN(2) == 0 {
					req.ContentLength = int64(len(body))
				}
				if dice.IntN(8) == 0 {
					_ = r.dial("POST /?left" + id + " HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\na").Close()
				}
				resp, err := r.client.Do(req)
				if err != nil { // a connection may close under a body that nobody wants
					continue
				}
				got := read(resp)
				if owner := got.header.Get("For"); owner != "" && owner != id || got.code == 200 && got.err == nil && got.body != body || got.header.Get("Rebound-Refused") != "" {
					t.Errorf("%s %s: %d, %v, %d bytes", path, id, got.code, got.header, len(got.body))
				}
			}
			r.client.CloseIdleConnections()
			if got := r.get("/?last"); got.code != 200 {
				t.Errorf("afterwards: %+v", got)
			}
		})
	}
	clients.Wait()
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
