package overload

import (
	"math"
	"math/rand/v2"
	"time"
)

// A curve is a figure that changes with time. Time is in beats, and is negative during the warm-up. A beat is
// twenty mean service times, which is a second unless a scenario has its own mean. A nil curve is 1.
type curve func(beat float64) float64

func (c curve) at(beat float64) float64 {
	if c == nil {
		return 1
	}
	return c(beat)
}

func steady(v float64) curve { return step(v, v) }

func step(before, after float64) curve {
	return func(beat float64) float64 {
		if beat < 0 {
			return before
		}
		return after
	}
}

// pulse is high for the first part of each period, once the warm-up is over.
func pulse(low, high, length, period float64) curve {
	return func(beat float64) float64 {
		if beat >= 0 && math.Mod(beat, period) < length {
			return high
		}
		return low
	}
}

type scenario struct {
	name string
	cold bool
	mean time.Duration // 50 ms if zero

	load    curve                    // in first capacities, of the ordinary calls
	workers curve                    // as a multiple of the first number
	cost    curve                    // as a multiple of the mean
	draw    func(*rand.Rand) float64 // a call's work, with a mean of 1; exponential if nil
	server  func() server            // a pool if nil
	fits    bool                     // a queue could serve every call in time, though the load passes the capacity

	clients  int     // each with its own guard; 1 if zero
	attempts int     // that a caller makes; 1 if zero
	patience float64 // for each attempt, in beats; 1 if zero
	silent   bool    // the guard sees callers leave, and not their deadline, as a server's does

	odd      func(*trial, guard) // a kind of call that needs no worker, and is not scored
	oddShare float64

	goodput float64 // the target; 95 if zero
}

func tenthCosts(times float64) func(*rand.Rand) float64 {
	return func(rng *rand.Rand) float64 {
		work := rng.ExpFloat64() / (0.9 + 0.1*times)
		if rng.IntN(10) == 0 {
			return work * times
		}
		return work
	}
}

func logNormal(rng *rand.Rand) float64 { return math.Exp(1.2*rng.NormFloat64() - 0.72) }

func pareto(rng *rand.Rand) float64 { return math.Pow(1-rng.Float64(), -1/1.5) / 3 }

func day(beat float64) float64 { return 1.4 - 1.1*math.Cos(2*math.Pi*max(beat, 0)/120) }

// doubling doubles at the end of the warm-up, and twice more at intervals of 30 beats.
func doubling(beat float64) float64 { return math.Exp2(min(max(math.Floor(beat/30)+1, 0), 3)) }

// compared are the scenarios in which Rebound meets its peers.
var compared = []scenario{
	{name: "Cold start at 0.7", cold: true, load: steady(0.7)},
	{name: "Cold start at 3×", cold: true, load: steady(3)},
	{name: "Capacity halves", load: steady(0.7), workers: step(1, 0.5)},
	{name: "At 1.2×, capacity and load double", load: step(1.2, 2.4), workers: step(1, 2)},
	{name: "Latency and workers grow fivefold", load: steady(0.7), workers: step(1, 5), cost: step(1, 5)},
	{name: "2×, a tenth cost 16 times the rest", load: step(0.7, 2), draw: tenthCosts(16)},
	{name: "3×, crowded", load: step(0.7, 3), server: newCrowd, goodput: 90},
}

