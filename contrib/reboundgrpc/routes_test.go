package reboundgrpc_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
	"github.com/rebound-go/rebound/reboundhttp"
)

func call(ctx context.Context, conn *grpc.ClientConn, method string) error {
	return conn.Invoke(ctx, method, wrapperspb.String(""), new(wrapperspb.StringValue))
}

func TestOneFileRoutesHTTPAndGRPCAndReloadsUnderLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rebound.yaml")
	save := func(version int) {
		text := fmt.Sprintf(`
reads: {match: GET /, pipeline: "RETRY(%d, waitDuration:0s)"}
get: {match: POST /shop.Orders/Get, pipeline: "RETRY(%d, waitDuration:0s)"}
report%[1]d: {match: [GET /reports/, 127.0.0.1/shop.Reports/], pipeline: "RETRY(%[3]d, waitDuration:0s)"}`, 2+version%2, 4+version%2, 6+version%2)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Error(err)
		}
	}
	save(0)
	profiles := must(config.Load(path))
	routes := must(profiles.Routes())

	type attemptsKey struct{}
	count := func(ctx context.Context) { *ctx.Value(attemptsKey{}).(*int)++ }
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer web.Close()
	once := rebound.MustParse("RETRY(1)")
	client := &http.Client{Transport: reboundhttp.NewTransport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		count(req.Context())
		return web.Client().Transport.RoundTrip(req)
	}), once, reboundhttp.WithRoutes(routes))}
	conn := must(grpc.NewClient(serve(t, func(int, grpc.ServerStream) error { return unavailable }).Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(reboundgrpc.UnaryClient(once, reboundgrpc.WithRoutes(routes)),
			func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
				count(ctx)
				return invoke(ctx, method, req, reply, conn, opts...)
			})))
	defer func() { _ = conn.Close() }()
	attempts := func(request string) (n int) {
		ctx := context.WithValue(t.Context(), attemptsKey{}, &n)
		if method, path, isHTTP := strings.Cut(request, " "); isHTTP {
			_ = must(client.Do(must(http.NewRequestWithContext(ctx, method, web.URL+path, nil)))).Body.Close() //nolint:bodyclose // must hides the Close from it
		} else {
			_, _ = unary(ctx, conn, request)
		}
		return n
	}
	least := map[string]int{"GET /orders": 2, "/shop.Orders/Get": 4, "GET /reports/7": 6, "/shop.Reports/Run": 6, "DELETE /orders": 0, "/shop.Orders/Pay": 0}

	var callers sync.WaitGroup
	var working atomic.Int32
	for request, least := range least {
		working.Add(1)
		callers.Go(func() {
			defer working.Add(-1)
			for range 40 {
				if n := attempts(request); n != least && n != least+1 {
					t.Errorf("%s made %d attempts", request, n)
				}
			}
		})
	}
	for version := 1; working.Load() > 0 || version%2 == 1; version++ {
		save(version)
		if err := profiles.Reload(); err != nil {
			t.Error(err)
		}
	}
	callers.Wait()
	for request, least := range least {
		if n := attempts(request); n != least+1 {
			t.Errorf("after the last reload, %s made %d attempts", request, n)
		}
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestRoutesGuardAServerOfEitherKind(t *testing.T) {
	routes := must(must(config.LoadBytes([]byte("pay: {match: [POST /shop.Orders/Pay, 127.0.0.1/pay], limit: 1/h}"))).Routes())
	open := rebound.MustParse("TIMEOUT(1m)")
	guard := must(reboundgrpc.NewServer(open, reboundgrpc.RouteBy(routes)))
	conn := dial(t, serve(t, func(_ int, stream grpc.ServerStream) error { return echo(stream) }, grpc.StreamInterceptor(guard.Stream)), open)
	web := httptest.NewServer(must(reboundhttp.Middleware(open, reboundhttp.RouteBy(routes)))(http.NotFoundHandler()))
	defer web.Close()
	var got []string
	for _, method := range []string{"/shop.Orders/Pay", "/shop.Orders/Pay", "/shop.Orders/Get"} {
		got = append(got, status.Code(call(t.Context(), conn, method)).String())
	}
	for _, path := range []string{"/pay", "/other"} {
		resp := must(web.Client().Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, web.URL+path, nil)))) //nolint:bodyclose // as above
		_ = resp.Body.Close()
		got = append(got, resp.Status[:3])
	}
	if fmt.Sprint(got) != "[OK ResourceExhausted OK 429 404]" {
		t.Error(got)
	}

	retrying := must(must(config.LoadBytes([]byte("a: {match: /, maxAttempts: 2}"))).Routes())
	_, grpcErr := reboundgrpc.NewServer(open, reboundgrpc.RouteBy(retrying))
	_, httpErr := reboundhttp.Middleware(open, reboundhttp.RouteBy(retrying))
	if grpcErr == nil || httpErr == nil {
		t.Errorf("routes that retry guard a server: %v, %v", grpcErr, httpErr)
	}
}

func TestAFunctionPicksThePolicy(t *testing.T) {
	twice, open := rebound.MustParse("RETRY(2, waitDuration:0s)"), rebound.MustParse("TIMEOUT(1m)")
	pick := func(_ context.Context, method string) *rebound.Policy {
		return map[string]*rebound.Policy{"/a/Twice": twice}[method]
	}
	busy := serve(t, func(int, grpc.ServerStream) error { return unavailable })
	conn := dial(t, busy, open, reboundgrpc.WithPolicyBy(pick))
	for method, want := range map[string]int32{"/a/Twice": 4, "/a/Once": 2} {
		_ = call(t.Context(), conn, method)
		if stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, method); err == nil {
			_, _ = readAll(stream)
		}
		if got := busy.calls.Swap(0); got != want {
			t.Errorf("%s: a call and a stream made %d attempts", method, got)
		}
	}
	guard := must(reboundgrpc.NewServer(open, reboundgrpc.PolicyBy(pick)))
	guarded := serve(t, func(_ int, stream grpc.ServerStream) error { return echo(stream) }, grpc.StreamInterceptor(guard.Stream))
	if err := call(t.Context(), dial(t, guarded, open), "/a/Twice"); status.Code(err) != codes.Internal || guarded.calls.Load() > 0 {
		t.Error(err)
	}
}
