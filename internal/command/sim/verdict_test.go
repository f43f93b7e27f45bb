package sim

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/command/chart"
)

const standard = "RETRY(retries:3, waitDuration:1s, backoff:2, maxWait:30s, status:502|503|504)"

// A setting is a scenario in brief: the rate and capacity may be followed by more keys.
type setting struct{ duration, load, server, faults, policy string }

func (s setting) String() string {
	return fmt.Sprintf("duration: %s\nload: {rate: %s}\nserver: {capacity: %s}\nfaults: [%s]\npolicies: {a: %q}\n", s.duration, s.load, s.server, s.faults, s.policy)
}

func (s setting) run(seed int) *Outage { return outages(fmt.Sprint(s, "seed: ", seed))[0] }

func faultAt(kind string, at, length int) string {
	return fmt.Sprintf("{kind: %s, at: %ds, for: %ds}", kind, at, length)
}

func normalAt(o *Outage) int {
	if o.NormalAtS == nil {
		return -1
	}
	return *o.NormalAtS
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	stall := faultAt("stall", 30, 30)
	for _, c := range []struct {
		setting
		kind     Kind
		normalAt int
		text     string
	}{
		{setting{"200s", "200/s", "250/s", stall, standard}, Recovers, 180, "normal at 180s, 120s after the faults are over: 100% of calls succeed, at 1.00 attempts each, and the slowest takes 30s"},
		{setting{"130s", "200/s", "250/s, queue: 0", stall, standard}, Never, -1, "never recovers: load stays at 800/s"},
		{setting{"130s", "260/s", "250/s", stall, standard}, Never, -1, "never keeps up, even without the faults: the queue grows"},
		{setting{"100s", "26/s, arrivals: poisson", "25/s", "", standard}, Never, -1, "never keeps up: the queue grows"},
		{setting{"300s", "25/s", "25/s", stall, standard}, Never, -1, "never recovers: load stays at 25/s"},
		{setting{"45s", "28/s", "30/s", faultAt("stall", 30, 10), "TIMEOUT(1s) > RETRY(2, waitDuration:0s)"}, Never, -1, "never recovers: load stays at 56/s"},
		{setting{"100s", "10/s", "100/s", "", "LIMIT(5/s, maxWait:1h)"}, Never, -1, "more and more calls wait in the policy"},
		{setting{"90s", "13/s, arrivals: poisson", "100/s", "", "LIMIT(12/s)"}, Never, -1, "more and more calls wait in the policy"},

		{setting{"120s", "20/s", "25/s", stall, standard}, Unfinished, -1, "not normal within this run: a longer one is normal at 180s"},
		{setting{"120s", "1490/min", "25/s", stall, standard}, Unfinished, -1, "the server still has a queue"},
		{setting{"120s", "1490/min, arrivals: poisson", "25/s", faultAt("stall", 10, 60), standard}, Unfinished, -1, "not normal within this run"},
		{setting{"60s", "20/s", "25/s", faultAt("down", 30, 86400), standard}, Unfinished, -1, "the faults last until its end"},
		{setting{"200s", "1/s", "25/s", faultAt("errors, rate: 2%", 0, 86400), "RETRY(1)"}, Unfinished, -1, "the faults last until its end"},
		{setting{"5s", "1/h, arrivals: poisson", "25/s", "", standard}, Unfinished, -1, "no call arrives"},
		{setting{"200s", "20/s", "50/s", faultAt("down", 5, 5), "CB(wait:5m)"}, Unfinished, -1, "a longer one is normal at 30"},
		{setting{"45s", "13/s", "15/s, service: exponential, queue: 10", faultAt("stall", 10, 18), "RETRY(6, backoff:2, jitter:full) > LIMIT(12/s)"}, Never, -1, "never keeps up, even without the faults"},
		// The run ends in the lull between two waves of retries.
		{setting{"25s", "20/s", "50/s", faultAt("down", 5, 5), "RETRY(2, waitDuration:30s)"}, Unfinished, -1, "a longer one is normal at 4"},

		{setting{"80s", "20/s", "25/s", faultAt("down", 10, 30), "RETRY(1)"}, Lossy, 40, "but only 62.5% of calls succeed"},
		{setting{"60s", "20/s", "100/s, failureRate: 38%", "", "RETRY(1)"}, Lossy, 0, "loses calls with no fault"},
		{setting{"100s", "20/s", "100/s, failureRate: 38%", faultAt("down", 10, 2), "RETRY(1)"}, Lossy, 12, "even without the faults"},

		{setting{"100s", "20/s", "100/s", faultAt("down", 10, 2), "RETRY(1)"}, Recovers, 12, "98% of calls succeed"},
		{setting{"2h", "1/min", "1/s", faultAt("down", 590, 20), "RETRY(1)"}, Recovers, 601, "99.1% of calls succeed"},
		{setting{"100s", "20/s", "100/s", faultAt("slow, factor: 2", 10, 20), "RETRY(1)"}, Recovers, 30, "the slowest takes 20ms"},
		{setting{"100s", "20/s", "100/s", faultAt("surge, factor: 2", 10, 20), "RETRY(1)"}, Unharmed, 30, "rides it out"},
		{setting{"60s", "20/s", "100/s", "", standard}, Steady, 0, "keeps up"},
		{setting{"10s", "1/s", "2/s, workers: 40", "", standard}, Steady, 0, "the slowest takes 20s"},
		{setting{"60s", "20/s", "100/s", faultAt("down", 10, 2), "RETRY(forever, waitDuration:0s)"}, CutShort, -1, "cut short at 10s, because the policy retries without end"},
	} {
		o := c.run(1)
		good := c.kind == Steady || c.kind == Unharmed || c.kind == Recovers
		if v := o.Verdict; v.Kind != c.kind || v.Good != good || normalAt(o) != c.normalAt || !strings.Contains(v.Text, c.text) {
			t.Errorf("%snormal at %d: %+v", c.setting, normalAt(o), v)
		}
	}
}

