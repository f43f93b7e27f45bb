package reboundhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/reboundhttp"
)

const headline = "TIMEOUT(3s) > RETRY(3) > CB(50%)"

func TestAServerThatRecyclesItsConnectionsCostsNoWrite(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"TIMEOUT(1m) > RETRY(3) > CB(50%)", rebound.Default().String()} {
		var served atomic.Int32
		url, base := start(t, true, func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			if served.Add(1)%1000 == 0 {
				w.Header().Set("Connection", "close") // which makes the server send GOAWAY
			}
		})
		base.(*http.Transport).MaxConnsPerHost = 4
		c := newClient(t, base, line)
		var lost atomic.Int32
		var callers sync.WaitGroup
		for range 200 {
			callers.Go(func() {
				for range 50 {
					if a := c.do(request(t, http.MethodPost, url, strings.NewReader("order"))); a.status != http.StatusOK && lost.Add(1) == 1 {
						t.Log(a.status, a.err)
					}
				}
			})
		}
		callers.Wait()
		if lost.Load() > 0 || served.Load() != 10_000 || c.attempts() != 10_000 {
			t.Errorf("%s: %d lost, %d served, %d attempts", line, lost.Load(), served.Load(), c.attempts())
		}
	}
}

func TestASecondOfThrottlingCostsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		c := newClient(t, roundTripFunc(func(*http.Request) (*http.Response, error) {
			if at := time.Since(began); at >= 2*time.Second && at < 3*time.Second {
				return &http.Response{StatusCode: http.StatusTooManyRequests, Header: header("Retry-After", "1"), Body: http.NoBody}, nil
			}
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		}), headline)
		var callers sync.WaitGroup
		for range 1400 {
			callers.Go(func() {
				if a := c.get("http://service.test"); a.status != http.StatusOK {
					t.Errorf("%+v", a)
				}
			})
			time.Sleep(10 * ms)
		}
		callers.Wait()
	})
}

// A mutable connection goes silent when told to: it swallows what is written.
type mutable struct {
	net.Conn
	muted atomic.Bool
}

func (m *mutable) Write(p []byte) (int, error) {
	if m.muted.Load() {
		return len(p), nil
	}
	return m.Conn.Write(p)
}

func TestARetryLeavesAConnectionThatHasGoneSilent(t *testing.T) {
	var served atomic.Int32
	release := make(chan struct{})
	url, base := start(t, true, func(w http.ResponseWriter, req *http.Request) {
		switch served.Add(1); req.URL.Path {
		case "/slow":
			<-req.Context().Done()
		case "/stream":
			w.(http.Flusher).Flush()
			<-release
			_, _ = io.WriteString(w, "whole")
		}
	})
	var latest atomic.Pointer[mutable]
	base.(*http.Transport).DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		latest.Store(&mutable{Conn: conn})
		return latest.Load(), err
	}
	if a := newClient(t, base, quick).get(url); a.err != nil {
		t.Fatal(a.err)
	}
	dead := latest.Load()
	dead.muted.Store(true)
	c := newClient(t, base, "TIMEOUT(500ms, idle:none) > RETRY(4, waitDuration:1ms)")
	if a := c.get(url); a.status != http.StatusOK || latest.Load() == dead {
		t.Fatalf("%+v after %d attempts", a, c.attempts())
	}

	// On a connection that is alive, the other requests go on, and the server sees nothing extra.
	resp, err := c.Do(request(t, http.MethodGet, url+"/stream", nil))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	served.Store(0)
	a := newClient(t, base, "TIMEOUT(500ms)").get(url + "/slow")
	close(release)
	if body, err := io.ReadAll(resp.Body); string(body) != "whole" || err != nil || !errors.Is(a.err, rebound.ErrTimeout) || served.Load() > 1 {
		t.Errorf("the stream gave %q, %v; the slow call %v; %d were served", body, err, a.err, served.Load())
	}
}

func TestStreamsThatBreakOrGoIdleAreFailures(t *testing.T) {
	onBothProtocols(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, "data: 1\n\n")
		w.(http.Flusher).Flush()
		if req.URL.Path == "/break" {
			panic(http.ErrAbortHandler)
		}
		<-req.Context().Done()
	}, func(t *testing.T, url string, base http.RoundTripper) {
		for _, path := range []string{"/break", "/idle"} {
			c := newClient(t, base, "TIMEOUT(1m, idle:50ms) > CB(50%, wait:1m)")
			for range 5 {
				c.get(url + path)
			}
			for _, e := range append(c.seen(rebound.EventAttempt), c.seen(rebound.EventCall)...) {
				if e.Err == nil {
					t.Errorf("%s: %v reports a success", path, e.Kind)
				}
			}
			if a := c.get(url + path); !errors.Is(a.err, rebound.ErrOpen) {
				t.Errorf("%s: %+v", path, a)
			}
		}
	})
}

// visitor returns a function that makes a request of a guarded handler, as a client, and returns the status.
func visitor(t *testing.T, p *rebound.Policy, handler http.HandlerFunc) func(ctx context.Context, client int, path string) int {
	guard, err := reboundhttp.Middleware(p)
	if err != nil {
		t.Fatal(err)
	}
	guarded := guard(handler)
	return func(ctx context.Context, client int, path string) int {
		req, w := httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil), httptest.NewRecorder()
		req.RemoteAddr = fmt.Sprintf("10.0.%d.%d:1234", client/250, client%250)
		guarded.ServeHTTP(w, req)
		return w.Code
	}
}

