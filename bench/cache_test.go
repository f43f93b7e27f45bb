package bench

import (
	"context"
	"math/rand/v2"
	"testing"
)

// BenchmarkCacheHitRate reads 1,000,000 keys of Zipf's distribution, alone and mixed with as many one-off keys.
func BenchmarkCacheHitRate(b *testing.B) {
	const reads = 1_000_000
	for _, load := range []string{"zipf", "flood"} {
		for _, c := range caches {
			b.Run(load+"/"+c.name, func(b *testing.B) {
				for b.Loop() {
					misses := 0
					get := c.build(b, func(context.Context, string) (int, error) {
						misses++
						return 0, nil
					})
					zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.01, 1, reads-1)
					for i := range uint64(reads) {
						get(background, cacheKey(zipf.Uint64()))
						if load == "flood" {
							get(background, cacheKey(reads+i))
							misses--
						}
					}
					b.ReportMetric(100-100*float64(misses)/reads, "%hits")
				}
			})
		}
	}
}