// A stall leaves a backlog of load × length, which drains at capacity − load.
func TestAfterAStallNormalIsWhenTheBacklogHasDrained(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]int{{1, 2, 30}, {5, 25, 40}, {10, 25, 20}, {15, 25, 30}, {20, 25, 10}, {23, 25, 15}, {24, 25, 10}, {60, 200, 20}} {
		load, capacity, length := c[0], c[1], c[2]
		want := 10 + float64(length) + float64(load*length)/float64(capacity-load)
		o := setting{fmt.Sprintf("%.0fs", want+40), fmt.Sprint(load, "/s"), fmt.Sprint(capacity, "/s"), faultAt("stall", 10, length), standard}.run(1)
		near(t, fmt.Sprint(c), float64(normalAt(o)), want, 0.05)
		if *o.RecoveredAtS > 10+length {
			t.Errorf("%v: goodput is back when the stall ends, and not at %d", c, *o.RecoveredAtS)
		}
	}
	var mean float64
	for seed := range 10 {
		mean += float64(normalAt(setting{"150s", "50/s, arrivals: poisson", "100/s, service: exponential", faultAt("stall", 10, 40), standard}.run(seed))) / 10
	}
	near(t, "with random arrivals and service", mean, 90, 0.05)
}

func TestNoiseIsNotTroubleAndTroubleIsNotNoise(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(5, 5))
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	for seed := range 40 {
		perMinute := 60 << rng.IntN(5)
		s := setting{
			"300s",
			fmt.Sprintf("%d/min, arrivals: %s, clients: %s", perMinute, pick("even", "poisson"), pick("1", "4")),
			fmt.Sprintf("%d/min, workers: 4, service: %s, failureRate: %s", 6*perMinute, pick("fixed", "exponential", "lognormal", "lognormal, sigma: 1.5"), pick("0", "3%")),
			faultAt(pick("stall", "down", "errors"), 30, 20),
			pick("RETRY(1)", "RETRY(3, waitDuration:100ms, jitter:full)", "HEDGE(p90) > RETRY(2, waitDuration:200ms)", "RETRY(2, jitter:full, budget:10%) > CB"),
		}
		// The fault is over at 50s. The backlog, the breaker and the slowest calls may take a while more.
		if o := s.run(seed); normalAt(o) < 45 || normalAt(o) > 100 {
			t.Errorf("%sseed %d: %+v", s, seed, o.Verdict)
		}
	}
}

