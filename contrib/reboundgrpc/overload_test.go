package reboundgrpc_test

import (
	"context"
	"errors"
	"flag"
	"strconv"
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

	"github.com/rebound-go/rebound/contrib/reboundgrpc"
	"github.com/rebound-go/rebound/ratelimit"
)

var fullOverload = flag.Bool("overload.full", false, "run the overload tests for longer, and in every combination")

const (
	workers     = 8
	serviceTime = 50 * time.Millisecond
	capacity    = workers * int(time.Second/serviceTime) // calls a second
	patience    = time.Second
	noGuard     = "DEADLINE(1h)"
)

// pool is a service whose workers take calls in order, and finish even those whose callers have left.
func pool() job {
	free := make(chan struct{}, workers)
	return func(ctx context.Context) error {
		done := make(chan struct{})
		go func() {
			free <- struct{}{}
			time.Sleep(serviceTime)
			<-free
			close(done)
		}()
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// offer makes short calls at a rate for some seconds from a cold start, and opens a long stream each half second. It returns the
// short calls that succeeded in each of those seconds, and the share of all calls that failed.
func offer(t *testing.T, conn *grpc.ClientConn, rate int) (goodput, failed float64) {
	seconds := 20 // so that no one experiment with the limit decides the result
	if rate < capacity && !*fullOverload {
		seconds = 5
	}
	began := time.Now()
	var good, bad atomic.Int32
	var callers sync.WaitGroup
	streams, endStreams := context.WithCancel(t.Context())
	for i := range seconds * rate {
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			if _, err := unary(ctx, conn, method); err != nil {
				bad.Add(1)
			} else if time.Since(began).Seconds() < float64(seconds) {
				good.Add(1)
			}
		})
		if i%(rate/2) == 0 {
			callers.Go(func() {
				time.Sleep(time.Millisecond) // or the scheduler would choose between it and the short call
				if _, err := streaming(streams, conn, streamMethod); status.Code(err) != codes.Canceled {
					bad.Add(1)
				}
			})
		}
		time.Sleep(time.Second / time.Duration(rate))
	}
	endStreams()
	callers.Wait()
	time.Sleep(10 * time.Minute) // for the pool's backlog
	return float64(good.Load()) / float64(seconds), float64(bad.Load()) / float64(seconds*(rate+2))
}

func TestLongStreamsCostAnAutomaticBulkheadNoGoodput(t *testing.T) {
	for side, lines := range map[string][2]string{"client": {"BULKHEAD(auto)", noGuard}, "server": {noGuard, "BULKHEAD(auto)"}} {
		for _, load := range []float64{0.7, 3} {
			synctest.Test(t, func(t *testing.T) {
				var streams atomic.Int32
				conn := serveOn(t, inMemory, newGuard(lines[1]), pool(), func(stream grpc.ServerStream) error {
					if streams.Add(1)%2 == 0 { // the others stay quiet
						_ = stream.SendMsg(wrapperspb.String("first"))
					}
					return stuck(stream.Context())
				})(under(lines[0])...)
				goodput, failed := offer(t, conn, int(load*float64(capacity)))
				goodput /= float64(capacity)
				t.Logf("%s, load %v: goodput %.3f of capacity, %.3f failed", side, load, goodput, failed)
				if load < 1 && failed >= 0.01 || load > 1 && goodput < 0.95 {
					t.Fail()
				}
			})
		}
	}
}

func TestACallThatItsContextEndedMatchesThatContextsError(t *testing.T) {
	for _, kind := range []byte("us") {
		synctest.Test(t, func(t *testing.T) {
			call := callBy(kind, serveOn(t, inMemory, newGuard(noGuard), pool(), asStream(pool()))(under("BULKHEAD(auto)", reboundgrpc.Idempotent("/"))...))
			ctx, cancel := context.WithTimeout(t.Context(), serviceTime/2)
			defer cancel()
			if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) || status.Code(err) != codes.DeadlineExceeded {
				t.Errorf("%c: %v", kind, err)
			}
			time.Sleep(serviceTime)
		})
	}
}

func TestAnAutomaticLimitFindsAQuotaThatItIsNotTold(t *testing.T) {
	const quota, seconds = 20, 120
	for _, algorithm := range []ratelimit.Algorithm{ratelimit.TokenBucket, ratelimit.FixedWindow} {
		for _, pushes := range []bool{false, true} {
			for _, kind := range []byte("us") {
				if !*fullOverload && (algorithm != ratelimit.FixedWindow || pushes != (kind == 's')) {
					continue
				}
				synctest.Test(t, func(t *testing.T) {
					var served, throttled atomic.Int32
					limiter := must(ratelimit.New(ratelimit.Config{Algorithm: algorithm, Limit: quota, Per: time.Second}))
					do := func(ctx context.Context) error {
						defer time.Sleep(20 * time.Millisecond)
						decision := limiter.Take(time.Now(), 1)
						if decision.OK {
							served.Add(1)
							return nil
						}
						if throttled.Add(1); pushes {
							_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", strconv.FormatInt(decision.RetryAfter.Milliseconds()+1, 10)))
						}
						return status.Error(codes.ResourceExhausted, "over quota")
					}
					call := callBy(kind, serveOn(t, inMemory, newGuard(noGuard), do, asStream(do))(under("LIMIT(auto)")...))
					var callers sync.WaitGroup
					for end, i := time.Now().Add(seconds*time.Second), 0; i < 8; i++ {
						callers.Go(func() {
							for time.Now().Before(end) {
								_ = call(t.Context())
							}
						})
					}
					callers.Wait()
					used, refused := float64(served.Load())/(quota*seconds), float64(throttled.Load())/float64(served.Load()+throttled.Load())
					t.Logf("%v, pushback %v, %c: %.3f used, %.3f throttled", algorithm, pushes, kind, used, refused)
					if used < 0.85 || refused >= 0.05 {
						t.Fail()
					}
				})
			}
		}
	}
}
