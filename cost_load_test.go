package rebound_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
)

var everyCostLoad = flag.Bool("costs.full", false, "run every load of TestUseStaysNearTheTokenLimit, and not a sample")

const (
	tokensPerMinute = 90_000
	meanTokens      = 500
	loadTime        = 10 * time.Minute
)

// A costLoad is calls that each use from 250 to 750 tokens, and settle that once they have returned.
type costLoad struct {
	algorithm string
	callers   int // in loops; with 0, calls arrive at random, ten a second
	least     time.Duration
	most      time.Duration // that a call takes
	estimate  int
}

func (l costLoad) String() string {
	return fmt.Sprintf("%s/callers=%d/takes=%v-%v/estimate=%d", l.algorithm, l.callers, l.least, l.most, l.estimate)
}

// run returns the tokens of the calls that began in the ten minutes, as a share of the limit, and how many calls were refused.
func (l costLoad) run(t *testing.T) (share float64, refused int) {
	// A burst comes on top of the rate, so the default one would allow 110% by itself.
	burst := map[string]string{"token": ", burst:45000"}[l.algorithm]
	line := fmt.Sprintf("LIMIT(500/min, charge:call) > LIMIT(%d/min, algorithm:%s%s)", tokensPerMinute, l.algorithm, burst)
	if l.algorithm == "default" {
		line = fmt.Sprintf("LIMIT(500/min, charge:call) > LIMIT(%d/min)", tokensPerMinute)
	}
	synctest.Test(t, func(t *testing.T) {
		p, end := rebound.MustParse(line), time.Now().Add(loadTime)
		running, stop := context.WithCancel(t.Context())
		var mu sync.Mutex
		call := func(rng *rand.Rand) {
			tokens, takes := meanTokens/2+rng.IntN(meanTokens+1), l.least+time.Duration(rng.Int64N(int64(l.most-l.least)+1))
			ctx := rebound.WithCost(running, l.estimate)
			err := p.Run(ctx, func(context.Context) error {
				if mu.Lock(); time.Now().Before(end) {
					share += float64(tokens) / (tokensPerMinute * loadTime.Minutes())
				}
				mu.Unlock()
				time.Sleep(takes)
				return nil
			})
			if err == nil {
				rebound.Settle(ctx, tokens)
			} else if time.Now().Before(end) {
				mu.Lock()
				refused++
				mu.Unlock()
				time.Sleep(sec)
			}
		}
		var all sync.WaitGroup
		for i := range l.callers {
			all.Go(func() {
				for rng := rand.New(rand.NewPCG(uint64(i), 1)); running.Err() == nil; {
					call(rng)
				}
			})
		}
		for gaps := rand.New(rand.NewPCG(7, 7)); l.callers == 0 && time.Now().Before(end); {
			rng := rand.New(rand.NewPCG(gaps.Uint64(), 1))
			all.Go(func() { call(rng) })
			time.Sleep(time.Duration(gaps.ExpFloat64() * float64(100*ms)))
		}
		time.Sleep(time.Until(end))
		stop()
		all.Wait()
	})
	return share, refused
}

// demand is the share of the limit that the callers would use if nothing held them back.
func (l costLoad) demand() float64 {
	if l.callers == 0 {
		return 10 * 60 * meanTokens / float64(tokensPerMinute)
	}
	return float64(l.callers) * meanTokens / ((l.least + l.most) / 2).Minutes() / tokensPerMinute
}

func costLoads() (all []costLoad) {
	for _, algorithm := range []string{"default", "token", "leaky", "fixed", "sliding"} {
		for _, callers := range []int{1, 8, 64, 0} {
			for _, takes := range [][2]time.Duration{{100 * ms, 100 * ms}, {2 * sec, 2 * sec}, {20 * sec, 20 * sec}, {100 * ms, 20 * sec}} {
				for _, estimate := range []int{meanTokens * 10, meanTokens, meanTokens / 10} {
					all = append(all, costLoad{algorithm, callers, takes[0], takes[1], estimate})
				}
			}
		}
	}
	return all
}

func TestUseStaysNearTheTokenLimit(t *testing.T) {
	for i, load := range costLoads() {
		if !*everyCostLoad && i%17 != 0 {
			continue
		}
		t.Run(load.String(), func(t *testing.T) {
			share, refused := load.run(t)
			t.Logf("%.1f%% of the limit, of a demand of %.0f%%; %d refused", 100*share, 100*load.demand(), refused)
			if load.callers > 0 && refused > 0 {
				t.Error(refused, "calls were refused, although the true costs left room within maxWait")
			}
			most := 1.1
			if load.algorithm == "default" { // the burst, and what the calls still under way turn out to cost beyond their estimates
				most = 1.11
			}
			if share > most || share < 0.9*min(load.demand(), 1) {
				t.Errorf("%.1f%% of the limit was used", 100*share)
			}
		})
	}
}
