package backoff

import (
	"math/rand/v2"
	"time"
)

// A Sequence hands out a Schedule's waits one after another. It serves one retry
// loop and is not safe for concurrent use.
type Sequence struct {
	schedule Schedule
	draw     func() float64
	n        int
	last     time.Duration
}

// Start returns a Sequence whose jitter is truly random.
func (s Schedule) Start() *Sequence { return &Sequence{schedule: s, draw: rand.Float64} }

// StartSeeded returns a Sequence whose waits are the same for the same seed.
// Clients that share a seed retry together, so keep it for tests and charts.
func (s Schedule) StartSeeded(seed uint64) *Sequence {
	return &Sequence{schedule: s, draw: rand.New(rand.NewPCG(seed, 0)).Float64}
}

// Next returns the wait before the next retry.
func (q *Sequence) Next() time.Duration {
	q.n++
	q.last = q.schedule.Wait(q.n, q.last, q.draw())
	return q.last
}

// Reset starts again from the first wait.
func (q *Sequence) Reset() { q.n, q.last = 0, 0 }
