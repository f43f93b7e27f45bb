package reboundhttp_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

const (
	ms    = time.Millisecond
	quick = "RETRY(3, waitDuration:1ms)"
)

type reply = reboundtest.Reply

// TestMain fails the run if a goroutine of Rebound's outlives the calls.
func TestMain(m *testing.M) {
	code := m.Run()
	for tries := 0; code == 0; tries++ {
		stacks := make([]byte, 1<<20)
		stacks = stacks[:runtime.Stack(stacks, true)]
		if !strings.Contains(string(stacks), "rebound/reboundhttp.") && !strings.Contains(string(stacks), "rebound-go/rebound.") {
			break
		}
		if time.Sleep(50 * ms); tries == 100 {
			fmt.Fprintf(os.Stderr, "goroutines are left:\n%s", stacks)
			code = 1
		}
	}
	os.Exit(code)
}

// A client records its policy's events.
type client struct {
	*http.Client
	t      *testing.T
	policy *rebound.Policy

	mu     sync.Mutex
	events []rebound.Event
}

func newClient(t *testing.T, base http.RoundTripper, line string, opts ...reboundhttp.Option) *client {
	c := &client{t: t}
	if base == nil {
		base = &http.Transport{}
	}
	c.policy = rebound.MustParse(line, rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.events = append(c.events, e)
	}))
	c.Client = &http.Client{Transport: reboundhttp.NewTransport(base, c.policy, opts...)}
	t.Cleanup(c.CloseIdleConnections)
	return c
}

func (c *client) seen(kind rebound.EventKind) []rebound.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.events), func(e rebound.Event) bool { return e.Kind != kind })
}

func (c *client) attempts() int { return len(c.seen(rebound.EventAttempt)) }

// An answer is a response that has been read and closed, or the error instead.
type answer struct {
	status       int
	body         string
	err, bodyErr error
}

func (c *client) do(req *http.Request) answer {
	resp, err := c.Do(req)
	if err != nil {
		return answer{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{status: resp.StatusCode, body: string(body), bodyErr: err}
}

func (c *client) get(url string) answer { return c.do(request(c.t, http.MethodGet, url, nil)) }

func request(t *testing.T, method, url string, body io.Reader) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	if err != nil {
		t.Fatal(err)
	}
	return req
}

func scripted(t *testing.T, script ...reply) *reboundtest.Server {
	s := reboundtest.NewServer(script...)
	t.Cleanup(s.Close)
	return s
}

func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Set(pairs[i], pairs[i+1])
	}
	return h
}

// start serves HTTP/1.1 or HTTP/2 over TLS.
func start(t *testing.T, http2 bool, handler http.HandlerFunc) (url string, base http.RoundTripper) {
	s := httptest.NewUnstartedServer(handler)
	s.EnableHTTP2, s.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s.URL, s.Client().Transport
}

func onBothProtocols(t *testing.T, handler http.HandlerFunc, test func(t *testing.T, url string, base http.RoundTripper)) {
	t.Parallel()
	for _, name := range []string{"HTTP1", "HTTP2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, base := start(t, name == "HTTP2", handler)
			test(t, url, base)
		})
	}
}

// rawServer hands each connection to serve.
func rawServer(t *testing.T, serve func(net.Conn)) (addr string) {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return l.Addr().String()
}

// refusingURL names a port that this test holds, and on which nothing listens:
// the client's end of a connection.
func refusingURL(t *testing.T) string {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", rawServer(t, func(c net.Conn) { _, _ = io.Copy(io.Discard, c) }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// stream hides a reader's type, so that the request gets no GetBody.
func stream(r io.Reader) io.Reader { return struct{ io.Reader }{r} }