// others are the kinds of trouble in which Rebound is set beside no policy.
var others = []scenario{
	{name: "1 ms calls, cold at 3×", mean: time.Millisecond, cold: true, load: steady(3)},
	{name: "5 s calls, cold at 3×", mean: 5 * time.Second, cold: true, load: steady(3)},
	{name: "5 s calls, cold at 0.7", mean: 5 * time.Second, cold: true, load: steady(0.7)},
	{name: "Log-normal work, 2×", load: step(0.7, 2), draw: logNormal},
	{name: "Half fail at once, 2×", load: step(0.7, 2), odd: (*trial).fastError, oddShare: 0.5},
	{name: "2% are 30 s streams, 2×", load: step(0.7, 2), odd: (*trial).stream, oddShare: 0.02},
	{name: "Ten clients, 3×", load: step(0.7, 3), clients: 10},
	{name: "A quarter always time out, 0.7", load: steady(0.7), odd: (*trial).hang, oddShare: 0.25},
	{name: "A quarter always time out, 2×", load: step(0.7, 2), odd: (*trial).hang, oddShare: 0.25},
	{name: "Callers try three times, 2×", load: step(0.7, 2), attempts: 3},
	{name: "Callers try three times, 0.8 after 10 s at 3×", load: pulse(0.8, 3, 10, math.Inf(1)), attempts: 3},
	{name: "Callers leave without having stated a deadline, 3×", load: step(0.7, 3), silent: true},
	{name: "Four stages in a row, 2×", load: step(0.7, 2), server: newPipeline},
	{name: "A ramp from 0.3 to 2.5× and back", load: day},
	{name: "3× for 5 s in 15, else 0.2", load: pulse(0.2, 3, 5, 15)},
	{name: "3× for 250 ms in 2 s, else 0.2", load: pulse(0.2, 3, 0.25, 2), fits: true},
	{name: "At 0.7, cost triples for 15 s in 30", load: steady(0.7), cost: pulse(1, 3, 15, 30)},
	{name: "A 300 ms pause every 5 s, 0.7", load: steady(0.7), server: pausing(300*time.Millisecond, 5*time.Second)},
	{name: "A 300 ms pause every 5 s, 2×", load: step(0.7, 2), server: pausing(300*time.Millisecond, 5*time.Second)},
	{name: "A 3 s stall every 40 s, 0.7", load: steady(0.7), server: pausing(3*time.Second, 40*time.Second)},
	{name: "Pareto work, 0.7", load: steady(0.7), draw: pareto},
	{name: "Pareto work, 2×", load: step(0.7, 2), draw: pareto},
	{name: "A tenth miss a cache and cost 100 times, 0.7", load: steady(0.7), draw: tenthCosts(100), patience: 5},
	{name: "Callers wait only 200 ms, 2×", load: step(0.7, 2), patience: 0.2},
	{name: "Crowded, cold at 3×", cold: true, load: steady(3), server: newCrowd},
	{name: "Crowded, ten clients, 3×", load: step(0.7, 3), server: newCrowd, clients: 10},
	{name: "Fifty clients, 3×", load: step(0.7, 3), clients: 50},
	{name: "Crowded, three clients, 3×", load: step(0.7, 3), server: newCrowd, clients: 3},
	{name: "Ten clients, capacity halves", load: steady(0.7), workers: step(1, 0.5), clients: 10},
	{name: "Crowded, two clients, 3×", load: step(0.7, 3), server: newCrowd, clients: 2},
	{name: "Crowded, five clients, 3×", load: step(0.7, 3), server: newCrowd, clients: 5},
	{name: "Three clients, 3×", load: step(0.7, 3), clients: 3},
	{name: "Three clients, latency and workers grow fivefold", load: steady(0.7), workers: step(1, 5), cost: step(1, 5), clients: 3},
	{name: "2×, latency and workers double three times", load: step(0.7, 2), workers: doubling, cost: doubling, patience: 5},
	{name: "2×, latency triples", load: step(0.7, 2), cost: step(1, 3)},
	{name: "Twenty clients, log-normal work, 2×", load: step(0.7, 2), draw: logNormal, clients: 20},
	{name: "Ten clients, 3× for 10 s in 30, else 0.5", load: pulse(0.5, 3, 10, 30), clients: 10},
	{name: "Ten clients, 5 ms calls, 5×", mean: 5 * time.Millisecond, load: step(0.7, 5), clients: 10},
	{name: "Crowded, callers try three times, 2×", load: step(0.7, 2), server: newCrowd, attempts: 3},
}