func TestEventStreamsThatReconnectDoNotKeepAServersBreakerOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		visit := visitor(t, rebound.MustParse("CB(50%)"), func(w http.ResponseWriter, req *http.Request) {
			if time.Since(began) < time.Second {
				w.WriteHeader(http.StatusInternalServerError)
			} else if w.WriteHeader(http.StatusOK); req.URL.Path == "/events" {
				<-req.Context().Done()
			}
		})
		var clients sync.WaitGroup
		for client := range 100 {
			clients.Go(func() {
				for visit(ctx, client, "/events"); ctx.Err() == nil; visit(ctx, client, "/events") {
					time.Sleep(100 * ms)
				}
			})
		}
		var lastRefused time.Duration
		for range 600 {
			if time.Sleep(100 * ms); visit(ctx, 999, "/") != http.StatusOK {
				lastRefused = time.Since(began)
			}
		}
		cancel()
		clients.Wait()
		if lastRefused > 3*time.Second {
			t.Errorf("another client was refused until %v", lastRefused)
		}
	})
}

func TestOneClientsFailuresShutOutNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failures int
		visit := visitor(t, rebound.MustParse("CB(50%)"), func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/broken" {
				failures++
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		for i := range 6000 {
			for range 5 {
				visit(t.Context(), 0, "/broken")
			}
			if time.Sleep(10 * ms); visit(t.Context(), 1+i%20, "/") != http.StatusOK {
				t.Fatalf("call %d of the others was refused", i)
			}
		}
		if failures > 100 {
			t.Errorf("the failing client reached the handler %d times", failures)
		}
	})
}

// stallUploads sends five requests whose bodies stop half way, and returns when each has ended.
func stallUploads(t *testing.T, server string) {
	var uploads sync.WaitGroup
	for range 5 {
		uploads.Go(func() {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(server, "http://"))
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\nhalf")
			_ = conn.SetReadDeadline(time.Now().Add(2 * time.Second))
			_, _ = io.Copy(io.Discard, conn)
		})
	}
	uploads.Wait()
}

func readsItsBody(w http.ResponseWriter, req *http.Request) {
	if _, err := io.Copy(io.Discard, req.Body); err != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func TestStalledUploadsNeitherKeepSlotsNorOpenAServersBreaker(t *testing.T) {
	t.Parallel()
	guard, _ := reboundhttp.Middleware(rebound.MustParse("CB(50%, wait:1m) > BULKHEAD(5) > TIMEOUT(100ms)"))
	s := httptest.NewServer(guard(http.HandlerFunc(readsItsBody)))
	defer s.Close()
	stallUploads(t, s.URL)
	if a := newClient(t, nil, "RETRY(1)").get(s.URL); a.status != http.StatusOK {
		t.Errorf("%+v", a)
	}
}

func TestSlowUploadsThroughAProxyOpenNoBreaker(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(readsItsBody))
	defer upstream.Close()
	target, _ := url.Parse(upstream.URL)
	c, proxy := newClient(t, nil, "TIMEOUT(100ms) > CB(50%, wait:1m)"), httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = c.Transport
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	s := httptest.NewServer(proxy)
	stallUploads(t, s.URL)
	s.Close()
	if state := c.policy.For(target.Host).BreakerState(); state != breaker.Closed || c.attempts() != 5 {
		t.Errorf("the breaker is %v after %d attempts", state, c.attempts())
	}
}

func TestLimitByNilKeepsTheDefault(t *testing.T) {
	guard, _ := reboundhttp.Middleware(rebound.MustParse("LIMIT(1/h)"), reboundhttp.LimitBy(nil))
	for _, want := range []int{http.StatusOK, http.StatusTooManyRequests} {
		w := httptest.NewRecorder()
		guard(http.HandlerFunc(readsItsBody)).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
		if w.Code != want {
			t.Errorf("%d, want %d", w.Code, want)
		}
	}
}

// A shut connection fails its writes, as one does that has just been closed.
type shut struct {
	net.Conn
	failing *atomic.Bool
}

func (s shut) Write(p []byte) (int, error) {
	if s.failing.Swap(false) {
		return 0, net.ErrClosed
	}
	return s.Conn.Write(p)
}

func TestAWriteThatAnIdleConnectionNeverTookIsResentAsNetHTTPWould(t *testing.T) {
	url, base := start(t, false, readsItsBody)
	var failing atomic.Bool
	base.(*http.Transport).DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return shut{conn, &failing}, err
	}
	c := newClient(t, base, "RETRY(1)")
	for range 2 {
		if a := c.do(request(t, http.MethodPost, url, strings.NewReader("order"))); a.status != http.StatusOK {
			t.Error(a.err)
		}
		failing.Store(true)
	}
}

func TestAnEmptyResponseHoldsNoSlot(t *testing.T) {
	onBothProtocols(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }, func(t *testing.T, url string, base http.RoundTripper) {
		c := newClient(t, base, "BULKHEAD(1)")
		for range 2 {
			if _, err := c.Do(request(t, http.MethodDelete, url, nil)); err != nil { //nolint:bodyclose // as many callers do not
				t.Error(err)
			}
		}
	})
}

func TestRetiringAConnectionIsNoCallOfAnInnerPolicy(t *testing.T) {
	url, base := start(t, true, func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() })
	inner := newClient(t, base, "RETRY(1)")
	if a := newClient(t, inner.Transport, "TIMEOUT(300ms)").get(url); !errors.Is(a.err, rebound.ErrTimeout) || inner.attempts() != 1 {
		t.Errorf("%v after %d attempts", a.err, inner.attempts())
	}
}
