package reboundhttp_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

func TestAWriteIsResentOnlyWhenThatIsSafe(t *testing.T) {
	reset, stall := reply{Fault: reboundtest.Reset}, reply{Fault: reboundtest.Stall}
	for _, c := range []struct {
		method, keys string
		header       http.Header
		reply        reply
		want         int
	}{
		{"POST", "", nil, reset, 1},
		{"POST", "", nil, stall, 1},
		{"POST", "", nil, reply{Status: 503}, 1},
		{"POST", "", nil, reply{Status: 503, Header: header("Retry-After", "0")}, 1},
		{"PATCH", ", methods:POST", nil, reply{Status: 502}, 1},
		{"LOCK", "", nil, reply{Status: 504}, 1},
		{"POST", "", http.Header{"Idempotency-Key": {" "}}, reply{Status: 503}, 1},
		{"POST", "", http.Header{"Idempotency-Key": nil}, reply{Status: 503}, 1},
		{"POST", "", header("Idempotency-Key", "k"), reset, 3},
		{"POST", "", http.Header{"idempotency-key": {"k"}}, reply{Status: 503}, 3},
		{"POST", ", methods:POST", nil, reset, 3},
		{"PUT", "", nil, reset, 3},
		{"DELETE", "", nil, reply{Status: 503}, 3},
		{"POST", "", nil, reply{Status: 408}, 1},
		{"POST", ", status:425", nil, reply{Status: 425}, 3},
		{"POST", "", nil, reply{Status: 429}, 3},
		{"POST", "", nil, reply{Status: 529}, 1},
		{"POST", "", nil, reply{Status: 500, Header: header("Stripe-Should-Retry", "true")}, 1},
		{"POST", "", nil, reply{Status: 500, Header: header("X-Should-Retry", "true")}, 1},
		{"POST", "", header("Idempotency-Key", "k"), reply{Status: 500, Header: header("X-Should-Retry", "true")}, 3},
		{"POST", "", nil, reply{Status: 503, Header: header("Rebound-Refused", "true")}, 3},
	} {
		limit := "TIMEOUT(1m)"
		if c.reply.Fault == reboundtest.Stall {
			limit = "TIMEOUT(500ms)"
		}
		server, client := scripted(t, c.reply), newClient(t, nil, limit+" > RETRY(3, waitDuration:1ms"+c.keys+")")
		req := request(t, c.method, server.URL, strings.NewReader("pay 10"))
		if c.header != nil {
			req.Header = c.header
		}
		got := client.do(req)
		if n := len(server.Requests()); n != c.want || string(server.Requests()[n-1].Body) != "pay 10" {
			t.Errorf("%+v: sent %d times", c, n)
		}
		if c.want > 1 {
			continue
		}
		if e := client.seen(rebound.EventGiveUp)[0]; e.Reason != rebound.ReasonUnsafe || !strings.Contains(e.Err.Error(), "RETRY's methods") {
			t.Errorf("%+v: the event is %+v", c, e)
		}
		if got.status != c.reply.Status || got.status == 0 &&
			(!reboundhttp.OutcomeUnknown(got.err) || !strings.Contains(got.err.Error(), "outcome is unknown")) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAWriteThatNeverLeftIsResent(t *testing.T) {
	c := newClient(t, nil, quick)
	if err := c.do(request(t, "POST", refusingURL(t), stream(strings.NewReader("pay")))).err; c.attempts() != 3 || reboundhttp.OutcomeUnknown(err) {
		t.Errorf("%d attempts: %v", c.attempts(), err)
	}
	// A TLS handshake that never ends: the request has no connection yet.
	c = newClient(t, nil, "TIMEOUT(30ms) > "+quick)
	silent := rawServer(t, func(net.Conn) { <-t.Context().Done() })
	if err := c.do(request(t, "POST", "https://"+silent, nil)).err; !errors.Is(err, rebound.ErrTimeout) || c.attempts() != 3 {
		t.Errorf("%d attempts: %v", c.attempts(), err)
	}
}

func TestADialErrorDoesNotProveThatNoEarlierCopyLeft(t *testing.T) {
	server, refusing, inner := scripted(t, reply{Fault: reboundtest.Reset}), refusingURL(t), &http.Transport{}
	failover := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if resp, err := inner.RoundTrip(r); err == nil {
			return resp, nil
		}
		return inner.RoundTrip(request(t, r.Method, refusing, nil).WithContext(r.Context()))
	})
	if err := newClient(t, failover, quick).do(request(t, "POST", server.URL, nil)).err; len(server.Requests()) != 1 || !reboundhttp.OutcomeUnknown(err) {
		t.Errorf("sent %d times: %v", len(server.Requests()), err)
	}
}

