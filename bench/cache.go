package bench

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	"github.com/rebound-go/rebound/cache"
)

const cacheSize = 10_000

type (
	loader func(context.Context, string) (int, error)
	getter func(context.Context, string) int
)

// caches are bounded, expire their values, and have callers of one key share a load.
var caches = []struct {
	name  string
	build func(testing.TB, loader) getter
}{
	{"rebound", func(b testing.TB, load loader) getter {
		c, err := cache.New(nil, load, cache.Config{Size: cacheSize, Fresh: time.Hour})
		if err != nil {
			b.Fatal(err)
		}
		return func(ctx context.Context, key string) int {
			result, _ := c.Get(ctx, key)
			return result.Value
		}
	}},
	{"otter", func(b testing.TB, load loader) getter {
		c := otter.Must(&otter.Options[string, int]{MaximumSize: cacheSize, ExpiryCalculator: otter.ExpiryWriting[string, int](time.Hour)})
		b.Cleanup(func() { c.StopAllGoroutines() })
		var source otter.Loader[string, int] = otter.LoaderFunc[string, int](load)
		return func(ctx context.Context, key string) int {
			value, _ := c.Get(ctx, key, source)
			return value
		}
	}},
	{"golang-lru", func(b testing.TB, load loader) getter {
		c := expirable.NewLRU[string, int](cacheSize, nil, time.Hour)
		b.Cleanup(c.Purge) // its goroutine cannot be stopped, and would keep the values
		var group singleflight.Group
		return func(ctx context.Context, key string) int {
			if value, ok := c.Get(key); ok {
				return value
			}
			value, _, _ := group.Do(key, func() (any, error) {
				value, err := load(ctx, key)
				c.Add(key, value)
				return value, err
			})
			return value.(int)
		}
	}},
}

func cacheRows() []Row {
	return []Row{
		cacheRow("Cache, fresh hit, every core", hits),
		cacheRow("Cache, miss and eviction", func(b *testing.B, build func(testing.TB, loader) getter) { misses(background, b, build) }),
		cacheRow("Cache, miss, caller may leave", func(b *testing.B, build func(testing.TB, loader) getter) { misses(b.Context(), b, build) }),
	}
}

func cacheRow(name string, run func(*testing.B, func(testing.TB, loader) getter)) Row {
	row := Row{Name: name, Targets: []Target{{Fastest, 1}}}
	for _, c := range caches {
		row.Contenders = append(row.Contenders, Contender{c.name, func(b *testing.B) { run(b, c.build) }})
	}
	return row
}

func cacheKey(n uint64) string { return "user:" + strconv.FormatUint(n, 10) }

// hits reads keys of Zipf's distribution, all of which the cache holds.
func hits(b *testing.B, build func(testing.TB, loader) getter) {
	var loads atomic.Int64
	get := build(b, func(_ context.Context, key string) (int, error) {
		loads.Add(1)
		return len(key), nil
	})
	var keys [1 << 14]string
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.01, 1, cacheSize/2)
	for i := range keys {
		keys[i] = cacheKey(zipf.Uint64())
		get(background, keys[i])
	}
	loads.Store(0)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := rand.N(len(keys)); pb.Next(); i++ {
			if key := keys[i%len(keys)]; get(background, key) != len(key) {
				b.Error("wrong value")
			}
		}
	})
	expect(b, int(loads.Load()), 0)
}

// misses reads new keys, in a cache that is full.
func misses(ctx context.Context, b *testing.B, build func(testing.TB, loader) getter) {
	loads := 0
	get := build(b, func(_ context.Context, key string) (int, error) {
		loads++
		return len(key), nil
	})
	for i := range uint64(cacheSize) {
		get(background, cacheKey(i))
	}
	loads = 0
	b.ResetTimer()
	for i := range uint64(b.N) {
		get(ctx, cacheKey(cacheSize+i))
	}
	expect(b, loads, 1)
}
