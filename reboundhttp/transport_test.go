package reboundhttp_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundslog"
	"github.com/rebound-go/rebound/reboundtest"
)

func TestWhichResponsesAreRetried(t *testing.T) {
	inAnHour := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
	github := func(remaining string) http.Header {
		return header("X-RateLimit-Remaining", remaining, "X-RateLimit-Reset", inAnHour)
	}
	for _, c := range []struct {
		keys  string
		reply reply
		want  int
	}{
		{"", reply{Status: 408}, 3}, {"", reply{Status: 429}, 3}, {"", reply{Status: 502}, 3},
		{"", reply{Status: 503, Body: `{"error":"busy"}`}, 3}, {"", reply{Status: 504}, 3}, {"", reply{Status: 529}, 3},
		{"", reply{Status: 200}, 1}, {"", reply{Status: 400}, 1}, {"", reply{Status: 404}, 1}, {"", reply{Status: 500}, 1},
		{", status:5xx", reply{Status: 500}, 3},
		{", status:5xx", reply{Status: 429}, 1},
		{", status:none", reply{Status: 503}, 1},
		{"", reply{Status: 403, Header: header("Retry-After", "0")}, 3},
		{"", reply{Status: 403, Header: header("X-RateLimit-Remaining", "0")}, 3},
		{"", reply{Status: 403, Header: github("4999")}, 1},
		{"", reply{Status: 502, Header: github("4999")}, 3},
		{"", reply{Status: 502, Header: github("0")}, 3},
		{"", reply{Status: 429, Header: github("0")}, 1},
		{"", reply{Status: 429, Header: header("Retry-After", "3600")}, 1},
		{"", reply{Status: 429, Header: header("Retry-After", inAnHour)}, 1},
		{"", reply{Status: 429, Header: header("Retry-After", "soon")}, 3},
		{"", reply{Status: 429, Body: `{"error":{"type":"insufficient_quota"}}` + strings.Repeat(" ", 200<<10)}, 1},
		{"", reply{Status: 429, Body: `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`}, 1},
		{"", reply{Status: 429, Body: strings.Repeat("slow down ", 20<<10)}, 3},
		{"", reply{Status: 409, Header: header("X-Should-Retry", "true")}, 3},
		{"", reply{Status: 503, Header: header("Stripe-Should-Retry", "false")}, 1},
		{"", reply{Status: 200, Header: header("X-Should-Retry", "true")}, 1},
	} {
		if c.reply.Body == "" {
			c.reply.Body = "the body"
		}
		server := scripted(t, c.reply)
		got := newClient(t, nil, "TIMEOUT(1m) > RETRY(3, waitDuration:1ms"+c.keys+")").get(server.URL)
		if n := len(server.Requests()); n != c.want || got != (answer{status: c.reply.Status, body: c.reply.Body}) {
			t.Errorf("%d %v%s: %d attempts, want %d; got %.80v", c.reply.Status, c.reply.Header, c.keys, n, c.want, got)
		}
	}
}

func TestTheServersWaitIsObeyed(t *testing.T) {
	server := scripted(t, reply{Status: 429, Header: header("retry-after-ms", "150")}, reply{})
	c := newClient(t, nil, quick)
	if got := c.get(server.URL); got.status != 200 {
		t.Fatal(got)
	}
	e, seen := c.seen(rebound.EventRetry)[0], server.Requests()
	if gap := seen[1].At.Sub(seen[0].At); gap < 150*ms || e.Delay != 150*ms || e.Status != 429 || e.Method != "GET" || "http://"+e.Host != server.URL {
		t.Errorf("came back after %v: %+v", gap, e)
	}
}

func TestRetriesReuseOneConnection(t *testing.T) {
	var script []reply
	for range 200 {
		script = append(script, reply{Status: 503}, reply{Status: 503, Body: strings.Repeat("x", 64<<10)}, reply{})
	}
	for _, line := range []string{"RETRY(3, waitDuration:0)", "DEADLINE(1m) > TIMEOUT(1m) > RETRY(3, waitDuration:0) > DEADLINE(1m)"} {
		server, c := scripted(t, script...), newClient(t, nil, line)
		for range 200 {
			if got := c.get(server.URL); got.status != 200 {
				t.Fatal(got)
			}
		}
		if len(server.Requests()) != 600 || server.Connections() != 1 {
			t.Errorf("%s: %d requests on %d connections", line, len(server.Requests()), server.Connections())
		}
	}
}

func TestAStalledErrorBodyDoesNotHoldUpTheRetry(t *testing.T) {
	server := scripted(t, reply{Status: 503, Fault: reboundtest.StallBody}, reply{Status: 429, Fault: reboundtest.StallBody}, reply{})
	if got := newClient(t, nil, quick).get(server.URL); got.status != 200 {
		t.Error(got)
	}
}

