package learn

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rebound-go/rebound/internal/command/sim"
)

var (
	worlds    = flag.Int("worlds", 6, "how many random services to learn, with incidents and again without")
	sparse    = flag.Bool("worlds.sparse", false, "give them a tenth of the calls, to see what is missed then")
	firstSeed = flag.Uint64("worlds.seed", 1, "the seed of the first")
)

var kinds = []string{"down", "errors", "slow", "stall", "throttle", "surge"}

// randomWorld has up to three incidents, apart from each other, of 5 to 30 seconds.
func randomWorld(seed uint64, incidents int) *world {
	rng := rand.New(rand.NewPCG(seed, 2))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, rng.Float64()) }
	sometimes := func(n float64) float64 { return n * float64(rng.IntN(2)) }
	w := &world{length: 180, rate: between(10, 100), even: rng.IntN(4) == 0, median: between(0.005, 0.2), sigma: between(0.2, 1)}
	w.tail, w.failureRate = sometimes(between(0.002, 0.03)), sometimes(between(0.002, 0.05))
	w.timeout = sometimes(max(1, 20*w.median))
	if *sparse {
		w.rate /= 10
	}
	for i := range incidents {
		t := trouble{kind: kinds[(int(seed)*2+i)%len(kinds)], at: 60*float64(i) + between(5, 25), length: between(5, 30)}
		t.by = map[string]float64{"errors": between(0.25, 0.9), "throttle": between(0.25, 1), "slow": between(3, 20), "surge": between(2.5, 6)}[t.kind]
		w.troubles = append(w.troubles, t)
	}
	return w
}

func near(got, want, share float64) bool { return math.Abs(got-want) <= share*want }

// overlap is the share of the time in either that is in both.
func overlap(f sim.Fault, t trouble) float64 {
	from, to := f.At.Seconds(), (f.At + f.For).Seconds()
	return (min(to, t.at+t.length) - max(from, t.at)) / (max(to, t.at+t.length) - min(from, t.at))
}

type score struct{ incidents, found, sized, invented, logs, rightBase int }

func (s *score) add(t *testing.T, seed uint64, w *world) {
	text, got := learned(t, asCSV(w.calls(seed)), Options{})
	var wrong []string
	for _, want := range w.troubles {
		s.incidents++
		i := slices.IndexFunc(got.Faults, func(f sim.Fault) bool { return f.Kind == want.kind && overlap(f, want) >= 0.7 })
		if i < 0 {
			wrong = append(wrong, fmt.Sprintf("missed %+v", want))
			continue
		}
		s.found++
		if f := got.Faults[i]; want.by == 0 || f.Factor > 0 && near(f.Factor, want.by, 0.25) || f.Factor == 0 && near(f.Rate, want.by, 0.25) {
			s.sized++
		} else {
			wrong = append(wrong, fmt.Sprintf("misjudged %+v", want))
		}
	}
	for _, f := range got.Faults {
		if !slices.ContainsFunc(w.troubles, func(want trouble) bool { return overlap(f, want) > 0 }) {
			s.invented++
			wrong = append(wrong, fmt.Sprintf("invented %+v", f))
		}
	}
	s.logs++
	if near(got.Load.Rate.PerSecond(), w.rate, 0.07) && near(quantileIn(t, text, "p50").Seconds(), w.median, 0.15) &&
		math.Abs(got.Server.FailureRate-w.failureRate) <= 0.002+0.3*w.failureRate && w.even == (got.Load.Arrivals == "even") {
		s.rightBase++
	} else {
		wrong = append(wrong, "misjudged the load, the latency or the failure rate")
	}
	if wrong != nil {
		t.Logf("seed %d: %q\n%+v\n%s", seed, wrong, *w, bare(text))
	}
}

func TestALogGivesBackTheScenarioThatMadeIt(t *testing.T) {
	var troubled, calm score
	for i := range uint64(*worlds) {
		seed := *firstSeed + i
		troubled.add(t, seed, randomWorld(seed, 1+int(seed/3%3)))
		calm.add(t, seed, randomWorld(seed, 0))
	}
	t.Logf("with incidents: %+v\nwithout: %+v", troubled, calm)
	if (troubled.invented+calm.invented)*100 > troubled.logs+calm.logs {
		t.Error("over 1% of the logs have an incident that never was")
	}
	if !*sparse && (troubled.sized*10 < troubled.incidents*9 || (troubled.rightBase+calm.rightBase)*10 < (troubled.logs+calm.logs)*9) {
		t.Error("under 90% are right")
	}
}
