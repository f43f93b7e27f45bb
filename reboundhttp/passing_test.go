package reboundhttp_test

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rebound-go/rebound/reboundhttp"
)

// A summing body fills in its request's trailer as it ends.
type summing struct {
	io.Reader
	trailer http.Header
}

func (s summing) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil {
		s.trailer.Set("Sum", "42")
	}
	return n, err
}

func TestATrailerThatTheBodyFillsInGoesWithEveryAttempt(t *testing.T) {
	var calls [3]atomic.Int32 // by protocol
	onBothProtocols(t, func(w http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); string(body) != "data" || req.Trailer.Get("Sum") != "42" {
			t.Errorf("%q %v", body, req.Trailer)
		}
		if calls[req.ProtoMajor].Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}, func(t *testing.T, url string, base http.RoundTripper) {
		trailer := http.Header{"Sum": nil}
		req := request(t, http.MethodPut, url, summing{strings.NewReader("data"), trailer})
		req.Trailer = trailer
		c := newClient(t, base, quick)
		if c.do(req); c.attempts() != 2 {
			t.Error(c.attempts(), "attempts")
		}
	})
}

func TestACallersTraceHearsAllThatOursDoes(t *testing.T) {
	onBothProtocols(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusEarlyHints) }, func(t *testing.T, url string, base http.RoundTripper) {
		var heard sync.Map
		hear := func(hook string) { heard.Store(hook, true) }
		req := request(t, http.MethodPost, url, strings.NewReader("{}"))
		newClient(t, base, "TIMEOUT(1m)").do(req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
			GetConn:              func(string) { hear("GetConn") },
			GotConn:              func(httptrace.GotConnInfo) { hear("GotConn") },
			ConnectStart:         func(_, _ string) { hear("ConnectStart") },
			WroteHeaderField:     func(string, []string) { hear("WroteHeaderField") },
			WroteHeaders:         func() { hear("WroteHeaders") },
			GotFirstResponseByte: func() { hear("GotFirstResponseByte") },
			Got1xxResponse: func(int, textproto.MIMEHeader) error {
				hear("Got1xxResponse")
				return nil
			},
		})))
		for _, hook := range []string{"GetConn", "GotConn", "ConnectStart", "WroteHeaderField", "WroteHeaders", "GotFirstResponseByte", "Got1xxResponse"} {
			if _, ok := heard.Load(hook); !ok {
				t.Error(hook, "was not called")
			}
		}
	})
}

func TestAPathWithDotsIsMovedAmongEndpointsThatHaveNoPath(t *testing.T) {
	spare := scripted(t)
	first := refusingURL(t)
	c := newClient(t, nil, quick, reboundhttp.WithEndpoints(reboundhttp.Endpoint{URL: first}, reboundhttp.Endpoint{URL: spare.URL, Replica: true}))
	if c.get(first + "/a/../b"); len(spare.Requests()) != 1 {
		t.Error(c.events)
	}
}
