package reboundgrpc_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

const ownRetries = `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 3, "initialBackoff": "0.01s", "maxBackoff": "0.01s",
	"backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE", "DEADLINE_EXCEEDED", "ABORTED"]}}]}`

func TestGRPCsOwnRetriesObeyAGuardWhoseHandlerIsSpent(t *testing.T) {
	aborted := status.Error(codes.Aborted, "conflict")
	for _, c := range []struct {
		name string
		call job // the handler's own, under a policy
		then func(ctx context.Context, ofCall error) error
		want int32
	}{
		{"its call succeeded", well, func(context.Context, error) error { return unavailable }, 3},
		{"its call gave up", down, func(context.Context, error) error { return unavailable }, 1},
		{"its time then ran out", down, func(ctx context.Context, _ error) error { return stuck(ctx) }, 1},
		{"it has a conflict of its own", down, func(context.Context, error) error { return aborted }, 3},
		{"it passes on a conflict", func(context.Context) error { return aborted }, func(_ context.Context, err error) error { return err }, 1},
	} {
		for _, kind := range []byte("us") {
			synctest.Test(t, func(t *testing.T) {
				var calls atomic.Int32
				do := func(ctx context.Context) error {
					calls.Add(1)
					return c.then(ctx, rebound.MustParse(thrice).Run(ctx, c.call))
				}
				conn := serveOn(t, inMemory, newGuard("TIMEOUT(1s)"), do, asStream(do))(grpc.WithDefaultServiceConfig(ownRetries))
				if err := callBy(kind, conn)(t.Context()); err == nil || calls.Load() != c.want {
					t.Errorf("%s, %c: %d calls, and %v", c.name, kind, calls.Load(), err)
				}
			})
		}
	}
}

func TestASpentHandlerThatIsBlockedAtItsTimeLimitForbidsARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		conn := serveOn(t, inMemory, newGuard("TIMEOUT(1s)"), nil, func(stream grpc.ServerStream) error {
			calls.Add(1)
			_ = rebound.MustParse(thrice).Run(stream.Context(), down)
			return echo(stream)
		})(grpc.WithDefaultServiceConfig(ownRetries))
		if _, err := readAll(must(conn.NewStream(t.Context(), bidi, streamMethod))); status.Code(err) != codes.DeadlineExceeded || calls.Load() != 1 {
			t.Errorf("%d calls, and %v", calls.Load(), err)
		}
	})
}

func TestTimeoutDoesNotCutAFlowingStreamAtTheFarEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		conn := serveOn(t, inMemory, newGuard("BULKHEAD(auto)"), nil, func(stream grpc.ServerStream) error {
			for range 10 {
				time.Sleep(500 * time.Millisecond)
				_ = stream.SendMsg(wrapperspb.String(""))
			}
			deadline, _ := stream.Context().Deadline()
			return stream.SendMsg(wrapperspb.String(deadline.Sub(began).String()))
		})(under("DEADLINE(1m) > TIMEOUT(1s)")...)
		if seen, err := streaming(t.Context(), conn, streamMethod); err != nil || seen != "1m0s" {
			t.Errorf("the server had %q, and the client got %v", seen, err)
		}
	})
}

func TestAPriorityIsSentAndBelievedOnlyOnRequest(t *testing.T) {
	sends := []reboundgrpc.ClientOption{reboundgrpc.SendPriority()}
	for _, c := range []struct {
		client       []reboundgrpc.ClientOption
		by           func(context.Context) rebound.Priority
		copied       string
		caller, want rebound.Priority
	}{
		{sends, reboundgrpc.PriorityMetadata, "critical", rebound.Low, rebound.Low},
		{sends, reboundgrpc.PriorityMetadata, "critical", rebound.Normal, rebound.Normal},
		{sends, nil, "critical", rebound.Critical, rebound.Normal},
		{nil, reboundgrpc.PriorityMetadata, "", rebound.High, rebound.Normal},
		{nil, reboundgrpc.PriorityMetadata, "HIGH", rebound.Normal, rebound.High},
		{nil, reboundgrpc.PriorityMetadata, "urgent", rebound.Normal, rebound.Normal},
	} {
		do := func(ctx context.Context) error { return fmt.Errorf("%v", rebound.PriorityOf(ctx)) }
		guard := must(reboundgrpc.NewServer(rebound.MustParse("BULKHEAD(auto)"), reboundgrpc.PriorityBy(c.by)))
		conn := serveOn(t, loopback, guard, do, asStream(do))(under("RETRY(1)", c.client...)...)
		ctx := rebound.WithPriority(t.Context(), c.caller)
		if c.copied != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "Rebound-Priority", c.copied)
		}
		for _, kind := range []byte("us") {
			if got := status.Convert(callBy(kind, conn)(ctx)).Message(); got != c.want.String() {
				t.Errorf("%+v, %c: %s", c, kind, got)
			}
		}
	}
}

func TestAGuardsQueueServesTheHigherPriorityFirst(t *testing.T) {
	for _, kind := range []byte("us") {
		synctest.Test(t, func(t *testing.T) {
			var served []rebound.Priority
			do := func(ctx context.Context) error {
				served = append(served, rebound.PriorityOf(ctx))
				time.Sleep(time.Second)
				return nil
			}
			guard := must(reboundgrpc.NewServer(rebound.MustParse("BULKHEAD(1, queue:9)"), reboundgrpc.PriorityBy(reboundgrpc.PriorityMetadata)))
			call := callBy(kind, serveOn(t, inMemory, guard, do, asStream(do))(under("RETRY(1)", reboundgrpc.SendPriority())...))
			var callers sync.WaitGroup
			for _, priority := range []rebound.Priority{rebound.Normal, rebound.Low, rebound.Normal, rebound.Critical} {
				callers.Go(func() { _ = call(rebound.WithPriority(t.Context(), priority)) })
				synctest.Wait()
			}
			if callers.Wait(); !slices.Equal(served, []rebound.Priority{rebound.Normal, rebound.Critical, rebound.Normal, rebound.Low}) {
				t.Errorf("%c: %v", kind, served)
			}
		})
	}
}