func TestAPolicyAroundTheCallDoesNotRepeatAnUnknownOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		line string
		opts []reboundhttp.Option
		want int
	}{
		"with RETRY":    {quick, nil, 1},
		"without":       {"CB", nil, 1},
		"an added key":  {quick, []reboundhttp.Option{reboundhttp.WithIdempotencyKeys("127.0.0.1")}, 3},
		"listed method": {"RETRY(1, methods:POST)", nil, 1},
	} {
		server, client := scripted(t, reply{Fault: reboundtest.Reset}), newClient(t, nil, c.line, c.opts...)
		err := rebound.MustParse(quick).Run(t.Context(), func(ctx context.Context) error {
			return client.do(request(t, "POST", server.URL, nil).WithContext(ctx)).err
		})
		if len(server.Requests()) != c.want {
			t.Errorf("%s: sent %d times: %v", name, len(server.Requests()), err)
		}
	}
}

func TestAddedKeysAreOnePerCallAndOnlyForListedHosts(t *testing.T) {
	listed, other := scripted(t, reply{Status: 503}), scripted(t, reply{Status: 503})
	c := newClient(t, nil, "RETRY(2, waitDuration:0)", reboundhttp.WithIdempotencyKeys(strings.TrimPrefix(listed.URL, "http://")))
	req, own := request(t, "POST", listed.URL, nil), request(t, "POST", listed.URL, nil)
	own.Header.Set("Idempotency-Key", "mine")
	for _, r := range []*http.Request{req, req, own, request(t, "GET", listed.URL, nil), request(t, "POST", other.URL, nil)} {
		c.do(r)
	}
	var k []string
	for _, r := range append(listed.Requests(), other.Requests()...) {
		k = append(k, r.Header.Get("Idempotency-Key"))
	}
	if len(k) != 9 || len(k[0]) != 36 || k[0] != k[1] || k[1] == k[2] || k[2] != k[3] || strings.Join(k[4:], "") != "minemine" || len(req.Header) != 0 {
		t.Errorf("keys %q; the caller's header is %v", k, req.Header)
	}
}

// answerIt, in place of an error code, has a stream answered with 200.
const answerIt = 0

// resettingHTTP2 speaks just enough HTTP/2 to reset each stream, once it has all
// arrived, with the next of the error codes. The last repeats.
func resettingHTTP2(t *testing.T, codes ...uint32) (url string, base http.RoundTripper, streams *atomic.Int32) {
	const data, headers, reset, settings, endStream = 0, 1, 3, 4, 1
	streams = new(atomic.Int32)
	s := httptest.NewUnstartedServer(nil)
	s.EnableHTTP2 = true
	s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = io.CopyN(io.Discard, conn, 24) // the preface
		_, _ = conn.Write([]byte{0, 0, 0, settings, 0, 0, 0, 0, 0})
		var frame [9]byte
		for {
			if _, err := io.ReadFull(conn, frame[:]); err != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(frame[:])>>8))
			if (frame[3] == data || frame[3] == headers) && frame[4]&endStream != 0 {
				code := codes[min(int(streams.Add(1)), len(codes))-1]
				if code == answerIt {
					const endHeaders, status200 = 4, 0x88
					_, _ = conn.Write(append(append([]byte{0, 0, 1, headers, endHeaders | endStream}, frame[5:]...), status200))
					continue
				}
				_, _ = conn.Write(binary.BigEndian.AppendUint32(append([]byte{0, 0, 4, reset, 0}, frame[5:]...), code))
			}
		}
	}}
	s.StartTLS()
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s.URL, s.Client().Transport, streams
}

func TestHTTP2DoesNotResendAWriteBehindThePolicysBack(t *testing.T) {
	const protocolError, refusedStream = 1, 7
	for _, c := range []struct {
		code uint32
		body string
		want int32
	}{{protocolError, "pay", 1}, {protocolError, "", 1}, {refusedStream, "pay", 3 * 4}} {
		url, base, streams := resettingHTTP2(t, c.code)
		err := newClient(t, base, "TIMEOUT(1100ms) > "+quick).do(request(t, "POST", url, strings.NewReader(c.body))).err
		if streams.Load() != c.want || reboundhttp.OutcomeUnknown(err) != (c.want == 1) {
			t.Errorf("%+v: sent %d times: %v", c, streams.Load(), err)
		}
	}
}

