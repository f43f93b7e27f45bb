package rebound_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/builtin/randomline"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/virtual"
)

func inVirtualTime(line string, opts ...rebound.Option) (*rebound.Policy, *virtual.Clock, *seam.World) {
	clock := virtual.New()
	p := rebound.MustParse(line, append(opts, func(o *engine.Options) { o.Virtual = clock })...)
	return p, clock, (*engine.Policy)(p).World()
}

func TestEveryStepRunsOnAVirtualClock(t *testing.T) {
	var log []string
	var clock *virtual.Clock
	p, clock, world := inVirtualTime("DEADLINE(10h) > TIMEOUT(1h) > RETRY(9, waitDuration:1h, budget:10%) > CB(minCalls:2, wait:30m, halfOpen:1) > "+
		"HEDGE(2h) > LIMIT(1/h) > BULKHEAD(1, queue:1)",
		rebound.WithObserver(func(_ context.Context, e rebound.Event) {
			if e.Kind != rebound.EventAttempt && e.Kind != rebound.EventCall && e.Kind != rebound.EventRetry && e.Kind != rebound.EventBreakerChange {
				log = append(log, fmt.Sprint(clock.Elapsed().Hours(), " ", e.Kind))
			}
		}))
	var err error
	clock.Run(func() {
		_, err = rebound.DoConcurrent(context.Background(), p, func(ctx context.Context) (int, error) {
			return 0, world.Wait(ctx, seam.Forever, nil)
		})
		_ = p.Run(context.Background(), succeed)
	})
	wantGaveUp(t, err, 5, rebound.ReasonDeadline)
	want := []string{"1 timeout", "3 timeout", "5 timeout", "7 timeout", "9 timeout", "9 timeout", "9 give-up", "9 refusal"}
	if !slices.Equal(log, want) {
		t.Errorf("%q", log)
	}
}

// history runs overlapping calls with random endings under a random policy, checks
// each error against what happened, and returns a transcript.
func history(t *testing.T, seed uint64, opts ...rebound.Option) (transcript []string, rejected int) {
	rng := rand.New(rand.NewPCG(seed, 0))
	line := randomline.Line(rng)
	p, clock, world := inVirtualTime(line, append(opts, rebound.WithSeed(seed))...)
	injects := strings.Contains(line, "FAULT") // and so has attempts with no call
	endings := []error{
		nil, nil, errBoom, errBoom, errBoom, rebound.Permanent(errBoom), rebound.RetryAfter(errBoom, 3*sec),
		rebound.ErrOpen, fmt.Errorf("%w", &rebound.RejectedError{Err: rebound.ErrOpen}),
	}
	one := func() {
		ctx := world.WithTimeout(context.Background(), world.Mark(), time.Duration(1+rng.IntN(60_000))*ms)
		defer ctx.End()
		if rng.IntN(5) == 0 {
			world.Go(func() { _ = world.Wait(ctx, sec, nil); ctx.End() })
		}
		calls, last := 0, errBoom
		fn := func(ctx context.Context) (_ int, err error) {
			if calls++; rebound.Attempt(ctx) != calls && !injects {
				t.Errorf("%s: call %d is attempt %d", line, calls, rebound.Attempt(ctx))
			}
			if err = world.Wait(ctx, time.Duration(1+rng.IntN(900))*ms, nil); err == nil {
				err = endings[rng.IntN(len(endings))]
			}
			if last != nil { // a success stands, whatever a lost hedge returns later
				last = err
			}
			return 0, err
		}
		do := rebound.Do[int]
		if seed%2 == 1 {
			do = rebound.DoConcurrent[int]
		}
		_, err := do(ctx, p, fn)
		_, typed := errors.AsType[*rebound.RejectedError](err)
		exhausted, gaveUp := errors.AsType[*rebound.ExhaustedError](err)
		saysRejected := errors.Is(err, rebound.ErrRejected)
		miscounts := calls == 0 && !saysRejected || gaveUp && exhausted.Attempts != calls
		if calls > 0 && (saysRejected || errors.Is(err, rebound.ErrOpen)) || typed != saysRejected || (err == nil) != (last == nil) || miscounts && !injects {
			t.Errorf("seed %d, %s: %v after %d calls, the last with %v", seed, line, err, calls, last)
		}
		if saysRejected {
			rejected++
		}
		transcript = append(transcript, fmt.Sprint(clock.Elapsed(), calls, err))
	}
	clock.Run(func() {
		for range 40 {
			world.Go(one)
			_ = world.Wait(context.Background(), time.Duration(rng.IntN(900))*ms, nil)
		}
	})
	if len(transcript) != 40 {
		t.Errorf("seed %d, %s: only %d calls ended", seed, line, len(transcript))
	}
	return transcript, rejected
}

func TestRejectedMeansNotCalledAndObserversChangeNothing(t *testing.T) {
	total := 0
	for seed := range uint64(300) {
		plain, rejected := history(t, seed)
		observed, _ := history(t, seed, rebound.WithObserver(func(context.Context, rebound.Event) {}))
		if total += rejected; !slices.Equal(plain, observed) {
			t.Fatalf("seed %d:\n%q\n%q", seed, plain, observed)
		}
	}
	if total < 100 {
		t.Errorf("only %d calls were rejected", total)
	}
}
