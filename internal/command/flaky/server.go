package flaky

import (
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// Scripted returns the steps one after another. The last repeats, unless they loop.
func Scripted(steps []Step, loop bool) func() *Step {
	at, used := 0, 0
	return func() *Step {
		if used == steps[at].Times {
			if used = 0; loop || at < len(steps)-1 {
				at = (at + 1) % len(steps)
			}
		}
		used++
		return &steps[at]
	}
}

// Random returns the failure at the given rate, and otherwise a 200.
func Random(rate float64, seed uint64, failure Step) func() *Step {
	rng := rand.New(rand.NewPCG(seed, 0))
	return func() *Step {
		if rng.Float64() < rate {
			return &failure
		}
		return &Step{Text: "200"}
	}
}

// An Entry is the log of one request. The path is escaped, and has no query.
type Entry struct {
	N              int     `json:"n"`
	SinceLastMs    float64 `json:"sinceLastMs"`
	Method         string  `json:"method"`
	Path           string  `json:"path"`
	Bytes          int64   `json:"bytes"`
	IdempotencyKey string  `json:"idempotencyKey,omitempty"`
	Reply          string  `json:"reply"`
}

// Handler answers each request with the next step, and logs it. The calls of next
// and of log take turns.
func Handler(next func() *Step, log func(Entry)) http.Handler {
	var mu sync.Mutex
	var count int
	var last time.Time
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		entry := Entry{Method: req.Method, Path: req.URL.EscapedPath(), IdempotencyKey: req.Header.Get("Idempotency-Key")}
		entry.Bytes, _ = io.Copy(io.Discard, req.Body)

		mu.Lock()
		step := next()
		if count++; count > 1 {
			entry.SinceLastMs = float64(time.Since(last).Microseconds()) / 1000
		}
		entry.N, entry.Reply, last = count, step.Text, time.Now()
		log(entry)
		mu.Unlock()
		step.ServeHTTP(w, req)
	})
}
