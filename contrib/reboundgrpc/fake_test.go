package reboundgrpc_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

var injections = []struct {
	line     string
	code     codes.Code
	attempts int32 // under RETRY(2)
	opens    bool
}{
	{"FAULT(100%)", codes.Unavailable, 2, true},
	{"FAULT(100%, status:502)", codes.Unavailable, 2, true},
	{"FAULT(100%, status:404)", codes.NotFound, 1, false},
	{"FAULT(100%, status:429)", codes.ResourceExhausted, 1, false},
	{"FAULT(100%, status:500)", codes.Internal, 1, true},
	{"FAULT(100%, status:504)", codes.DeadlineExceeded, 1, true},
	{"FAULT(100%, status:418)", codes.Unknown, 1, true},
}

func countingAttempts(n *atomic.Int32) rebound.Option {
	return rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		if e.Kind == rebound.EventAttempt {
			n.Add(1)
		}
	})
}

func TestAClientsFaultIsTheCodeOfItsStatusAndSendsNothing(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		s := serve(t, failing())
		for _, c := range injections {
			var attempts atomic.Int32
			p := rebound.MustParse("RETRY(2, waitDuration:0) > CB(minCalls:1, shadow:true, wait:1h) > "+c.line, countingAttempts(&attempts))
			_, err := call(t.Context(), dial(t, s, p), method)
			if status.Code(err) != c.code || !errors.Is(err, rebound.ErrInjected) || reboundgrpc.OutcomeUnknown(err) ||
				attempts.Load() != c.attempts || (p.BreakerState() == breaker.Open) != c.opens {
				t.Errorf("%s: %v, after %d attempts, with the breaker %v", c.line, err, attempts.Load(), p.BreakerState())
			}
		}
		_, err := call(t.Context(), dial(t, s, rebound.MustParse("TIMEOUT(5ms) > FAULT(100%, delay:1h)")), method)
		if status.Code(err) != codes.DeadlineExceeded || reboundgrpc.OutcomeUnknown(err) || s.calls.Load() != 0 {
			t.Error(err, s.calls.Load())
		}
	})
}

func TestAWriteAmongFaultsArrivesOnceAndWhole(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		s := serve(t, failing(unavailable, unavailable, unavailable))
		conn := dial(t, s, rebound.MustParse("RETRY(60, waitDuration:0) > FAULT(50%)", rebound.WithSeed(1)))
		for range 10 {
			if got, err := call(t.Context(), conn, method); got != "ab" || err != nil {
				t.Fatal(got, err)
			}
		}
		if s.calls.Load() != 13 {
			t.Error(s.calls.Load())
		}
	})
}

func TestAServersFaultLeavesItsCallerInNoDoubt(t *testing.T) {
	for name, call := range map[string]caller{"/test.Unary/Call": unary, method: streaming} {
		guard := rebound.MustParse("FAULT(0%)")
		interceptors := must(reboundgrpc.NewServer(guard))
		s := serve(t, failing(), grpc.UnaryInterceptor(interceptors.Unary), grpc.StreamInterceptor(interceptors.Stream))
		try := func(line string, code codes.Code, want int32) {
			must(0, guard.Update(line))
			var attempts atomic.Int32
			_, err := call(t.Context(), dial(t, s, rebound.MustParse("RETRY(2, waitDuration:0)", countingAttempts(&attempts))), name)
			if status.Code(err) != code || reboundgrpc.OutcomeUnknown(err) || attempts.Load() != want || s.calls.Load() != 0 {
				t.Errorf("%s, %s: %v, after %d attempts", name, line, err, attempts.Load())
			}
		}
		for _, c := range injections {
			try(c.line, c.code, c.attempts)
		}
		try("TIMEOUT(5ms) > FAULT(100%, delay:1h)", codes.DeadlineExceeded, 1)
	}
}

func TestOnlyARealBreakersProbeDialsAgain(t *testing.T) {
	for _, shadow := range []string{"true", "false"} {
		conn, dials := unreachable(t, "CB(minCalls:1, wait:1ms, shadow:"+shadow+")")
		_, _ = unary(t.Context(), conn, method)
		time.Sleep(5 * time.Millisecond)
		before, began := dials.Load(), time.Now()
		_, _ = unary(t.Context(), conn, method)
		// A probe both dials and waits. A late dial or a slow machine gives only one of the two.
		if probed := dials.Load() > before && time.Since(began) >= 500*time.Millisecond; probed != (shadow == "false") {
			t.Errorf("shadow:%s: %d more dials in %v", shadow, dials.Load()-before, time.Since(began))
		}
	}
}

func TestAnEarlyProbeDialsAgain(t *testing.T) {
	conn, dials := unreachable(t, "CB(minCalls:1)")
	_, _ = unary(t.Context(), conn, method)
	eventually(t, "a call is admitted", func() bool {
		before := dials.Load()
		if _, err := unary(t.Context(), conn, method); errors.Is(err, rebound.ErrOpen) {
			return false
		}
		eventually(t, "it has dialled", func() bool { return dials.Load() > before })
		return true
	})
}

// unreachable returns a connection under a policy, and counts its dials. They all fail, and grpc-go would wait an hour to make another.
func unreachable(t *testing.T, line string) (*grpc.ClientConn, *atomic.Int32) {
	dials := new(atomic.Int32)
	conn := must(grpc.NewClient("passthrough:///down", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: time.Hour, MaxDelay: time.Hour}}),
		grpc.WithUnaryInterceptor(reboundgrpc.UnaryClient(rebound.MustParse(line))),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			dials.Add(1)
			return nil, errors.New("down")
		})))
	t.Cleanup(func() { _ = conn.Close() })
	return conn, dials
}
