package predict

import (
	"context"
	"flag"
	"io"
	"math"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/reboundhttp"
)

var full = flag.Bool("predict.full", false, "run every situation, and on real sockets in real time too, which needs a quiet machine")

// The overload's rates share no factor, since in virtual time answers would otherwise tie with the ends of their callers' patience.
var situations = []struct{ name, scenario string }{
	{"stall", `
duration: 15s
load: {rate: 50/s}
server: {capacity: 200/s, workers: 8}
faults: [{kind: stall, at: 3s, for: 4s}]
policies: {p: "TIMEOUT(1s) > RETRY(3, waitDuration:300ms)"}`},
	{"outage", `
duration: 15s
load: {rate: 50/s}
server: {capacity: 200/s, workers: 8}
faults: [{kind: down, at: 3s, for: 4s}]
policies: {p: "TIMEOUT(1s) > RETRY(4, waitDuration:300ms, backoff:2) > CB(50%)"}`},
	{"throttle", `
duration: 15s
load: {rate: 50/s}
server: {capacity: 200/s, workers: 8, limit: 30/s, retryAfter: true}
policies: {p: "TIMEOUT(1s) > RETRY(3, waitDuration:300ms)"}`},
	{"slow tail", `
duration: 15s
load: {rate: 100/s}
server: {capacity: 1000/s, workers: 100, service: lognormal, sigma: 1.2}
policies: {p: "TIMEOUT(2s) > HEDGE(300ms)"}`},
	{"overload behind a guard", `
duration: 15s
load: {rate: 121/s, patience: 1s}
server: {capacity: 41/s, workers: 4, guard: BULKHEAD(auto)}
policies: {p: "TIMEOUT(2s)"}`},
}

type figures struct{ calls, succeeded, attempts, p99Ms float64 }

func parse(t *testing.T, text string) *sim.Scenario {
	s, err := sim.Parse("scenario", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// simulate returns the means of the first policy over five seeds.
func simulate(t *testing.T, s sim.Scenario) (mean figures) {
	const seeds = 5
	for s.Seed = 1; s.Seed <= seeds; s.Seed++ {
		report, err := sim.Run(&s, sim.Options{})
		if err != nil {
			t.Fatal(err)
		}
		run := report.(*sim.OutageReport).Policies[0]
		mean.calls += float64(run.Calls) / seeds
		mean.succeeded += float64(run.Succeeded) / seeds
		mean.attempts += float64(run.Attempts) / seeds
		mean.p99Ms += *run.P99Ms / seeds
	}
	return mean
}

// drive makes a scenario's calls, evenly and whether or not earlier ones have ended.
func drive(s *sim.Scenario, client *http.Client, url string) figures {
	calls, began := int(s.Load.Rate.PerSecond()*s.Duration.Seconds()), time.Now()
	took := make([]time.Duration, calls)
	var running sync.WaitGroup
	for i := range calls {
		time.Sleep(s.Duration*time.Duration(i)/time.Duration(calls) - time.Since(began))
		running.Go(func() { took[i] = call(client, url, s.Load.Patience) })
	}
	running.Wait()
	took = slices.DeleteFunc(took, func(d time.Duration) bool { return d < 0 })
	f := figures{calls: float64(calls), succeeded: float64(len(took))}
	if slices.Sort(took); len(took) > 0 {
		f.p99Ms = took[(len(took)*99-1)/100].Seconds() * 1000
	}
	return f
}

// call returns how long a success took, or -1.
func call(client *http.Client, url string, patience time.Duration) time.Duration {
	ctx, began := context.Background(), time.Now()
	if patience > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	resp, err := client.Do(req)
	if err != nil {
		return -1
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
		return -1
	}
	return time.Since(began)
}

type counter struct {
	http.RoundTripper
	attempts atomic.Int64
}

func (c *counter) RoundTrip(req *http.Request) (*http.Response, error) {
	c.attempts.Add(1)
	return c.RoundTripper.RoundTrip(req)
}

// enact runs a line through reboundhttp, against a scenario's service.
func enact(t *testing.T, s *sim.Scenario, line string, on network) figures {
	defer serve(t, s, on)()
	transport := &http.Transport{DialContext: on.dial, MaxIdleConnsPerHost: 1000}
	defer transport.CloseIdleConnections()
	sent := &counter{RoundTripper: transport}
	policy := rebound.MustParse(line, rebound.WithSeed(1))
	f := drive(s, &http.Client{Transport: reboundhttp.NewTransport(sent, policy, reboundhttp.WithPropagation("127.0.0.1"))}, "http://127.0.0.1/")
	f.attempts = float64(sent.attempts.Load())
	return f
}

func compare(t *testing.T, what string, actual, simulated, allowed float64) {
	t.Helper()
	off := simulated/actual - 1
	if t.Logf("%s: %.0f real, %.0f simulated, %+.1f%%", what, actual, simulated, 100*off); !(math.Abs(off) <= allowed) {
		t.Errorf("the simulation of %s is off by more than %.0f%%", what, 100*allowed)
	}
}

func eachSituation(t *testing.T, run func(t *testing.T, s *sim.Scenario, line string) figures) {
	for _, situation := range situations {
		if !*full && situation.name != "throttle" { // the rest are slow with the race detector
			continue
		}
		t.Run(situation.name, func(t *testing.T) {
			s := parse(t, situation.scenario)
			simulated, actual := simulate(t, *s), run(t, s, s.Policies[0].Steps.String())
			compare(t, "successes", actual.succeeded, simulated.succeeded, 0.05)
			compare(t, "attempts", actual.attempts, simulated.attempts, 0.05)
			compare(t, "p99 in ms", actual.p99Ms, simulated.p99Ms, 0.15)
		})
	}
}

func needSockets(t *testing.T) {
	if !*full {
		t.Skip("real time is too noisy on a busy machine; run make predict")
	}
}

func TestTheSimulatorPredictsRealSockets(t *testing.T) {
	needSockets(t)
	eachSituation(t, func(t *testing.T, s *sim.Scenario, line string) figures { return enact(t, s, line, &loopback{}) })
}

// The client and the server are the same as on sockets, but no load on the machine can move their clock.
func TestTheSimulatorPredictsHTTPOverPipes(t *testing.T) {
	eachSituation(t, func(t *testing.T, s *sim.Scenario, line string) (f figures) {
		synctest.Test(t, func(t *testing.T) { f = enact(t, s, line, &pipes{}) })
		return f
	})
}
