package sim

import (
	"math"
	"slices"
	"time"
)

// An Outage is how one policy fared against a server.
type Outage struct {
	Name      string `json:"name"`
	Policy    string `json:"policy"`
	Guard     string `json:"guard,omitempty"`
	Calls     int    `json:"calls"`
	Succeeded int    `json:"succeeded"`
	Attempts  int    `json:"attempts"` // that the clients made
	Reached   int    `json:"reached"`  // requests sent to the last tier
	Refused   int    `json:"refused"`  // requests that a guard, at any tier, did not let in
	// Injected are the attempts that a FAULT failed or slowed, and ShadowRefused those that a shadow would have refused.
	Injected      int `json:"injected,omitempty"`
	ShadowRefused int `json:"shadowRefused,omitempty"`
	// The latencies are of the calls that succeeded, and nil if none did.
	MeanMs       *float64 `json:"meanMs"`
	P50Ms        *float64 `json:"p50Ms"`
	P99Ms        *float64 `json:"p99Ms"`
	RecoveredAtS *int     `json:"recoveredAtS"`
	NormalAtS    *int     `json:"normalAtS"`
	Verdict      Verdict  `json:"verdict"`
	Expect       *Gate    `json:"expect,omitempty"`
	CutShort     bool     `json:"cutShort,omitempty"`
	Series       []Second `json:"series"`

	seconds   int           // of the series, that were run
	stopped   string        // why it was cut short
	slowest   time.Duration // of the calls that succeeded
	abandoned int           // requests whose callers left
}

// A Second is the calls that began, the attempts that were sent, and the calls that
// succeeded in one second.
type Second struct {
	T       int `json:"t"`
	Offered int `json:"offered"`
	Sent    int `json:"sent"`
	Reached int `json:"reached"` // the last tier
	Goodput int `json:"goodput"`
	// The latencies are of those successes, and nil if there were none.
	P50Ms *float64 `json:"p50Ms"`
	P99Ms *float64 `json:"p99Ms"`

	failed   int     // calls that ended so
	shed     int     // requests that the last tier's guard did not let in
	slowness float64 // the sum of the logarithms of the successes' latencies
	// At its end: the requests in the server's queue, and the calls that are waiting in a policy or a guard.
	queued, held int
}

// A Contest is how one policy fared under contention, as means over the runs.
type Contest struct {
	Name          string  `json:"name"`
	Policy        string  `json:"policy"`
	Succeeded     float64 `json:"succeeded"`
	Attempts      float64 `json:"attempts"`
	Injected      float64 `json:"injected,omitempty"`
	ShadowRefused float64 `json:"shadowRefused,omitempty"`
	CompletedMs   float64 `json:"completedMs"`
	Verdict       Verdict `json:"verdict"`
	Expect        *Gate   `json:"expect,omitempty"`
	CutShort      bool    `json:"cutShort,omitempty"`
}

func millis(d time.Duration) float64 { return float64(d.Round(time.Microsecond)) / 1e6 }

// summarise takes the latencies in the order that the calls ended.
func (o *Outage) summarise(t *trial, latencies []time.Duration) {
	o.Injected, o.ShadowRefused = t.rehearsed.injected, t.rehearsed.shadowRefused
	o.stopped, o.CutShort = t.cutShort, t.cutShort != ""
	if t.calm {
		return
	}
	if !o.CutShort {
		o.RecoveredAtS = recovery(o.Series, t.random())
	}
	rest := latencies
	for i := range o.Series {
		second := &o.Series[i]
		second.P50Ms, second.P99Ms = quantiles(rest[:second.Goodput])
		rest = rest[second.Goodput:]
	}
	if o.P50Ms, o.P99Ms = quantiles(latencies); o.Succeeded > 0 {
		var sum float64
		for _, d := range latencies {
			sum += float64(d)
		}
		o.MeanMs = new(millis(time.Duration(sum / float64(o.Succeeded))))
		o.slowest = latencies[o.Succeeded-1]
	}
}

// quantiles sorts the latencies.
func quantiles(latencies []time.Duration) (p50, p99 *float64) {
	n := len(latencies)
	if n == 0 {
		return nil, nil
	}
	slices.Sort(latencies)
	return new(millis(latencies[(n-1)/2])), new(millis(latencies[(n*99-1)/100]))
}

// lost is the share of the calls that did not succeed.
func (o *Outage) lost() float64 { return float64(o.Calls-o.Succeeded) / float64(max(o.Calls, 1)) }

// tail returns the last tenth of the seconds that follow a time within the run.
func (o *Outage) tail(after time.Duration) []Second {
	rest := o.Series[after/time.Second:]
	return rest[len(rest)*9/10:]
}

// recovered is the share of the load that goodput must hold.
const recovered = 0.95

// recovery returns the second from which goodput stays at 95% of the load, or nil.
//
// No stretch from then on may fall short by more than noise explains: one call, and
// with random times four standard deviations too. Stretches of every length are
// tried, so a small shortfall that lasts is not mistaken for noise.
func recovery(series []Second, random bool) *int {
	offered, good := make([]float64, len(series)+1), make([]float64, len(series)+1)
	for i, s := range series {
		offered[i+1], good[i+1] = offered[i]+float64(s.Offered), good[i]+float64(s.Goodput)
	}
	shortfall := func(from, to int) float64 { return recovered*(offered[to]-offered[from]) - (good[to] - good[from]) }
	fallsShort := func(from int) bool {
		for length := 1; from+length/2 < len(series); length *= 2 {
			to, noise := min(from+length, len(series)), 1.0
			if random {
				noise += 4 * math.Sqrt(offered[to]-offered[from])
			}
			if shortfall(from, to) > noise {
				return true
			}
		}
		return false
	}
	at := len(series)
	for at > 0 && !fallsShort(at-1) {
		at--
	}
	// What is left must be good on the whole, and not merely too short to tell.
	if good[len(series)] == good[at] || shortfall(at, len(series)) > 1 {
		return nil
	}
	return &at
}

func (c *Contest) summarise(t *trial, runs int) {
	mean := func(total float64) float64 { return math.Round(total/float64(runs)*100) / 100 }
	c.Succeeded, c.Attempts, c.CompletedMs = mean(c.Succeeded), mean(c.Attempts), mean(c.CompletedMs)
	c.Injected, c.ShadowRefused = mean(float64(t.rehearsed.injected)), mean(float64(t.rehearsed.shadowRefused))
	c.CutShort = t.cutShort != ""
	c.Verdict = c.verdict(t)
}