func TestAWriteWithNoBodyThatIsRefusedIsResent(t *testing.T) {
	const protocolError, refusedStream = 1, 7
	for _, c := range []struct {
		codes   []uint32
		unknown bool
	}{{[]uint32{refusedStream, answerIt}, false}, {[]uint32{refusedStream, protocolError}, true}} {
		url, base, streams := resettingHTTP2(t, c.codes...)
		client := newClient(t, base, quick)
		got := client.do(request(t, "POST", url, nil))
		if streams.Load() != 2 || client.attempts() != 1 || reboundhttp.OutcomeUnknown(got.err) != c.unknown || (got.status == 200) == c.unknown {
			t.Errorf("%+v: sent %d times: %v", c, streams.Load(), got)
		}
	}
}

func TestABaseThatSignsAlwaysHasGetBody(t *testing.T) {
	const protocolError, refusedStream = 1, 7
	url, base, streams := resettingHTTP2(t, answerIt, answerIt, refusedStream, answerIt, protocolError)
	for _, passesItOn := range []bool{false, true} {
		c := newClient(t, roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if _, err := req.GetBody(); err != nil {
				return nil, err
			}
			if req = req.Clone(req.Context()); !passesItOn {
				req.GetBody = nil
			}
			return base.RoundTrip(req)
		}), quick)
		for range 3 {
			before := streams.Load()
			got := c.do(request(t, "POST", url, strings.NewReader("pay")))
			if passesItOn && (!reboundhttp.OutcomeUnknown(got.err) || streams.Load() != before+1) || !passesItOn && got.status != 200 {
				t.Errorf("passes it on %v: %v after %d streams", passesItOn, got, streams.Load()-before)
			}
		}
	}
}

func TestAWriteThatIsRefusedIsResentThroughAWrapper(t *testing.T) {
	url, base, _ := resettingHTTP2(t, answerIt, 7, answerIt)
	c := newClient(t, roundTripFunc(base.RoundTrip), "RETRY(1)")
	for range 2 {
		if got := c.do(request(t, "POST", url, strings.NewReader("pay"))); got.status != 200 {
			t.Error(got)
		}
	}
}

func TestAnUnknownOutcomeSurvivesRedirectsAndClientTimeout(t *testing.T) {
	reset := scripted(t, reply{Fault: reboundtest.Reset})
	seeOther := reply{Status: 303, Header: header("Location", reset.URL)}
	for name, c := range map[string]struct {
		reply   reply
		prepare func(*client)
	}{
		"redirect fails":   {seeOther, func(*client) {}},
		"redirect refused": {seeOther, func(c *client) { c.policy.For(strings.TrimPrefix(reset.URL, "http://")).ForceOpen() }},
		"Client.Timeout":   {reply{Fault: reboundtest.Stall}, func(c *client) { c.Timeout = 500 * ms }},
	} {
		server, client := scripted(t, c.reply), newClient(t, nil, quick+" > CB")
		c.prepare(client)
		var last error
		err := rebound.MustParse(quick).Run(t.Context(), func(ctx context.Context) error {
			last = client.do(request(t, "POST", server.URL, nil).WithContext(ctx)).err
			return last
		})
		if len(server.Requests()) != 1 || !reboundhttp.OutcomeUnknown(last) || !reboundhttp.OutcomeUnknown(err) || errors.Is(last, rebound.ErrRejected) {
			t.Errorf("%s: sent %d times: %v", name, len(server.Requests()), err)
		}
	}
}

func TestHTTP1DoesNotResendAWriteBehindThePolicysBack(t *testing.T) {
	for _, h := range []http.Header{header("Idempotency-Key", ""), header("X-Idempotency-Key", "k")} {
		server, c := scripted(t, reply{}, reply{Fault: reboundtest.Reset}, reply{}), newClient(t, nil, quick)
		c.get(server.URL) // net/http resends only on a connection that it has used
		req := request(t, "POST", server.URL, strings.NewReader("pay"))
		req.Header = h
		err := c.do(req).err
		if got := server.Requests(); len(got) != 2 || !reboundhttp.OutcomeUnknown(err) || got[1].Header.Get("X-Idempotency-Key") != h.Get("X-Idempotency-Key") {
			t.Errorf("%v: %d requests: %v", h, len(got), err)
		}
	}
}

func TestALater429DoesNotHideThatAWriteWithAnAddedKeyMayHaveActed(t *testing.T) {
	for first, unknown := range map[int]bool{503: true, 429: false} {
		server := scripted(t, reply{Status: first}, reply{Status: 429})
		got := newClient(t, nil, quick, reboundhttp.WithIdempotencyKeys("127.0.0.1")).do(request(t, "POST", server.URL, nil))
		if reboundhttp.OutcomeUnknown(got.err) != unknown || (got.status == 429) == unknown {
			t.Errorf("after %d: %v", first, got)
		}
	}
}

