package proxy

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	quick    = "RETRY(3, waitDuration:1ms)"
	generous = 30 * time.Second
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// An output is a file that the proxy writes lines to.
type output string

func (o output) open() (io.WriteCloser, error) {
	return os.OpenFile(string(o), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

// String returns the lines that are complete.
func (o output) String() string {
	text, _ := os.ReadFile(string(o)) // there is no file until it is opened
	return string(text[:bytes.LastIndexByte(text, '\n')+1])
}

// A running proxy is on loopback, with an access log and an admin address.
type running struct {
	*Proxy
	t             *testing.T
	url, adminURL string
	said, log     output
	client        *http.Client
	term, hurry   func()
	ended         chan struct{}
}

func start(t *testing.T, config Config, upstreams ...string) *running {
	r := &running{t: t, ended: make(chan struct{}), client: clientFor(HTTP1)}
	dir := t.TempDir()
	r.said, r.log = output(filepath.Join(dir, "stderr")), output(filepath.Join(dir, "access.jsonl"))
	stderr := must(r.said.open())
	t.Cleanup(func() { _ = stderr.Close() })
	config.Upstreams, config.Messages, config.Admin = upstreams, stderr, true
	if config.AccessLog == nil {
		config.AccessLog = r.log.open
	}
	orElse(&config.Line, quick)
	orElse(&config.Protocol, Auto)
	orElse(&config.ClientTimeout, generous)
	orElse(&config.Drain, generous)
	r.Proxy = must(New(config))
	listener, admin := listen(t), listen(t)
	r.url, r.adminURL = "http://"+listener.Addr().String(), "http://"+admin.Addr().String()
	ctx, term := context.WithCancel(context.Background())
	hurried, hurry := context.WithCancel(context.Background())
	r.term, r.hurry = term, hurry
	go func() {
		defer close(r.ended)
		if err := r.Serve(ctx, hurried, listener, admin); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		term()
		hurry()
		<-r.ended
		if strings.Contains(r.said.String(), "panic") {
			t.Error(r.said)
		}
	})
	return r
}

func orElse[T comparable](value *T, fallback T) {
	var zero T
	if *value == zero {
		*value = fallback
	}
}

func clientFor(protocol Protocol) *http.Client {
	return &http.Client{
		Transport: newBase(protocol, nil, time.Minute), Timeout: generous,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// serve starts an upstream that speaks HTTP/1.1 and h2c.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func answering(code int, pairs ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(pairs); i += 2 {
			w.Header().Set(pairs[i], pairs[i+1])
		}
		w.WriteHeader(code)
	}
}

// down returns a URL that refuses connections. The port is a connection's own, so no listener is given it meanwhile.
func down(t *testing.T) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn := must(dialer.Dial("tcp", listen(t).Addr().String()))
	t.Cleanup(func() { _ = conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

func hostOf(url string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(url, "http://"), "/")
	return host
}

type answer struct {
	code            int
	header, trailer http.Header
	body            string
	err             error // of reading the body
}

func read(resp *http.Response) answer {
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, resp.Trailer, string(body), err}
}

func (r *running) request(method, path string, body io.Reader, pairs ...string) *http.Request {
	req := must(http.NewRequestWithContext(r.t.Context(), method, r.url+path, body))
	for i := 0; i < len(pairs); i += 2 {
		req.Header.Add(pairs[i], pairs[i+1])
	}
	return req
}

func (r *running) do(req *http.Request) answer { return read(must(r.client.Do(req))) } //nolint:bodyclose // read does

func (r *running) get(path string, pairs ...string) answer {
	return r.do(r.request("GET", path, nil, pairs...))
}

func (r *running) post(path string, pairs ...string) answer {
	return r.do(r.request("POST", path, strings.NewReader("pay 10"), pairs...))
}

// A wire is a client that sends its own bytes.
type wire struct {
	net.Conn
	*bufio.Reader
}

func (r *running) dial(text string) wire {
	conn := must(net.Dial("tcp", hostOf(r.url)))
	r.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(generous))
	fmt.Fprint(conn, text)
	return wire{conn, bufio.NewReader(conn)}
}

func (w wire) answer() answer { return read(must(http.ReadResponse(w.Reader, nil))) } //nolint:bodyclose // read does

// expect checks the status, and headers as pairs. An empty value means that there is no such header.
func (a answer) expect(t *testing.T, code int, pairs ...string) {
	t.Helper()
	if a.code != code || a.err != nil {
		t.Errorf("got %d %q, %v; want %d", a.code, a.body, a.err, code)
	}
	for i := 0; i < len(pairs); i += 2 {
		if got := a.header.Get(pairs[i]); got != pairs[i+1] {
			t.Errorf("%d has %s: %q, want %q", a.code, pairs[i], got, pairs[i+1])
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(generous); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never:", what)
		}
	}
}

func (r *running) awaitMessage(text string) {
	r.t.Helper()
	eventually(r.t, "a message with "+text, func() bool { return strings.Contains(r.said.String(), text) })
}

// entries waits for the access log to have that many lines.
func (r *running) entries(n int) (all []entry) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint(n, " lines in the log"), func() bool { return strings.Count(r.log.String(), "\n") >= n })
	for line := range strings.Lines(r.log.String()) {
		var e entry
		must(0, json.Unmarshal([]byte(line), &e))
		all = append(all, e)
	}
	return all
}
