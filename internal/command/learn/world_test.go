package learn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound/internal/command/sim"
)

var began = time.Date(2027, 3, 25, 14, 5, 0, 0, time.UTC)

// A world is a service whose log is made up. It shares no code with the simulator or the learner. Times are in seconds.
type world struct {
	length, rate  float64
	even          bool
	median, sigma float64
	tail          float64 // the share of calls that take 30 times as long
	failureRate   float64
	timeout       float64
	daily         float64 // how far the rate swings in a day
	troubles      []trouble
}

type trouble struct {
	kind           string
	at, length, by float64
}

type logged struct {
	at       time.Time
	duration float64
	status   int
}

func (w *world) during(kind string, at float64) (trouble, bool) {
	for _, t := range w.troubles {
		if t.kind == kind && at >= t.at && at < t.at+t.length {
			return t, true
		}
	}
	return trouble{}, false
}

func (w *world) calls(seed uint64) (calls []logged) {
	rng := rand.New(rand.NewPCG(seed, 1))
	for at := 0.0; at < w.length; {
		duration, status := w.answer(at, rng)
		calls = append(calls, logged{began.Add(time.Duration(math.Round(at*1000)) * time.Millisecond), math.Round(duration*1e4) / 1e4, status})
		gap := 1 / w.rate / (1 + w.daily*math.Sin(at/86400*2*math.Pi))
		if surge, ok := w.during("surge", at); ok {
			gap /= surge.by
		}
		if !w.even {
			gap *= rng.ExpFloat64()
		}
		at += gap
	}
	return calls
}

func (w *world) answer(at float64, rng *rand.Rand) (duration float64, status int) {
	duration, status = w.median*math.Exp(w.sigma*rng.NormFloat64()), 200
	if rng.Float64() < w.tail {
		duration *= 30
	}
	if _, ok := w.during("down", at); ok {
		return 0.001, 502
	}
	if t, ok := w.during("throttle", at); ok && rng.Float64() < t.by {
		return 0.001, 429
	}
	if t, ok := w.during("slow", at); ok {
		duration *= t.by
	}
	if t, ok := w.during("stall", at); ok {
		duration += t.at + t.length - at
	} else if t, ok := w.during("stall", at+duration); ok {
		duration = t.at + t.length - at
	}
	if t, ok := w.during("errors", at); ok && rng.Float64() < t.by || rng.Float64() < w.failureRate {
		status = 500
	}
	if w.timeout > 0 && duration > w.timeout {
		return w.timeout, 504
	}
	return duration, status
}

const stamp = "2006-01-02T15:04:05.000Z07:00"

func render(top string, calls []logged, row func(logged) string) string {
	var text strings.Builder
	text.WriteString(top)
	for _, c := range calls {
		text.WriteString(row(c) + "\n")
	}
	return text.String()
}

func asCSV(calls []logged) string {
	return render("start,duration_ms,status\n", calls, func(c logged) string {
		return fmt.Sprintf("%s,%.1f,%d", c.at.Format(stamp), c.duration*1000, c.status)
	})
}

// learned returns the scenario of a log, as text and as the simulator reads it.
func learned(t testing.TB, log string, opts Options) (string, *sim.Scenario) {
	t.Helper()
	result, err := Read("log", strings.NewReader(log), opts)
	if err != nil {
		t.Fatal(err)
	}
	return result.Scenario, load(t, result.Scenario)
}

// load checks that the simulator would take a scenario, even with all the policies that it allows.
func load(t testing.TB, text string) *sim.Scenario {
	t.Helper()
	s, err := sim.Parse("learned", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	if 16*s.Size() > sim.MaxCalls || len(s.Policies) == 0 {
		t.Fatalf("the simulator would refuse %.0f calls and %d policies:\n%s", s.Size(), len(s.Policies), text)
	}
	return s
}

var comments = regexp.MustCompile(`(?m)^ *(#.*)?\n`)

// bare takes the comments out of a scenario.
func bare(text string) string { return comments.ReplaceAllString(text, "") }

func quantileIn(t *testing.T, text, key string) time.Duration {
	t.Helper()
	_, rest, _ := strings.Cut(text, key+": ")
	d, err := time.ParseDuration(rest[:max(strings.IndexAny(rest, ",}"), 0)])
	if err != nil {
		t.Fatalf("no %s in\n%s", key, text)
	}
	return d
}
