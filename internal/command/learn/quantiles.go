package learn

import (
	"maps"
	"math"
	"slices"
	"strconv"
)

// The quantiles that are always written, and those that are if the simulator would otherwise miss them. In percent.
var (
	usualQuantiles = []float64{50, 90, 99, 99.9}
	extraQuantiles = []float64{1, 5, 10, 20, 30, 40, 60, 70, 75, 80, 85, 92, 93, 94, 95, 96, 97, 98, 98.5, 99.5, 99.8}
)

const (
	// extremePercent is where the simulator puts min, and as far from the top, max.
	extremePercent = 0.01
	// worstMiss is how far, in levels, the simulator's line between two quantiles may pass from a third: 20%.
	worstMiss     = 17
	mostQuantiles = 12
)

// quantiles returns the keys and values of server.latency, in order.
func quantiles(h *histogram) (entries []string) {
	total := h.total()
	levels := map[float64]float64{}
	levelAt := func(percent float64) float64 { return h.quantile(percent / 100) }
	beyond := func(percent float64) float64 { return total * min(percent, 100-percent) / 100 }
	for _, percent := range append([]float64{extremePercent, 100 - extremePercent}, usualQuantiles...) {
		if percent == 50 || beyond(percent) >= 3 || !slices.Contains(usualQuantiles, percent) {
			levels[percent] = levelAt(percent)
		}
	}
	for len(levels) < mostQuantiles {
		worst, miss := 0.0, float64(worstMiss)
		for _, percent := range extraQuantiles {
			if off := math.Abs(interpolate(levels, percent) - levelAt(percent)); off > miss && beyond(percent) >= 10 {
				worst, miss = percent, off
			}
		}
		if worst == 0 {
			break
		}
		levels[worst] = levelAt(worst)
	}
	for _, percent := range slices.Sorted(maps.Keys(levels)) {
		key := "p" + strconv.FormatFloat(percent, 'f', -1, 64)
		switch percent {
		case extremePercent:
			key = "min"
		case 100 - extremePercent:
			key = "max"
		}
		entries = append(entries, key+": "+latencyText(microsOf(levels[percent])))
	}
	return entries
}

// interpolate returns the level that the simulator would give a quantile, which it takes to be lognormal between its neighbours.
func interpolate(levels map[float64]float64, percent float64) float64 {
	known := slices.Sorted(maps.Keys(levels))
	i, found := slices.BinarySearch(known, percent)
	if found {
		return levels[percent]
	}
	deviate := func(percent float64) float64 { return math.Erfinv(percent/50 - 1) }
	low, high := known[i-1], known[i]
	return levels[low] + (levels[high]-levels[low])*(deviate(percent)-deviate(low))/(deviate(high)-deviate(low))
}