func TestASlightHarmThatLastsIsSeenThroughNoise(t *testing.T) {
	t.Parallel()
	for seed := range 3 {
		for _, kind := range []string{"errors, rate: 5%", "slow, factor: 1.25"} {
			o := setting{"200s", "30/s, arrivals: poisson", "200/s, workers: 8, service: lognormal, failureRate: 2%", faultAt(kind, 20, 100), "RETRY(1)"}.run(seed)
			if at := normalAt(o); at < 112 || at > 123 {
				t.Errorf("%s, seed %d: %+v", kind, seed, o.Verdict)
			}
		}
	}
}

func TestAVerdictNamesWhatItAssumes(t *testing.T) {
	for want, s := range map[string]setting{
		"the server's queue is unbounded, and that callers wait as long as the policy does.":           {"40s", "5/s", "20/s", faultAt("stall", 1, 3), standard},
		"unbounded, that it finishes calls that were abandoned, and that callers leave after 1s.":      {"40s", "5/s, patience: 1s", "20/s", faultAt("stall", 1, 3), standard},
		"once its queue holds 9, that it drops queued calls that were abandoned, that it answers 429 ": {"40s", "5/s", "20/s, queue: 9, dropAbandoned: true, limit: 9/s", faultAt("stall", 1, 3), "TIMEOUT(1s)"},
	} {
		if got := s.run(1).Verdict.Assumption; !strings.Contains(got, want) {
			t.Errorf("%s%s", s, got)
		}
	}
}

func TestCallersLeaveWhenTheirPatienceEnds(t *testing.T) {
	// The server gains 0.8s on its backlog in each second, so the wait falls to 2s at 25s.
	// If it drops what was abandoned, the calls from 18s on are in time.
	for server, lost := range map[string]float64{"50/s": 100, "50/s, dropAbandoned: true": 80} {
		o := setting{"60s", "10/s, patience: 2s", server, faultAt("stall", 10, 10), "RETRY(1)"}.run(1)
		if near(t, server, float64(o.Calls-o.Succeeded), lost, 0.03); o.slowest.Seconds() > 2 {
			t.Errorf("a caller waited %v", o.slowest)
		}
	}
}

func TestAServerThatIsDownUsesNoCapacity(t *testing.T) {
	o := setting{"60s", "10/s", "11/s", faultAt("down", 10, 10), "RETRY(5, waitDuration:0s)"}.run(1)
	if o.Attempts != 1000 || o.Succeeded != 500 || normalAt(o) != 20 {
		t.Errorf("%d attempts, %+v", o.Attempts, o.Verdict)
	}
}

func TestEachSecondHasItsLatency(t *testing.T) {
	report := simulate(setting{"6s", "10/s", "100/s", faultAt("stall", 1, 2), "RETRY(1)"}.String()).(*OutageReport)
	const want = `[{"t":0,"offered":10,"sent":10,"reached":10,"goodput":10,"p50Ms":10,"p99Ms":10},{"t":1,"offered":10,"sent":10,"reached":10,"goodput":0,"p50Ms":null,"p99Ms":null},`
	series := report.Policies[0].Series
	if got := string(must(json.Marshal(series))); !strings.HasPrefix(got, want) || *series[3].P99Ms != 2010 {
		t.Error(got)
	}
	if points := report.Charts()[2].(*chart.Lines).Series[0].Points; len(points) != 4 || points[1] != (chart.Point{X: 3000, Y: 2010, Tip: "a at 3s: 2.01s", AfterGap: true}) {
		t.Errorf("%+v", points)
	}
}