func TestARefusedRetryReturnsTheCopyOfTheLastResponse(t *testing.T) {
	long := strings.Repeat("x", 100<<10)
	for r, want := range map[*reply]answer{
		{Status: 503, Body: "busy"}:                               {status: 503, body: "busy"},
		{Status: 503, Body: long[:64<<10]}:                        {status: 503, body: long[:64<<10]},
		{Status: 503, Body: long}:                                 {status: 503, body: long[:64<<10], bodyErr: io.ErrUnexpectedEOF},
		{Status: 503, Body: "busy", Fault: reboundtest.StallBody}: {status: 503, body: "bu", bodyErr: io.ErrUnexpectedEOF},
	} {
		server, c := scripted(t, *r), newClient(t, nil, "DEADLINE(1m) > TIMEOUT(1m) > "+quick+" > CB(minCalls:1)")
		if got := c.get(server.URL); got != want {
			t.Errorf("got %d bytes, %v, %v; want %d, %v", len(got.body), got.err, got.bodyErr, len(want.body), want.bodyErr)
		}
		if got := c.get(server.URL); !errors.Is(got.err, rebound.ErrOpen) || len(server.Requests()) != 1 {
			t.Error(got)
		}
	}
}

func TestOnlyAnEndedContextTurnsAStatusIntoAnError(t *testing.T) {
	server := scripted(t, reply{Status: 503})
	ctx, cancel := context.WithCancel(t.Context())
	p := rebound.MustParse("RETRY(3, waitDuration:1m)", rebound.OnRetry(func(rebound.Event) { cancel() }))
	c := &client{Client: reboundhttp.NewClient(p)}
	err := c.do(request(t, "GET", server.URL, nil).WithContext(ctx)).err
	if status, ok := errors.AsType[*reboundhttp.StatusError](err); !ok || status.StatusCode != 503 || !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	if got := newClient(t, nil, "DEADLINE(30s) > RETRY(3, waitDuration:1m)").get(server.URL); got.status != 503 || got.bodyErr != nil {
		t.Error(got)
	}
}

func TestWhichErrorsAreRetried(t *testing.T) {
	untrusted, _ := start(t, false, func(http.ResponseWriter, *http.Request) {})
	plain := scripted(t).URL
	resolving := func(err *net.DNSError) http.RoundTripper {
		return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: err}
		}}
	}
	aborting, http2 := start(t, true, reply{Fault: reboundtest.Reset}.ServeHTTP)
	badHeader := request(t, "GET", plain, nil)
	badHeader.Header.Set("X", "a\nb")
	get := func(url string) *http.Request { return request(t, "GET", url, nil) }
	for name, c := range map[string]struct {
		base     http.RoundTripper
		req      *http.Request
		attempts int
		counted  bool
	}{
		"refused":      {nil, get(refusingURL(t)), 3, true},
		"reset":        {nil, get(scripted(t, reply{Fault: reboundtest.Reset}).URL), 3, true},
		"closed":       {nil, get("http://" + rawServer(t, func(net.Conn) {})), 3, true},
		"stream reset": {http2, get(aborting), 3, true},
		"DNS timeout":  {resolving(&net.DNSError{IsTimeout: true}), get(plain), 3, true},
		"unknown host": {resolving(&net.DNSError{IsNotFound: true}), get(plain), 1, true},
		"certificate":  {nil, get(untrusted), 1, true},
		"not TLS":      {nil, get(strings.Replace(plain, "http", "https", 1)), 1, true},
		"scheme":       {nil, get(strings.Replace(plain, "http", "ftp", 1)), 1, false},
		"header":       {nil, badHeader, 1, false},
	} {
		client := newClient(t, c.base, quick+" > CB(minCalls:"+strconv.Itoa(c.attempts)+")")
		err := client.do(c.req).err
		if opened := len(client.seen(rebound.EventBreakerChange)) > 0; err == nil || client.attempts() != c.attempts || opened != c.counted {
			t.Errorf("%s: %d attempts, breaker opened %v: %v", name, client.attempts(), opened, err)
		}
	}
}

func TestBreakersArePerHostAndCountWhatIsNotRetried(t *testing.T) {
	broken, missing := scripted(t, reply{Status: 500}), scripted(t, reply{Status: 404})
	c := newClient(t, nil, quick+" > CB")
	for range 20 {
		c.get(broken.URL)
		c.get(missing.URL)
	}
	if len(broken.Requests()) != 5 || len(missing.Requests()) != 20 ||
		c.policy.For(strings.TrimPrefix(broken.URL, "http://")).BreakerState() != breaker.Open {
		t.Error(len(broken.Requests()), len(missing.Requests()), c.policy.Breakers())
	}
	shared := newClient(t, nil, "CB(minCalls:1)", reboundhttp.WithKey(func(*http.Request) string { return "" }))
	if shared.get(broken.URL); !errors.Is(shared.get(missing.URL).err, rebound.ErrOpen) {
		t.Error("the hosts do not share the breaker")
	}
}