func TestABaseTransportMayFetchATokenFirst(t *testing.T) {
	var paid atomic.Int32
	onBothProtocols(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/pay" {
			paid.Add(1)
		}
	}, func(t *testing.T, url string, base http.RoundTripper) {
		withToken := roundTripFunc(func(r *http.Request) (*http.Response, error) {
			token, err := base.RoundTrip(request(t, "POST", url+"/token", strings.NewReader("grant")).WithContext(r.Context()))
			if err != nil {
				return nil, err
			}
			_ = token.Body.Close()
			return base.RoundTrip(r)
		})
		if got := newClient(t, withToken, quick).do(request(t, "POST", url+"/pay", strings.NewReader("10"))); got.status != 200 {
			t.Error(got)
		}
	})
	t.Cleanup(func() {
		if paid.Load() != 2 {
			t.Errorf("%d payments over two protocols", paid.Load())
		}
	})
}

func TestAWriteWhoseAnswerBreaksIsUnknown(t *testing.T) {
	for _, c := range []struct {
		method  string
		header  http.Header
		status  int
		unknown bool
	}{
		{"POST", nil, 200, true},
		{"POST", nil, 500, true},
		{"POST", header("Idempotency-Key", "k"), 201, true},
		{"POST", nil, 429, false},
		{"PUT", nil, 200, false},
		{"GET", nil, 200, false},
	} {
		server, req := scripted(t, reply{Status: c.status, Fault: reboundtest.Truncate}), request(t, c.method, "http://unset", nil)
		req.URL.Host, req.Host = strings.TrimPrefix(server.URL, "http://"), ""
		maps.Copy(req.Header, c.header)
		got := newClient(t, nil, "CB").do(req)
		if !errors.Is(got.bodyErr, io.ErrUnexpectedEOF) || errors.Is(got.bodyErr, rebound.ErrOutcomeUnknown) != c.unknown {
			t.Errorf("%+v: %v", c, got)
		}
	}
}

func TestARefusalAfterARedirectDoesNotSayThatTheWriteWasNotMade(t *testing.T) {
	for redirect, unknown := range map[int]bool{302: true, 303: true, 307: false} {
		server := scripted(t, reply{Status: redirect, Header: header("Location", "/next")}, reply{Status: 429})
		got := newClient(t, nil, quick).do(request(t, "POST", server.URL, nil))
		if errors.Is(got.err, rebound.ErrOutcomeUnknown) != unknown || (got.status == 429) == unknown {
			t.Errorf("after %d: %v", redirect, got)
		}
	}
}

func TestAWriteWhoseRedirectComesToNothingIsUnknown(t *testing.T) {
	for name, script := range map[string][]reply{
		"a bad address": {{Status: 303, Header: header("Location", "/50%off")}},
		"a loop":        {{Status: 302, Header: header("Location", "/login")}},
		"a failure":     {{Status: 303, Header: header("Location", "/order")}, {Status: 503}},
	} {
		c := &client{Client: reboundhttp.NewClient(rebound.MustParse(quick))}
		if got := c.do(request(t, "POST", scripted(t, script...).URL, nil)); !errors.Is(got.err, rebound.ErrOutcomeUnknown) {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestAWriteWhoseMethodTheBaseChangesIsNotResent(t *testing.T) {
	url, base, streams := resettingHTTP2(t, 1)
	c := newClient(t, roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Method = http.MethodPost
		return base.RoundTrip(req)
	}), quick)
	for _, body := range []io.Reader{strings.NewReader("pay"), strings.NewReader("pay"), nil} {
		streams.Store(0)
		if a := c.do(request(t, http.MethodPatch, url, body)); !reboundhttp.OutcomeUnknown(a.err) || streams.Load() != 1 {
			t.Errorf("%v after %d streams", a.err, streams.Load())
		}
	}
}

func TestAWriteThatIsTurnedAwayIsResentUnderTwoPolicies(t *testing.T) {
	url, base, streams := resettingHTTP2(t, 7)
	inner := newClient(t, base, "TIMEOUT(900ms)")
	if newClient(t, inner.Transport, "RETRY(1)").do(request(t, http.MethodPost, url, strings.NewReader("pay"))); streams.Load() < 2 {
		t.Errorf("%d streams", streams.Load())
	}
}
