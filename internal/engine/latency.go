package engine

import (
	"math"
	"math/bits"
	"sync"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
)

const (
	// minSamples is how many successes a quantile needs before it is trusted.
	minSamples = 100
	// At maxSamples every count is halved, so the quantile follows recent calls.
	maxSamples = 2000
	// Each doubling of the time has 2^precision buckets, so a quantile is at most
	// about 6% too high.
	precision = 4
	// maxMicros is a little over an hour. Longer calls count as this.
	maxMicros = 1<<32 - 1
)

// A latency is a histogram of how long a HEDGE step's successful calls took.
type latency struct {
	mu     sync.Mutex
	counts []float32 // made at the first sample
	total  float64
}

func bucketOf(d time.Duration) int {
	micros := uint64(min(max(d.Microseconds(), 0), maxMicros))
	shift := max(bits.Len64(micros)-precision-1, 0)
	return shift<<precision + int(micros>>shift)
}

// upperEdge is the first time that falls in a later bucket.
func upperEdge(bucket int) time.Duration {
	shift := max(bucket>>precision-1, 0)
	return time.Duration(bucket-shift<<precision+1) << shift * time.Microsecond
}

func (l *latency) add(took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		l.counts = make([]float32, bucketOf(math.MaxInt64)+1)
	}
	l.counts[bucketOf(took)]++
	if l.total++; l.total >= maxSamples {
		l.total /= 2
		for i := range l.counts {
			l.counts[i] /= 2
		}
	}
}

// delay returns how long to wait before a hedge, or zero if that is not yet known.
func (l *latency) delay(s *builtin.HedgeSettings) time.Duration {
	if s.Quantile == 0 {
		return s.After
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total < minSamples {
		return 0
	}
	slower, bucket := (1-s.Quantile)*l.total, len(l.counts)-1
	for ; bucket > 0; bucket-- {
		if slower -= float64(l.counts[bucket]); slower < 0 {
			break
		}
	}
	return upperEdge(bucket)
}
