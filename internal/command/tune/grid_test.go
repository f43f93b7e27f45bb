package tune

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

var full = flag.Bool("tune.full", false, "compare with the grid on every built-in scenario, and on those in testdata")

// grid is every combination of a few plain settings of each step. It shares no code with the search.
func grid(s situation) (all []spec.Policy) {
	ms := func(d time.Duration) string { return words.Duration(max(d, time.Millisecond).Round(time.Millisecond)) }
	retries := []string{""}
	for _, wait := range []string{"20ms", "100ms", "500ms"} {
		for _, rest := range []string{"3", "6", "10, maxWait:1s, budget:20%", "forever, maxWait:1s, budget:10%"} {
			retries = append(retries, "RETRY("+rest+", backoff:2, jitter:full, waitDuration:"+wait+")")
		}
	}
	slots, rates := []string{"", "BULKHEAD(auto)"}, []string{"", "LIMIT(auto)"}
	if s.Contention == nil && !s.Server.AnyLoad {
		slots = append(slots, fmt.Sprintf("BULKHEAD(%d, queue:1000)", max(2*s.Server.Workers/s.Load.Clients, 1)))
	}
	if limit := s.Server.Limit; limit.Count > 0 {
		rates = append(rates, fmt.Sprintf("LIMIT(%d/%s)", limit.Count/s.Load.Clients, ms(limit.Per)))
	}
	lines := []string{"DEADLINE(" + ms(s.Load.Patience) + ")"}
	for _, choices := range [][]string{
		{"", "TIMEOUT(" + ms(2*s.IdleLatency(0.99)) + ")", "TIMEOUT(" + ms(s.Load.Patience/3) + ")"},
		retries, {"", "CB(50%)"}, {"", "HEDGE(p90)"}, slots, rates,
	} {
		var longer []string
		for _, line := range lines {
			for _, choice := range choices {
				longer = append(longer, strings.TrimSuffix(line+" > "+choice, " > "))
			}
		}
		lines = longer
	}
	for _, line := range lines {
		if steps, invalid := builtin.Parse(line); invalid != nil {
			panic(invalid)
		} else if fitToShip(steps) {
			all = append(all, steps)
		}
	}
	return all
}

// gridsBest returns the line that loses least on the report's seeds without flooding, if any loses less than a bound.
// A line runs only until it has lost more than that.
func gridsBest(t *tuner, bound float64) (line string, least float64, size int) {
	lines := grid(t.situations[0])
	losses, runs := make([]float64, len(lines)), float64(reportSeeds*len(t.situations))
	each(len(lines), func(i int) {
		for n := 0; n < int(runs) && losses[i] < bound; n++ {
			s := reseeded(t.situations[n%len(t.situations)].Scenario, uint64(n/len(t.situations)))
			f := t.lab.Measure(t.ctx, s, lines[i], sim.Probe{Quick: true, MostLost: (bound - losses[i]) * runs / 100})
			losses[i] += lost(f) / runs
			// One that is two points behind after the first seed is taken to have lost.
			if f.CutShort || f.Peak > mostPeak || n == len(t.situations)-1 && losses[i]*reportSeeds > bound+2 {
				losses[i] = math.Inf(1)
			}
		}
	})
	best := slices.Index(losses, slices.Min(losses))
	return lines[best].String(), losses[best], len(lines)
}

func TestTheTunedLineIsAsGoodAsAGridsBestAndThePresets(t *testing.T) {
	texts := map[string]string{"brief": "duration: 8s\nload: {rate: 25/s, arrivals: poisson, patience: 1s}\n" +
		"server: {capacity: 50/s, workers: 2, failureRate: 5%}\nfaults: [{kind: slow, at: 2s, for: 3s, factor: 4}]"}
	if *full {
		for _, name := range sim.Names {
			text, _ := sim.BuiltIn(name)
			texts[name] = string(text)
		}
		for _, path := range must(filepath.Glob("testdata/*.yaml")) {
			texts[filepath.Base(path)] = string(must(os.ReadFile(path)))
		}
		defer sim.PaceCollector()()
	}
	for name, text := range texts {
		t.Run(name, func(t *testing.T) {
			in := inputs(text)
			r := must(Run(t.Context(), in, Options{}))
			kept := func(name string) (mean float64) {
				for _, o := range r.Scenarios {
					mean += row(o, name).Kept / float64(len(r.Scenarios))
				}
				return mean
			}
			tuned, bestPreset := kept("tuned"), 0.0
			for _, preset := range builtin.PresetNames() {
				bestPreset = max(bestPreset, kept(preset))
			}
			if t.Logf("%.2f%% by %s, and %.2f%% by the best preset", tuned, r.Policy, bestPreset); bestPreset > tuned+0.01 {
				t.Error("a preset keeps more")
			}
			if tuned >= 99.95 {
				return
			}
			line, least, size := gridsBest(newTuner(t.Context(), must(situationsOf(in, Options{})), nil), 100-tuned)
			if 100-least <= tuned {
				t.Logf("none of the grid's %d lines keeps more", size)
			} else if t.Logf("%.2f%% by %s, the best of the grid's %d", 100-least, line, size); 100-least > tuned+0.5 {
				t.Error("that is over half a point more")
			}
		})
	}
}

func BenchmarkTwentyThousandCalls(b *testing.B) {
	defer sim.PaceCollector()()
	in := inputs("duration: 100s\nload: {rate: 200/s, arrivals: poisson, patience: 2s}\n" +
		"server: {capacity: 300/s, workers: 10, service: lognormal, failureRate: 4%}\nfaults: [{kind: slow, at: 20s, for: 20s, factor: 3}]")
	for b.Loop() {
		b.ReportMetric(must(Run(b.Context(), in, Options{})).Scenarios[0].Policies[0].Kept, "%kept")
	}
}
