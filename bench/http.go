package bench

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

// stub answers every request with one response, and no network.
type stub struct {
	resp  http.Response
	calls int
}

func (s *stub) RoundTrip(req *http.Request) (*http.Response, error) {
	s.calls++
	s.resp.StatusCode, s.resp.Body, s.resp.Request = http.StatusOK, http.NoBody, req
	return &s.resp, nil
}

// Each contender is an http.RoundTripper over the stub. That of retryablehttp has
// an http.Client inside it, which is part of what it adds.
func httpRows() []Row {
	floor := get(func(base http.RoundTripper) http.RoundTripper { return base })
	return []Row{
		{Name: "HTTP GET under RETRY(3), added", Floor: floor, Targets: []Target{{"retryablehttp", 3}}, Contenders: transports("RETRY(3)", 0)},
		{Name: "HTTP GET under TIMEOUT > RETRY(3), added", Floor: floor, Targets: []Target{{Peer: Fastest}}, Contenders: transports("TIMEOUT(3s) > RETRY(3)", 3*time.Second)},
		{Name: "HTTP GET to one of three endpoints, added", Floor: floor, Targets: []Target{{Peer: Fastest}}, Contenders: append([]Contender{{"rebound", get(threeReplicas)}}, transports("RETRY(3)", 0)[1:]...)},
	}
}

// threeReplicas has no peer. It is timed beside what they add for a single host.
func threeReplicas(base http.RoundTripper) http.RoundTripper {
	return reboundhttp.NewTransport(base, rebound.MustParse("RETRY(3) > CB(50%)"), reboundhttp.WithEndpoints(reboundhttp.Endpoint{URL: "http://127.0.0.1:1"},
		reboundhttp.Endpoint{URL: "http://127.0.0.1:2", Replica: true}, reboundhttp.Endpoint{URL: "http://127.0.0.1:3", Replica: true}))
}

func transports(line string, limit time.Duration) []Contender {
	return []Contender{
		{"rebound", get(func(base http.RoundTripper) http.RoundTripper {
			return reboundhttp.NewTransport(base, rebound.MustParse(line))
		})},
		{"retryablehttp", get(func(base http.RoundTripper) http.RoundTripper {
			client := retryablehttp.NewClient()
			client.HTTPClient, client.Logger, client.RetryMax = &http.Client{Transport: base, Timeout: limit}, nil, 2
			return &retryablehttp.RoundTripper{Client: client}
		})},
		{"failsafe", get(func(base http.RoundTripper) http.RoundTripper {
			policies := []failsafe.Policy[*http.Response]{failsafehttp.NewRetryPolicyBuilder().Build()} //nolint:bodyclose // a policy, not a response
			if limit > 0 {
				policies = append(policies, timeout.New[*http.Response](limit)) //nolint:bodyclose // as above
			}
			return failsafehttp.NewRoundTripper(base, policies...)
		})},
	}
}

func get(wrap func(http.RoundTripper) http.RoundTripper) func(*testing.B) {
	return func(b *testing.B) {
		base := &stub{}
		transport := wrap(base)
		req := &http.Request{Method: http.MethodGet, URL: &url.URL{Scheme: "http", Host: "127.0.0.1:1"}, Header: http.Header{}}
		b.ResetTimer()
		for range b.N {
			resp, err := transport.RoundTrip(req)
			if err != nil {
				b.Fatal(err)
			}
			_ = resp.Body.Close()
		}
		expect(b, base.calls, 1)
	}
}
