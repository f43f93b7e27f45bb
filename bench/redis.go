package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundredis"
	"github.com/rebound-go/rebound/contrib/reboundredis/redistest"
)

func redisRows() []Row {
	row := func(name string, callers int, target float64) Row {
		return Row{Name: name, Targets: []Target{{"redis_rate", target}}, Contenders: []Contender{
			{"rebound", onRedis(callers, func(client *redis.Client) func() bool {
				var alone atomic.Bool // a decision made without the server must not count
				p := rebound.MustParse("LIMIT(1000000/s, maxWait:0, shared:x)", rebound.WithStore(reboundredis.New(client, reboundredis.WithTimeout(time.Minute))),
					rebound.WithObserver(func(_ context.Context, e rebound.Event) {
						if e.Kind == rebound.EventStoreDown {
							alone.Store(true)
						}
					}))
				return func() bool {
					return p.Run(background, func(context.Context) error { return nil }) == nil && !alone.Load()
				}
			})},
			{"redis_rate", onRedis(callers, func(client *redis.Client) func() bool {
				limiter, limit := redis_rate.NewLimiter(client), redis_rate.PerSecond(1_000_000)
				return func() bool {
					result, err := limiter.Allow(background, "x", limit)
					return err == nil && result.Allowed == 1
				}
			})},
		}}
	}
	return []Row{row("Redis decision, 64 goroutines", 64, 2), row("Redis decision, one caller", 1, 0.95)}
}

// onRedis has callers share the decisions, on a server of their own with a connection for each.
func onRedis(callers int, build func(*redis.Client) func() bool) func(*testing.B) {
	return func(b *testing.B) {
		server, err := redistest.Start(false)
		if redistest.Skippable(err) {
			b.Skip(err)
		} else if err != nil {
			b.Fatal(err)
		}
		defer server.Close()
		client := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: callers})
		defer func() { _ = client.Close() }()
		allow := build(client)
		together(callers, 4*callers, allow)
		b.ResetTimer()
		allowed := together(callers, b.N, allow)
		b.StopTimer()
		expect(b, allowed, 1)
	}
}

// together shares n calls among goroutines, and returns how many gave true.
func together(callers, n int, call func() bool) int {
	var all sync.WaitGroup
	var total atomic.Int64
	for i := range callers {
		all.Go(func() {
			count := 0
			for range (n + i) / callers {
				if call() {
					count++
				}
			}
			total.Add(int64(count))
		})
	}
	all.Wait()
	return int(total.Load())
}
