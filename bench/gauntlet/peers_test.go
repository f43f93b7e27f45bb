package gauntlet

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/sony/gobreaker/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A peer is another library, set as near as it can be to one of Rebound's policies. It has
// a function for each way that it serves.
type peer struct {
	nearest *policy

	do         func(sender) sender
	transport  func(http.RoundTripper) http.RoundTripper
	middleware func(http.Handler) http.Handler
	grpcClient func() grpc.UnaryClientInterceptor
	grpcServer func() grpc.UnaryServerInterceptor
}

func (p *peer) serves(w *way) bool {
	return map[*way]bool{
		viaDo: p.do != nil, viaHTTP1: p.transport != nil, viaHTTP2: p.transport != nil,
		viaGRPC: p.grpcClient != nil, viaMiddleware: p.middleware != nil, viaGRPCServer: p.grpcServer != nil,
	}[w]
}

var peers = []*policy{
	{name: "failsafe≈default", peer: failsafeClient(byDefault, likeDefault[any], likeDefault[*http.Response])},
	{name: "retryablehttp", peer: &peer{nearest: byDefault, transport: retryable}},
	{name: "failsafe≈headline", peer: failsafeClient(headline, likeHeadline[any], likeHeadline[*http.Response])},
	{name: "gobreaker", peer: &peer{nearest: breakerAlone, do: gobreakerDo, transport: gobreakerTransport}},
	{name: "failsafe≈guard", peer: &peer{
		nearest: guard,
		middleware: func(next http.Handler) http.Handler {
			return failsafehttp.NewHandler(next, likeGuard(httpFailure)...)
		},
		grpcServer: func() grpc.UnaryServerInterceptor {
			return failsafegrpc.NewUnaryServerInterceptor(likeGuard(failure)...)
		},
	}},
}

// failure and httpFailure tell a peer's breaker what Rebound's knows: that throttling is no failure.
func failure(_ any, err error) bool {
	return err != nil && !errors.Is(err, errThrottled) && status.Code(err) != codes.ResourceExhausted
}

func httpFailure(resp *http.Response, err error) bool {
	return err != nil || resp != nil && resp.StatusCode >= 500
}

// A recipe finishes an adapter's own retry policy, and adds the other policies.
type recipe[R any] func(retry retrypolicy.Builder[R], failure func(R, error) bool) []failsafe.Policy[R]

func likeDefault[R any](retry retrypolicy.Builder[R], _ func(R, error) bool) []failsafe.Policy[R] {
	// 100 ms, give or take all of it, is full jitter on 200 ms.
	return []failsafe.Policy[R]{retry.WithMaxAttempts(4).WithBackoff(100*ms, time.Minute).WithJitterFactor(1).
		WithBudget(budget.NewBuilder().WithMaxRate(0.1).WithMinConcurrency(20).Build()).Build()}
}

func likeHeadline[R any](retry retrypolicy.Builder[R], failure func(R, error) bool) []failsafe.Policy[R] {
	return append([]failsafe.Policy[R]{retry.WithMaxAttempts(3).WithDelay(time.Second).Build()}, likeGuard(failure)...)
}

func likeGuard[R any](failure func(R, error) bool) []failsafe.Policy[R] {
	return []failsafe.Policy[R]{
		circuitbreaker.NewBuilder[R]().HandleIf(failure).WithFailureThresholdRatio(50, 100).WithDelay(time.Second).WithSuccessThreshold(3).Build(),
		timeout.New[R](3 * time.Second),
	}
}

func failsafeClient(nearest *policy, plain recipe[any], overHTTP recipe[*http.Response]) *peer {
	return &peer{
		nearest: nearest,
		do: func(serve sender) sender {
			retry := retrypolicy.NewBuilder[any]().WithDelayFunc(func(e failsafe.ExecutionAttempt[any]) time.Duration {
				if errors.Is(e.LastError(), errThrottled) {
					return time.Second
				}
				return -1 // its own schedule
			})
			executor := failsafe.With(plain(retry, failure)...)
			return func(ctx context.Context, id int) error {
				return executor.WithContext(ctx).RunWithExecution(func(e failsafe.Execution[any]) error { return serve(e.Context(), id) })
			}
		},
		transport: func(base http.RoundTripper) http.RoundTripper {
			return failsafehttp.NewRoundTripper(base, overHTTP(failsafehttp.NewRetryPolicyBuilder(), httpFailure)...) //nolint:bodyclose // policies
		},
		grpcClient: func() grpc.UnaryClientInterceptor {
			retry := failsafegrpc.NewRetryPolicyBuilder[any]().HandleErrors(timeout.ErrExceeded, circuitbreaker.ErrOpen)
			return failsafegrpc.NewUnaryClientInterceptor(plain(retry, failure)...)
		},
	}
}

func retryable(base http.RoundTripper) http.RoundTripper {
	client := retryablehttp.NewClient()
	client.HTTPClient, client.Logger = &http.Client{Transport: base}, nil
	client.RetryMax, client.RetryWaitMin, client.RetryWaitMax = 3, 200*ms, time.Minute
	return &retryablehttp.RoundTripper{Client: client}
}

// gobreaker has no window of calls. So it judges the rate over its first hundred, and then a run of half as many.
func newGobreaker() *gobreaker.TwoStepCircuitBreaker[any] {
	return gobreaker.NewTwoStepCircuitBreaker[any](gobreaker.Settings{
		MaxRequests: 3, Timeout: time.Second,
		IsExcluded: func(err error) bool { return errors.Is(err, errThrottled) || errors.Is(err, context.Canceled) },
		ReadyToTrip: func(c gobreaker.Counts) bool {
			return c.ConsecutiveFailures >= 50 || c.Requests >= 5 && c.Requests <= 100 && 2*c.TotalFailures >= c.Requests
		},
	})
}

func gobreakerDo(serve sender) sender {
	breaker := newGobreaker()
	return func(ctx context.Context, id int) error {
		done, err := breaker.Allow()
		if err == nil {
			err = serve(ctx, id)
			done(err)
		}
		return err
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func gobreakerTransport(base http.RoundTripper) http.RoundTripper {
	breaker := newGobreaker()
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		done, err := breaker.Allow()
		if err != nil {
			return nil, err
		}
		resp, err := base.RoundTrip(req)
		switch {
		case httpFailure(resp, err):
			done(errFailed)
		case resp.StatusCode == http.StatusTooManyRequests:
			done(errThrottled)
		default:
			done(nil)
		}
		return resp, err
	})
}
