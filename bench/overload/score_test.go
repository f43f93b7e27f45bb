package overload

import (
	"fmt"
	"math"
	"slices"
)

// A tally counts the calls that arrived in some stretch of time.
type tally struct {
	offered, refused, possible float64
	latencies                  []float64 // of the successes, in unloaded means
}

type result struct {
	goodput float64 // as a percentage of the lesser of load and capacity
	refused float64 // as a percentage of calls
	median  float64 // in unloaded means
	settled float64 // in beats; infinite if it never did
}

const (
	slowestMedian = 3
	// settleWindow is in beats. So short a stretch is noisy, and may fall settleSlack points under the target.
	settleWindow, settleSlack = 5, 5
)

func score(tallies []tally, target float64) result {
	var all tally
	for _, t := range tallies {
		all.offered += t.offered
		all.refused += t.refused
		all.possible += t.possible
		all.latencies = append(all.latencies, t.latencies...)
	}
	r := result{goodput: 100 * float64(len(all.latencies)) / all.possible, refused: 100 * all.refused / all.offered}
	if len(all.latencies) > 0 {
		slices.Sort(all.latencies)
		r.median = all.latencies[len(all.latencies)/2]
	}
	r.settled = settled(tallies, target-settleSlack)
	return r
}

// settled returns the first beat from which both the next window and the whole rest have a goodput and a good median.
func settled(tallies []tally, goodput float64) float64 {
	type sum struct{ possible, served, quick float64 }
	before := make([]sum, len(tallies)+1)
	for i, t := range tallies {
		s := before[i]
		s.possible += t.possible
		s.served += float64(len(t.latencies))
		for _, latency := range t.latencies {
			if latency <= slowestMedian {
				s.quick++
			}
		}
		before[i+1] = s
	}
	good := func(from, to sum) bool {
		served := to.served - from.served
		return 100*served >= goodput*(to.possible-from.possible) && to.quick-from.quick >= served/2
	}
	for i := 0; i+settleWindow <= len(tallies); i++ {
		if good(before[i], before[i+settleWindow]) && good(before[i], before[len(tallies)]) {
			return float64(i)
		}
	}
	return math.Inf(1)
}

// timeline returns the goodput of each window.
func timeline(tallies []tally) (goodputs []float64) {
	for window := range slices.Chunk(tallies, settleWindow) {
		goodputs = append(goodputs, score(window, 0).goodput)
	}
	return goodputs
}

func (r result) worse(o result) result {
	return result{min(r.goodput, o.goodput), max(r.refused, o.refused), max(r.median, o.median), max(r.settled, o.settled)}
}

func (r result) String() string {
	settled := "never"
	if !math.IsInf(r.settled, 1) {
		settled = fmt.Sprint(r.settled)
	}
	return fmt.Sprintf("%.1f / %.1f / %.1f / %s", r.goodput, r.refused, r.median, settled)
}

// misses reports whether a result falls short of any of Rebound's targets.
func (sc scenario) misses(r result) bool {
	light := sc.cold && sc.load.at(0) < 1
	return r.goodput < sc.target() || r.median > slowestMedian || r.settled > 10 || light && r.refused >= 1
}
