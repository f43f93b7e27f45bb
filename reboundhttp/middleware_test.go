package reboundhttp_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

func ExampleMiddleware() {
	mux := http.NewServeMux()
	guard, err := reboundhttp.Middleware(rebound.MustParse("LIMIT(100/min, burst:1) > BULKHEAD(200) > TIMEOUT(10s)"))
	if err != nil {
		panic(err)
	}
	handler := guard(mux)

	for range 2 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Println(w.Code, w.Header()["Ratelimit-Policy"])
	}
	// Output:
	// 404 []
	// 429 ["default";q=100;w=60]
}

func guarded(t *testing.T, p *rebound.Policy, handler http.HandlerFunc, opts ...reboundhttp.MiddlewareOption) http.Handler {
	t.Helper()
	guard, err := reboundhttp.Middleware(p, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return guard(handler)
}

// visit returns the status, and Retry-After if there is one.
func visit(ctx context.Context, h http.Handler, from string, headers ...string) string {
	req, w := httptest.NewRequestWithContext(ctx, "GET", "/", nil), httptest.NewRecorder()
	req.RemoteAddr, req.Header = from, header(headers...)
	h.ServeHTTP(w, req)
	if wait := w.Header().Get("Retry-After"); wait != "" && w.Header().Get("RateLimit") == `"default";r=0;t=`+wait {
		return fmt.Sprint(w.Code, "+", wait)
	}
	return fmt.Sprint(w.Code)
}

func ok(http.ResponseWriter, *http.Request) {}

func TestALimitIsForEachClientAndDoesNotWait(t *testing.T) {
	const xff = "X-Forwarded-For"
	for _, c := range []struct {
		key           func(*http.Request) string
		first, second []string
		want          string
	}{
		{nil, []string{"192.0.2.1:1"}, []string{"192.0.2.1:2"}, "429+30"},
		{nil, []string{"192.0.2.1:1"}, []string{"192.0.2.2:1"}, "200"},
		{nil, []string{"192.0.2.1:1"}, []string{"[::ffff:192.0.2.1]:1"}, "429+30"},
		{nil, []string{"[2001:db8::1]:1"}, []string{"[2001:db8::2]:1"}, "429+30"},
		{nil, []string{"[2001:db8::1]:1"}, []string{"[2001:db8:1::1]:1"}, "200"},
		{nil, []string{"192.0.2.1:1"}, []string{"192.0.2.1:1", xff, "192.0.2.9"}, "429+30"},
		{reboundhttp.ForwardedFor(1), []string{"192.0.2.1:1", xff, "192.0.2.8"}, []string{"192.0.2.1:1", xff, "192.0.2.9"}, "200"},
		{reboundhttp.ForwardedFor(1), []string{"192.0.2.1:1", xff, "192.0.2.8"}, []string{"192.0.2.1:1", xff, "forged, 192.0.2.8"}, "429+30"},
		{reboundhttp.ForwardedFor(2), []string{"192.0.2.1:1"}, []string{"192.0.2.1:1", xff, "192.0.2.8"}, "429+30"},
		{func(*http.Request) string { return "" }, []string{"192.0.2.1:1"}, []string{"192.0.2.2:1"}, "429+30"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var opts []reboundhttp.MiddlewareOption
			if c.key != nil {
				opts = append(opts, reboundhttp.LimitBy(c.key))
			}
			p := rebound.MustParse("LIMIT(1/min)")
			h := guarded(t, p, ok, opts...)
			first := visit(t.Context(), h, c.first[0], c.first[1:]...)
			_ = p.Update("LIMIT(1/30s)")
			if second := visit(t.Context(), h, c.second[0], c.second[1:]...); first != "200" || second != c.want {
				t.Errorf("%v then %v: %s and %s", c.first, c.second, first, second)
			}
		})
	}
}

