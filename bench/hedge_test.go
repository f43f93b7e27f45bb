package bench

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

// tail calls a real server on which 2% of replies take 50 times longer. It returns
// the p99, and how many requests each call took.
func tail(b *testing.B, line string) (p99 time.Duration, requestsPerCall float64) {
	const callers, each, usual = 10, 400, 10 * time.Millisecond
	var mu sync.Mutex
	rng, requests := rand.New(rand.NewPCG(1, 1)), 0
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		delay := usual*3/4 + time.Duration(rng.Int64N(int64(usual/2)))
		if requests++; rng.IntN(50) == 0 {
			delay *= 50
		}
		mu.Unlock()
		select {
		case <-time.After(delay):
		case <-r.Context().Done():
		}
	}))
	client := http.Client{Transport: reboundhttp.NewTransport(&http.Transport{MaxIdleConnsPerHost: 2 * callers}, rebound.MustParse(line))}
	times := make([]time.Duration, callers*each)
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for i := range each {
				began := time.Now()
				resp, err := client.Get(server.URL)
				if err != nil {
					b.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				_ = resp.Body.Close()
				times[caller*each+i] = time.Since(began)
			}
		})
	}
	wg.Wait()
	server.Close()
	slices.Sort(times)
	return times[len(times)*99/100], float64(requests) / float64(len(times))
}

func BenchmarkHedge(b *testing.B) {
	for b.Loop() {
		plain, _ := tail(b, "RETRY(1)")
		hedged, requests := tail(b, "HEDGE(p95, budget:100%)")
		b.ReportMetric(plain.Seconds()*1000, "plain-p99-ms")
		b.ReportMetric(hedged.Seconds()*1000, "hedged-p99-ms")
		b.ReportMetric(float64(plain)/float64(hedged), "fold")
		b.ReportMetric((requests-1)*100, "%-more-requests")
	}
}