func TestAHostsKeyHasItsPortAndOneCase(t *testing.T) {
	c := newClient(t, roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, io.EOF }), "CB(minCalls:1)")
	for target, key := range map[string]string{"https://API.test/x": "api.test:443", "http://[::1]": "[::1]:80"} {
		if c.get(target); c.policy.For(key).BreakerState() != breaker.Open {
			t.Errorf("%s is not under %s", target, key)
		}
	}
}

func TestAClassifierSeesTheBodyWithoutConsumingIt(t *testing.T) {
	classify := reboundhttp.WithClassifier(func(_ *http.Response, peek func() []byte) reboundhttp.Decision {
		return map[string]reboundhttp.Decision{"try again": reboundhttp.Retry, "give up": reboundhttp.Stop}[string(peek())]
	})
	for _, c := range []struct {
		method string
		reply  reply
		want   int
	}{
		{"GET", reply{Status: 200, Body: "try again"}, 3},
		{"POST", reply{Status: 200, Body: "try again"}, 1},
		{"GET", reply{Status: 503, Body: "give up"}, 1},
		{"GET", reply{Status: 503, Body: strings.Repeat("long", 1<<16)}, 3},
	} {
		server := scripted(t, c.reply)
		got := newClient(t, nil, quick, classify).do(request(t, c.method, server.URL, nil))
		if len(server.Requests()) != c.want || got != (answer{status: c.reply.Status, body: c.reply.Body}) {
			t.Errorf("%s %.20v: %d attempts, %.40v", c.method, c.reply, len(server.Requests()), got)
		}
	}
}

func TestTokensStayOutOfLogsAndErrors(t *testing.T) {
	echo := rawServer(t, func(c net.Conn) {
		line, _ := bufio.NewReader(c).ReadString('\n')
		_, _ = io.WriteString(c, line+"\r\n")
	})
	badHeader := rawServer(t, func(c net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(c))
		_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\nSet-Cookie: SECRET\x01\r\n\r\n")
	})
	quoting := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("%s: %w", r.Header.Get("X-Token"), &url.Error{Op: "Get", URL: r.URL.String(), Err: io.EOF})
	})
	for host, base := range map[string]http.RoundTripper{
		scripted(t, reply{Status: 503, Header: header("X-Token", "SECRET")}).URL[len("http://"):]: nil,
		refusingURL(t)[len("http://"):]: nil, echo: nil, badHeader: nil, "quoting.test": quoting,
	} {
		var logged bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
		transport := reboundhttp.NewTransport(base, rebound.MustParse(quick+" > CB(minCalls:3)", reboundslog.Option(logger)))
		req := request(t, "GET", "http://SECRET:SECRET@"+host+`/bot/SECRET?q="a"&key=SECRET#SECRET`, nil)
		req.Header.Set("X-Token", "Bearer SECRET")
		resp, err := transport.RoundTrip(req)
		if err == nil {
			_ = resp.Body.Close()
		}
		if text := fmt.Sprint(&logged, err); strings.Contains(text, "SECRET") || strings.Count(text, "msg=retrying") != 2 {
			t.Error(text)
		}
	}
	var logged bytes.Buffer
	_ = rebound.MustParse(quick, reboundslog.Option(slog.New(slog.NewTextHandler(&logged, nil)))).Run(t.Context(), func(context.Context) error {
		return newClient(t, nil, "RETRY(1)").get(refusingURL(t) + "/SECRET?SECRET").err
	})
	if text := logged.String(); strings.Contains(text, "SECRET") || !strings.Contains(text, "refused") {
		t.Errorf("from a policy around the client: %s", text)
	}
	c := newClient(t, nil, quick, reboundhttp.WithPaths())
	if c.get(scripted(t).URL + "/orders?key=SECRET"); c.seen(rebound.EventAttempt)[0].Path != "/orders" {
		t.Error(c.events)
	}
}

func TestAPlainGetAllocatesNothing(t *testing.T) {
	resp, req := &http.Response{StatusCode: 200, Body: http.NoBody}, request(t, "GET", "http://stub.test", nil)
	transport := reboundhttp.NewTransport(roundTripFunc(func(*http.Request) (*http.Response, error) { return resp, nil }), rebound.MustParse(quick))
	if n := testing.AllocsPerRun(100, func() { _, _ = transport.RoundTrip(req) }); n != 0 { //nolint:bodyclose // there is none
		t.Errorf("%v allocations", n)
	}
}
