package rebound_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

const ms, sec = time.Millisecond, time.Second

var errBoom = errors.New("always fails")

func fail(context.Context) error    { return errBoom }
func succeed(context.Context) error { return nil }

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func failWith(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

// A rig is a policy in a synctest bubble that records its events. The bubble
// fails the test if a goroutine outlives it.
type rig struct {
	*rebound.Policy
	t     *testing.T
	began time.Time

	mu     sync.Mutex
	events []rebound.Event
}

func inBubble(t *testing.T, line string, test func(t *testing.T, r *rig), opts ...rebound.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, began: time.Now()}
		r.Policy = rebound.MustParse(line, append(opts, rebound.WithObserver(func(_ context.Context, e rebound.Event) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, e)
		}))...)
		test(t, r)
	})
}

func (r *rig) run(fn func(context.Context) error) error { return r.Run(r.t.Context(), fn) }

func (r *rig) repeat(n int, fn func(context.Context) error) {
	for range n {
		_ = r.run(fn)
	}
}

func (r *rig) seen(kind rebound.EventKind) []rebound.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e rebound.Event) bool { return e.Kind != kind })
}

func (r *rig) waits() []time.Duration {
	var waits []time.Duration
	for _, e := range r.seen(rebound.EventRetry) {
		waits = append(waits, e.Delay)
	}
	return waits
}

func (r *rig) wantWaits(want ...time.Duration) {
	r.t.Helper()
	if got := r.waits(); !slices.Equal(got, want) {
		r.t.Errorf("waits %v, want %v", got, want)
	}
}

func (r *rig) wantCount(kind rebound.EventKind, want int) {
	r.t.Helper()
	if got := len(r.seen(kind)); got != want {
		r.t.Errorf("%d %v events, want %d", got, kind, want)
	}
}

func (r *rig) wantElapsed(want time.Duration) {
	r.t.Helper()
	if got := time.Since(r.began); got != want {
		r.t.Errorf("took %v, want %v", got, want)
	}
}

func (r *rig) update(line string) {
	r.t.Helper()
	if err := r.Update(line); err != nil {
		r.t.Error(err)
	}
}

func wantState(t *testing.T, p *rebound.Policy, want breaker.State) {
	t.Helper()
	if got := p.BreakerState(); got != want {
		t.Errorf("the breaker is %v, want %v", got, want)
	}
}

func wantGaveUp(t *testing.T, err error, attempts int, reason rebound.Reason) {
	t.Helper()
	if e, ok := errors.AsType[*rebound.ExhaustedError](err); !ok || e.Attempts != attempts || e.Reason != reason {
		t.Errorf("got %v, want to give up after %d attempts for %v", err, attempts, reason)
	}
}

func wantIs(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("%v does not match %v", err, target)
		}
	}
}

func wantNot(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if errors.Is(err, target) {
			t.Errorf("%v matches %v", err, target)
		}
	}
}

func cancelAfter(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func panics(f func()) (recovered any) {
	defer func() { recovered = recover() }()
	f()
	return nil
}
