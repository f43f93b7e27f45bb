package reboundhttp_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

// A tokenTransport adds a token to every request, as oauth2.Transport does.
type tokenTransport struct {
	token string
	next  http.RoundTripper

	mu     sync.Mutex
	seen   []string // each request's method and origin
	closed int
}

func withToken(token string) *tokenTransport {
	return &tokenTransport{token: token, next: &http.Transport{}}
}

func (b *tokenTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	b.mu.Lock()
	b.seen = append(b.seen, req.Method+" "+req.URL.Scheme+"://"+req.URL.Host)
	b.mu.Unlock()
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", b.token)
	return b.next.RoundTrip(req)
}

func (b *tokenTransport) CloseIdleConnections() {
	b.closed++
	(&http.Client{Transport: b.next}).CloseIdleConnections()
}

func (b *tokenTransport) requests() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.seen, ", ")
}

func tokensAt(server *reboundtest.Server) (tokens []string) {
	for _, r := range server.Requests() {
		tokens = append(tokens, r.Header.Get("Authorization"))
	}
	return tokens
}

func TestABaseThatMayAddCredentialsIsRefusedForAnotherProvider(t *testing.T) {
	for want, base := range map[string]http.RoundTripper{
		"is a *reboundhttp_test.tokenTransport": withToken("first-secret"),
		"is a reboundhttp_test.roundTripFunc":   roundTripFunc(withToken("first-secret").RoundTrip),
		"has a client certificate":              &http.Transport{TLSClientConfig: &tls.Config{Certificates: make([]tls.Certificate, 1)}},
		"has a client certificate:": &http.Transport{TLSClientConfig: &tls.Config{
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(tls.Certificate), nil },
		}},
		"has a TLS dialer": &http.Transport{DialTLSContext: new(tls.Dialer).DialContext},
	} {
		first, other, unrelated := scripted(t), scripted(t), scripted(t)
		c := newClient(t, base, quick, reboundhttp.WithEndpoints(endpoint{URL: first.URL}, endpoint{URL: first.URL, Replica: true}, endpoint{URL: other.URL}))
		got := c.do(request(t, "POST", first.URL, strings.NewReader("pay")))
		if text := fmt.Sprint(got.err); !strings.Contains(text, "endpoint 3 of 3") || !strings.Contains(text, want) || reboundhttp.OutcomeUnknown(got.err) {
			t.Errorf("%s: %v", want, got)
		}
		if sent, elsewhere := len(first.Requests())+len(other.Requests()), c.get(unrelated.URL); sent != 0 || elsewhere.status != 200 {
			t.Errorf("%s: %d were sent, and another host gave %v", want, sent, elsewhere)
		}
	}
}

func TestAPlainBaseKeepsItsRootsAndDialerForEveryEndpoint(t *testing.T) {
	other, base := start(t, true, ok)
	var dials atomic.Int32
	base.(*http.Transport).DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	first := scripted(t, reply{Status: 503})
	if got := newClient(t, base, slowly, reboundhttp.WithEndpoints(endpoint{URL: first.URL}, endpoint{URL: other})).get(first.URL); got.status != 200 || dials.Load() != 2 {
		t.Error(got, dials.Load())
	}
}

// The race detector is the judge here: a transport's first request sets its TLSClientConfig.
func TestABaseMayBeInUseWhileItIsCheckedForCredentials(t *testing.T) {
	first, base := scripted(t), &http.Transport{}
	var inUse sync.WaitGroup
	inUse.Go(base.CloseIdleConnections) // which sets it up as a request does
	c := newClient(t, base, quick, reboundhttp.WithEndpoints(endpoint{URL: first.URL}, endpoint{URL: scripted(t).URL}))
	inUse.Wait()
	if got := c.get(first.URL); got.status != 200 {
		t.Error(got)
	}
}

func TestAWrapperThatIsTheDefaultTransportServesEveryEndpoint(t *testing.T) {
	wrapper, standard := withToken("for-all"), http.DefaultTransport
	http.DefaultTransport = wrapper
	defer func() { http.DefaultTransport = standard }()
	first, other := scripted(t, reply{Status: 503}), scripted(t)
	if got := newClient(t, wrapper, slowly, reboundhttp.WithEndpoints(endpoint{URL: first.URL}, endpoint{URL: other.URL})).get(first.URL); got.status != 200 {
		t.Error(got)
	}
}

