package bench

import (
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/sethvargo/go-limiter/memorystore"
	uber "go.uber.org/ratelimit"
	"golang.org/x/time/rate"

	"github.com/rebound-go/rebound/ratelimit"
)

// fast is a rate at which every call is allowed.
const fast = 1_000_000_000

func limitRows() []Row {
	return []Row{
		{Name: "Token bucket, allow", Targets: []Target{{Fastest, 1}, {"x/time", 2}}, Contenders: []Contender{
			{"rebound", allowing(func() func() bool {
				l, _ := ratelimit.New(ratelimit.Config{Limit: fast})
				return l.Allow
			})},
			{"failsafe", allowing(func() func() bool { return ratelimiter.NewBursty[any](fast, time.Second).TryAcquirePermit })},
			{"uber", allowing(func() func() bool {
				l := uber.New(fast)
				return func() bool { return !l.Take().IsZero() }
			})},
			{"x/time", allowing(func() func() bool { return rate.NewLimiter(fast, fast).Allow })},
		}},
		{Name: "Token bucket, 100,000 keys", Targets: []Target{{Fastest, 1.5}}, Contenders: []Contender{
			{"rebound", overKeys(ownKeyed)}, {"x/time in a locked map", overKeys(lockedMap)}, {"go-limiter", overKeys(goLimiter)},
		}},
	}
}

func ownKeyed() func(string) bool {
	k, _ := ratelimit.NewKeyed(ratelimit.Config{Limit: fast})
	return k.Allow
}

func goLimiter() func(string) bool {
	store, _ := memorystore.New(&memorystore.Config{Tokens: fast, Interval: time.Second, DisablePurge: true})
	return func(key string) bool {
		_, _, _, ok, _ := store.Take(background, key)
		return ok
	}
}

func lockedMap() func(string) bool {
	var mu sync.Mutex
	limiters := map[string]*rate.Limiter{}
	return func(key string) bool {
		mu.Lock()
		l := limiters[key]
		if l == nil {
			l = rate.NewLimiter(fast, fast)
			limiters[key] = l
		}
		mu.Unlock()
		return l.Allow()
	}
}

func allowing(build func() func() bool) func(*testing.B) {
	return func(b *testing.B) {
		allow, allowed := build(), 0
		b.ResetTimer()
		for range b.N {
			if allow() {
				allowed++
			}
		}
		expect(b, allowed, 1)
	}
}

// overKeys visits known keys in a scattered order.
func overKeys(build func() func(string) bool) func(*testing.B) {
	return allowing(func() func() bool {
		allow, keys, at := filled(build), clientKeys(), 0
		return func() bool {
			at = (at + 61_813) % len(keys)
			return allow(keys[at])
		}
	})
}

var clientKeys = sync.OnceValue(func() []string {
	keys := make([]string, 100_000)
	for i := range keys {
		keys[i] = "client-" + strconv.Itoa(i)
	}
	return keys
})

func filled(build func() func(string) bool) func(string) bool {
	allow := build()
	for _, key := range clientKeys() {
		allow(key)
	}
	return allow
}

// BytesPerKey returns the heap that a key takes, its text aside, in Rebound, x/time and go-limiter.
func BytesPerKey() (sizes []float64) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which frees what earlier rows have left in pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	keys := float64(len(clientKeys()))
	for _, build := range []func() func(string) bool{ownKeyed, lockedMap, goLimiter} {
		before := heap()
		allow := filled(build)
		sizes = append(sizes, (heap()-before)/keys)
		runtime.KeepAlive(allow)
	}
	return sizes
}
