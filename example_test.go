package rebound_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/backoff"
)

type Order struct{ State string }

func fetchOrder(context.Context) (Order, error) { return Order{"shipped"}, nil }

type Shop struct{}

func (Shop) Order(ctx context.Context, _ int) (Order, error) { return fetchOrder(ctx) }

var shop Shop

func Example() {
	ctx := context.Background()
	p := rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)")

	order, err := rebound.Do(ctx, p, func(ctx context.Context) (Order, error) {
		return shop.Order(ctx, 42)
	})
	fmt.Println(order, err)
	// Output: {shipped} <nil>
}

func ExampleNew() {
	p, err := rebound.New([]rebound.Step{
		rebound.Timeout{Duration: 3 * time.Second},
		rebound.Retry{MaxAttempts: 4, Multiplier: 2, Jitter: backoff.Full()},
		rebound.CircuitBreaker{FailureRate: 0.5},
	}, rebound.WithName("orders"))
	fmt.Println(p, err)
	// Output: TIMEOUT(3s) > RETRY(4, backoff:2, jitter:full) > CB(50%) <nil>
}

func ExampleFallback() {
	ctx, p := context.Background(), rebound.MustParse("CB")
	p.ForceOpen()
	order, err := rebound.Do(ctx, p, fetchOrder, rebound.Fallback(func(context.Context, error) (Order, error) {
		return Order{State: "unknown"}, nil
	}))
	fmt.Println(order, err)
	// Output: {unknown} <nil>
}

func ExamplePermanent() {
	err := rebound.Default().Run(context.Background(), func(ctx context.Context) error {
		fmt.Println("attempt", rebound.Attempt(ctx))
		return rebound.Permanent(errors.New("card declined"))
	})
	fmt.Println(err)
	// Output:
	// attempt 1
	// card declined
}

func ExampleOnRetry() {
	p := rebound.MustParse("RETRY(3, waitDuration:1ms)", rebound.OnRetry(func(e rebound.Event) {
		fmt.Printf("attempt %d: %v; waiting %v\n", e.Attempt, e.Err, e.Delay)
	}))
	fmt.Println(p.Run(context.Background(), func(ctx context.Context) error {
		return rebound.RetryAfter(errors.New("busy"), time.Duration(rebound.Attempt(ctx))*5*time.Millisecond)
	}))
	// Output:
	// attempt 1: busy; waiting 5ms
	// attempt 2: busy; waiting 10ms
	// failed after 3 attempts: busy
}

func ExampleDoConcurrent() {
	ctx, p := context.Background(), rebound.MustParse("TIMEOUT(2s) > HEDGE(p95)")
	order, err := rebound.DoConcurrent(ctx, p, fetchOrder)
	fmt.Println(order, err)
	// Output: {shipped} <nil>
}

func ExampleWithCost() {
	ctx, tokens := context.Background(), 1200
	p := rebound.MustParse("LIMIT(90000/min)")
	order, err := rebound.Do(rebound.WithCost(ctx, tokens), p, fetchOrder)
	fmt.Println(order, err)
	// Output: {shipped} <nil>
}

func ExamplePolicy_For() {
	p := rebound.MustParse("CB(50%)")
	p.For("eu").ForceOpen()
	fmt.Println(p.For("eu").For("tenant-7").BreakerState()) // forced-open
	fmt.Println(p.For("us").BreakerState())                 // closed
	// Output:
	// forced-open
	// closed
}

func ExamplePolicy_Update() {
	p := rebound.MustParse("RETRY(3) > CB(50%)")
	fmt.Println(p.Update("RETRY(5) > CB(0.5)"))
	fmt.Println(p)
	// Output:
	// rebound: column 15: CB's failureRate "0.5" is ambiguous; write 50% or 0.5%
	// RETRY(3) > CB(50%)
}

func TestOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := rebound.MustParse("RETRY(3, waitDuration:1m)")
		began := time.Now()
		err := p.Run(t.Context(), func(context.Context) error { return errors.New("down") })
		if err == nil || time.Since(began) != 2*time.Minute {
			t.Errorf("%v after %v", err, time.Since(began))
		}
	})
}

func ExampleUnknown() {
	ctx, p := context.Background(), rebound.Default()
	errDeclined := errors.New("card declined")
	pay := func(context.Context) error {
		fmt.Println("sent")
		return errors.New("connection reset")
	}

	err := p.Run(ctx, func(ctx context.Context) error {
		err := pay(ctx)
		if errors.Is(err, errDeclined) {
			return rebound.Permanent(err) // a clear no
		}
		return rebound.Unknown(err) // nil stays nil
	})
	if errors.Is(err, rebound.ErrOutcomeUnknown) {
		fmt.Println("look the payment up before trying again")
	}
	// Output:
	// sent
	// look the payment up before trying again
}

func ExampleDo_errors() {
	ctx, p := context.Background(), rebound.MustParse("RETRY(3, waitDuration:1ms)")
	fetchOrder := func(context.Context) (Order, error) { return Order{}, errors.New("connection refused") }

	order, err := rebound.Do(ctx, p, fetchOrder)
	gaveUp, exhausted := errors.AsType[*rebound.ExhaustedError](err)
	switch {
	case err == nil:
		fmt.Println(order)
	case errors.Is(err, rebound.ErrOutcomeUnknown):
		fmt.Println("it may have happened")
	case errors.Is(err, rebound.ErrRejected):
		fmt.Println("nothing was sent")
	case exhausted:
		fmt.Println("gave up after", gaveUp.Attempts, "attempts:", gaveUp.Err)
	default:
		fmt.Println(err)
	}
	// Output: gave up after 3 attempts: connection refused
}

func ExampleParse() {
	_, err := rebound.Parse("TIMEOUT(3) > RETRY(3)")
	fmt.Println(err)
	// Output: rebound: column 9: TIMEOUT's duration "3" has no unit; write 3ms or 3s
}

func ExampleRetryOn() {
	errBusy := errors.New("busy")
	p := rebound.MustParse("RETRY(3, waitDuration:1ms)", rebound.RetryOn(errBusy, rebound.ErrTimeout))

	fmt.Println(p.Run(context.Background(), func(context.Context) error { return errBusy }))
	fmt.Println(p.Run(context.Background(), func(context.Context) error { return errors.New("no such order") }))
	// Output:
	// failed after 3 attempts: busy
	// no such order
}

func ExampleUntil() {
	p := rebound.MustParse("RETRY(5, waitDuration:1ms)")
	progress := func(ctx context.Context) (percent int, err error) { return 25 * rebound.Attempt(ctx), nil }

	fmt.Println(rebound.Do(context.Background(), p, progress, rebound.Until(func(percent int) bool { return percent == 100 })))
	// Output: 100 <nil>
}

func ExampleWithObserver() {
	p := rebound.MustParse("CB(50%, minCalls:2)", rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		if e.Kind == rebound.EventBreakerChange {
			fmt.Println("the breaker went from", e.From, "to", e.To)
		}
	}))
	for range 2 {
		_ = p.Run(context.Background(), func(context.Context) error { return errors.New("down") })
	}
	// Output: the breaker went from closed to open
}

func ExamplePolicy_Snapshot() {
	p := rebound.MustParse("BULKHEAD(10)")
	_ = p.Run(context.Background(), func(context.Context) error {
		bulkhead := p.Snapshot()[0].Bulkheads[0]
		fmt.Println(bulkhead.Running, "of", bulkhead.Limit, "slots are in use")
		return nil
	})
	// Output: 1 of 10 slots are in use
}