func TestEachEndpointGetsOnlyTheCredentialsOfItsOwnTransport(t *testing.T) {
	first, replica, other, trusted := scripted(t, reply{Status: 503}), scripted(t, reply{Status: 503}), scripted(t, reply{Status: 503}), scripted(t)
	base, firsts, others := withToken("base"), withToken("first"), withToken("other")
	c := newClient(t, base, "RETRY(4)", reboundhttp.WithEndpoints(
		endpoint{URL: first.URL, Transport: firsts}, endpoint{URL: replica.URL, Replica: true},
		endpoint{URL: other.URL, Transport: others}, endpoint{URL: trusted.URL, Transport: base},
	))
	got := c.do(request(t, "PUT", first.URL, strings.NewReader("content")))
	if seen := fmt.Sprint(tokensAt(first), tokensAt(replica), tokensAt(other), tokensAt(trusted)); got.status != 200 || seen != "[first] [base] [other] [base]" {
		t.Error(got, seen)
	}
	if c.CloseIdleConnections(); base.closed == 0 || firsts.closed != 1 || others.closed != 1 {
		t.Error(base.closed, firsts.closed, others.closed)
	}
}

func TestAClientCertificateIsNotShownToAnotherProvider(t *testing.T) {
	serve := func(code int) (*httptest.Server, *atomic.Int32) {
		var shown atomic.Int32
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			shown.Store(int32(len(r.TLS.PeerCertificates)))
			w.WriteHeader(code)
		}))
		s.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
		s.StartTLS()
		t.Cleanup(s.Close)
		return s, &shown
	}
	first, atFirst := serve(503)
	other, atOther := serve(200)
	base := first.Client().Transport.(*http.Transport)
	base.TLSClientConfig.Certificates = first.TLS.Certificates
	c := newClient(t, base, slowly, reboundhttp.WithEndpoints(endpoint{URL: first.URL}, endpoint{URL: other.URL, Transport: other.Client().Transport}))
	if got := c.get(first.URL); got.status != 200 || atFirst.Load() != 1 || atOther.Load() != 0 {
		t.Error(got, atFirst.Load(), atOther.Load())
	}
}

func TestAHedgeItsRedirectsAndItsContinuationKeepAwayFromTheBase(t *testing.T) {
	var pieces atomic.Int32
	store, secure := start(t, false, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		if pieces.Add(1) == 1 {
			w.Header().Set("Content-Length", "5")
			fmt.Fprint(w, "who")
			return
		}
		w.Header().Set("Content-Range", "bytes 3-4/5")
		w.WriteHeader(http.StatusPartialContent)
		fmt.Fprint(w, "le")
	})
	first := scripted(t, reply{Fault: reboundtest.Stall})
	other := scripted(t, reply{Status: 302, Header: header("Location", "/moved")}, reply{Status: 302, Header: header("Location", store)})
	base, own := withToken("first-secret"), &tokenTransport{token: "other", next: secure}
	c := newClient(t, base, quick+" > HEDGE(300ms)", reboundhttp.WithResume(), reboundhttp.WithEndpoints(endpoint{URL: first.URL}, endpoint{URL: other.URL, Transport: own}))
	if got := c.get(first.URL); got.body != "whole" || got.bodyErr != nil || base.requests() != "GET "+first.URL {
		t.Errorf("%v; the base saw %s, and the endpoint's own transport %s", got, base.requests(), own.requests())
	}
}

func TestASilentConnectionIsRetiredThroughItsEndpointsTransport(t *testing.T) {
	var silent atomic.Value
	other, secure := start(t, true, func(w http.ResponseWriter, r *http.Request) {
		if silent.CompareAndSwap(nil, r.RemoteAddr); silent.Load() == r.RemoteAddr {
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, r.Header.Get("Authorization"))
	})
	first := scripted(t, reply{Status: 429, Header: header("Retry-After", "3600")})
	base, own := withToken("first-secret"), &tokenTransport{token: "other", next: secure}
	c := newClient(t, base, "TIMEOUT(1s) > RETRY(5, waitDuration:1ms)", reboundhttp.WithEndpoints(endpoint{URL: first.URL}, endpoint{URL: other, Transport: own}))
	if got := c.get(first.URL); got.body != "other" || strings.Contains(base.requests(), other) || !strings.Contains(own.requests(), "OPTIONS") {
		t.Errorf("%v; the base saw %s, and the endpoint's own transport %s", got, base.requests(), own.requests())
	}
}