func TestBulkheadAndBreakerGuardTheWholeServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
		h := guarded(t, rebound.MustParse("DEADLINE(5s) > LIMIT(9/s) > CB(minCalls:2) > BULKHEAD(1)"), wait)
		for range 5 { // the caller's own deadline is not the server's failure
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			visit(ctx, h, "a")
			cancel()
		}
		first := make(chan string)
		go func() { first <- visit(t.Context(), h, "a") }()
		synctest.Wait()
		if got := fmt.Sprintln(visit(t.Context(), h, "b"), <-first, visit(t.Context(), h, "c"), visit(t.Context(), h, "d"), visit(t.Context(), h, "e")); got != "503+1 503 503 503 503+1\n" {
			t.Error(got)
		}
	})
	for status, want := range map[int]string{500: "503+1", 404: "404", 429: "429"} {
		h := guarded(t, rebound.MustParse("CB(minCalls:1)"), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		if first, second := visit(t.Context(), h, "a"), visit(t.Context(), h, "a"); first != fmt.Sprint(status) || second != want {
			t.Error(first, second)
		}
	}
}

func TestStepsThatRepeatAreRefusedNowAndLater(t *testing.T) {
	for _, line := range []string{"RETRY(1)", "CB > HEDGE(1s)"} {
		p := rebound.MustParse("CB")
		guarded(t, p, ok)
		_, err := reboundhttp.Middleware(rebound.MustParse(line))
		if later := p.For("k").Update(line); err == nil || later == nil || p.String() != "CB" {
			t.Error(err, later)
		}
	}
}

func TestTiers(t *testing.T) {
	tiers := map[string]*rebound.Policy{"gold": rebound.MustParse("LIMIT(2/h)"), "wrong": rebound.MustParse("RETRY")}
	h := guarded(t, rebound.MustParse("LIMIT(1/h)"), ok, reboundhttp.PolicyBy(func(r *http.Request) *rebound.Policy { return tiers[r.Header.Get("Tier")] }))
	var got []string
	for _, tier := range []string{"", "", "gold", "gold", "gold", "wrong"} {
		got = append(got, visit(t.Context(), h, "a", "Tier", tier)[:3])
	}
	if fmt.Sprint(got) != "[200 429 200 200 429 500]" {
		t.Error(got)
	}
}

func TestStreamingHijackingAndPanicsWorkBehindIt(t *testing.T) {
	read := make(chan struct{})
	url, base := start(t, false, guarded(t, rebound.MustParse("TIMEOUT(1m) > BULKHEAD(1, queue:1)"), func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/stream":
			if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)); err != nil {
				t.Error(err)
			}
			_, _ = io.Copy(w, stream(strings.NewReader("first\n")))
			w.(http.Flusher).Flush()
			<-read
		case "/hijack":
			conn, _, _ := w.(http.Hijacker).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\nraw")
			_ = conn.Close()
		default:
			panic(http.ErrAbortHandler)
		}
	}).ServeHTTP)
	c := newClient(t, base, "RETRY(1)")
	if got := c.get(url + "/panic"); got.err == nil {
		t.Error(got)
	}
	if got := c.get(url + "/hijack"); got.body != "raw" {
		t.Error(got)
	}
	resp, err := c.Do(request(t, "GET", url+"/stream", nil))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	line, _ := bufio.NewReader(resp.Body).ReadString('\n')
	if close(read); line != "first\n" {
		t.Error(line)
	}
}

func TestTheServerCanStillCleanUpAnUpload(t *testing.T) {
	for _, line := range []string{"LIMIT(9/s)", "TIMEOUT(1m)"} {
		req := httptest.NewRequest("POST", "/", strings.NewReader("--b\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--b--\r\n"))
		req.Header.Set("Content-Type", "multipart/form-data; boundary=b")
		guarded(t, rebound.MustParse(line), func(_ http.ResponseWriter, r *http.Request) { _ = r.ParseMultipartForm(1) }).ServeHTTP(httptest.NewRecorder(), req)
		if req.MultipartForm == nil {
			t.Errorf("%s: the original request has no form", line)
		}
	}
}
