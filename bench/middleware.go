package bench

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/go-chi/httprate"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

type middleware = func(http.Handler) http.Handler

func middlewareRows() []Row {
	limited := func(name string, clients int, target float64) Row {
		return Row{Name: name, Floor: served(clients, unguarded), Targets: []Target{{"httprate", target}, {Fastest, 1}}, Contenders: []Contender{
			{"rebound", served(clients, reboundMiddleware("LIMIT(1000000000/min)"))},
			{"httprate", served(clients, httprateByAddress())},
			{"httprate with no headers", served(clients, httprateByAddress(httprate.WithResponseHeaders(httprate.ResponseHeaders{})))},
		}, Bare: []Contender{{"a copy of the request", served(clients, copying)}}}
	}
	return []Row{
		limited("Middleware, LIMIT by address, added", 1, 4),
		limited("Middleware, LIMIT for 10,000 addresses, added", 10_000, 1),
		{Name: "Middleware, TIMEOUT > BULKHEAD, added", Floor: served(1, unguarded), Targets: []Target{{Fastest, 1}}, Contenders: []Contender{
			{"rebound", served(1, reboundMiddleware("TIMEOUT(3s) > BULKHEAD(10)"))},
			{"failsafe", served(1, func(*testing.B) middleware {
				return func(next http.Handler) http.Handler {
					return failsafehttp.NewHandler(next, failsafeHTTPTimeout(), bulkhead.New[*http.Response](10)) //nolint:bodyclose // a policy
				}
			})},
		}},
	}
}

func httprateByAddress(opts ...httprate.Option) func(*testing.B) middleware {
	return func(*testing.B) middleware {
		return httprate.LimitBy(1e9, time.Minute, httprate.KeyByIP, opts...) //nolint:staticcheck // the peer's address is what both go by
	}
}

func unguarded(*testing.B) middleware { return func(next http.Handler) http.Handler { return next } }

// copying is the least that a guard does, if its handler's calls are to find it in their context.
func copying(*testing.B) middleware {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { next.ServeHTTP(w, req.WithContext(req.Context())) })
	}
}

func reboundMiddleware(line string) func(*testing.B) middleware {
	return func(b *testing.B) middleware {
		guard, err := reboundhttp.Middleware(rebound.MustParse(line))
		if err != nil {
			b.Fatal(err)
		}
		return guard
	}
}

// A sink is a ResponseWriter that keeps nothing but its header.
type sink struct{ header http.Header }

func (s *sink) Header() http.Header       { return s.header }
func (*sink) WriteHeader(int)             {}
func (*sink) Write(p []byte) (int, error) { return len(p), nil }

// served has clients take turns at a handler that answers with a few bytes.
func served(clients int, build func(*testing.B) middleware) func(*testing.B) {
	return func(b *testing.B) {
		calls, answer := 0, []byte("ok")
		handler := build(b)(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls++
			_, _ = w.Write(answer)
		}))
		addresses := make([]string, clients)
		for i := range addresses {
			addresses[i] = fmt.Sprintf("10.1.%d.%d:41234", i/250, i%250)
		}
		w := &sink{http.Header{}}
		req := (&http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/"}, Header: http.Header{}, Body: http.NoBody, ProtoMajor: 1}).WithContext(b.Context())
		b.ResetTimer()
		for i := range b.N {
			req.RemoteAddr = addresses[i%clients]
			handler.ServeHTTP(w, req)
		}
		expect(b, calls, 1)
	}
}
