package sim

import (
	"math"
	"testing"
)

func within(got, want, share float64) bool { return math.Abs(got-want) <= share*want }

func TestCallsTakeAsLongAsTheQuantilesSay(t *testing.T) {
	t.Parallel()
	const latency = "latency: {p99: 300ms, P50: 20ms, p90: 80ms, p99.9: 1s, max: 2s}"
	for _, server := range []string{"", "capacity: 5000/s, ", "workers: 200, ", "capacity: 5000/s, workers: 20, ", "capacity: 5000/s, crowding: 10%, "} {
		got := outages("duration: 10s\nload: {rate: 500/s}\nserver: {" + server + latency + "}\npolicies: {all: TIMEOUT(2001ms), quick: TIMEOUT(80ms)}")
		all, quick := got[0], got[1]
		if all.lost() > 0 || !within(*all.P50Ms, 20, 0.06) || !within(*all.P99Ms, 300, 0.2) || !within(quick.lost(), 0.1, 0.12) {
			t.Errorf("%s: p50 %v, p99 %v, and %v over 80ms", server, *all.P50Ms, *all.P99Ms, quick.lost())
		}
	}
}

func TestALatencyKeepsToItsBounds(t *testing.T) {
	for text, want := range map[string][2]float64{
		"20ms":                             {20, 20},
		"0s":                               {0, 0},
		"{max: 1s}":                        {1000, 1000},
		"{min: 0, max: 1s}":                {0, 1000},
		"{min: 5ms, p50: 5ms, p100: 9ms}":  {5, 9},
		"{p50: 1s, p99: 1s, p99.9: 30s}":   {1000, 300_000},
		"{p0.0001: 1s, p99.9999999: 1.1s}": {990, 1110},
	} {
		l := must(Parse("f", edit("capacity: 20/s", "latency: "+text))).Server.Latency
		if least, most := l.at(-9)/1e6, l.at(9)/1e6; !within(least, want[0], 0.01) || !within(most, want[1], 0.01) {
			t.Errorf("%s goes from %v to %v", text, least, most)
		}
	}
}

func TestALatencyLeavesTheCapacityAsItIsGiven(t *testing.T) {
	for server, want := range map[string]float64{
		"latency: 30ms":                                400,
		"latency: 30ms, workers: 3":                    100,
		"latency: 30ms, capacity: 110/s":               110,
		"latency: 1ms, capacity: 110/s":                110,
		"latency: 30ms, capacity: 110/s, workers: 1":   110,
		"latency: 30ms, capacity: 110/s, crowding: 0%": 110,
	} {
		if want < 400 {
			server += ", queue: 5"
		}
		got := outages("duration: 5s\nload: {rate: 400/s}\nserver: {" + server + "}\npolicies: {a: TIMEOUT(1s)}")[0]
		if !within(float64(got.Series[3].Goodput), want, 0.03) {
			t.Errorf("%s serves %d a second", server, got.Series[3].Goodput)
		}
	}
}

func TestAThrottleAnswers429AndItsWaitIsKept(t *testing.T) {
	got := outages(`
duration: 20s
load: {rate: 100/s}
server: {latency: 10ms}
faults: [{kind: throttle, at: 0s, for: 10s, rate: 40%, retryAfter: 11s}]
policies:
  once: CB(10%)
  again: RETRY(2, waitDuration:1ms)
`)
	if once, again := got[0], got[1]; !within(once.lost(), 0.2, 0.15) || again.lost() > 0 || *again.P99Ms != 11_010 {
		t.Error(once.lost(), again.lost(), *again.P99Ms)
	}
}
