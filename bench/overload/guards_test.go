package overload

import (
	"context"
	"errors"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/platinummonkey/go-concurrency-limits/core"
	"github.com/platinummonkey/go-concurrency-limits/limit"
	"github.com/platinummonkey/go-concurrency-limits/limiter"
	"github.com/platinummonkey/go-concurrency-limits/strategy"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/adaptive"
)

// A guard runs a call, or refuses it with rebound.ErrRejected.
type guard func(context.Context, func(context.Context) error) error

type contender struct {
	name  string
	build func() guard
}

var (
	auto      = contender{"Rebound", func() guard { return rebound.MustParse("BULKHEAD(auto)").Run }}
	unguarded = contender{"No policy", func() guard {
		return func(ctx context.Context, call func(context.Context) error) error { return call(ctx) }
	}}
	peers = []contender{
		{"failsafe-go", func() guard { return failsafeGuard(adaptivelimiter.NewWithDefaults[any]()) }},
		{"failsafe-go, raised", func() guard {
			return failsafeGuard(adaptivelimiter.NewBuilder[any]().WithLimits(1, adaptive.DefaultMax, 20).Build())
		}},
		{"Gradient2", gradientGuard},
	}
)

// failsafeGuard drops the permit of a call that was cancelled, as failsafe-go's executor does.
func failsafeGuard(l adaptivelimiter.AdaptiveLimiter[any]) guard {
	return func(ctx context.Context, call func(context.Context) error) error {
		permit, ok := l.TryAcquirePermit()
		if !ok {
			return rebound.ErrRejected
		}
		err := call(ctx)
		if ctx.Err() != nil {
			permit.Drop()
		} else {
			permit.Record()
		}
		return err
	}
}

// gradientGuard has the windows of NewDefaultLimiterWithDefaults, which itself takes no algorithm but Vegas.
func gradientGuard() guard {
	log, metrics := limit.NoopLimitLogger{}, core.EmptyMetricRegistryInstance
	l, err := limiter.NewDefaultLimiterWithFactory(limit.NewDefaultGradient2Limit("overload", log, metrics),
		int64(time.Second), int64(time.Second), int64(100*time.Microsecond), 100, strategy.NewSimpleStrategyFactory(), log, metrics)
	if err != nil {
		panic(err)
	}
	return func(ctx context.Context, call func(context.Context) error) error {
		listener, ok := l.Acquire(ctx)
		if !ok {
			return rebound.ErrRejected
		}
		err := call(ctx)
		switch {
		case err == nil:
			listener.OnSuccess()
		case errors.Is(err, context.DeadlineExceeded):
			listener.OnDropped()
		default:
			listener.OnIgnore()
		}
		return err
	}
}
