package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/words"
)

// An Outage is how one policy fared against a server.
type Outage struct {
	Name      string `json:"name"`
	Policy    string `json:"policy"`
	Calls     int    `json:"calls"`
	Succeeded int    `json:"succeeded"`
	Attempts  int    `json:"attempts"`
	// The latencies are of the calls that succeeded, and nil if none did.
	MeanMs       *float64 `json:"meanMs"`
	P50Ms        *float64 `json:"p50Ms"`
	P99Ms        *float64 `json:"p99Ms"`
	RecoveredAtS *int     `json:"recoveredAtS"`
	Verdict      string   `json:"verdict"`
	CutShort     bool     `json:"cutShort,omitempty"`
	Series       []Second `json:"series"`
}

// A Second is the calls that began, the attempts that were sent, and the calls that
// succeeded in one second.
type Second struct {
	T       int `json:"t"`
	Offered int `json:"offered"`
	Sent    int `json:"sent"`
	Goodput int `json:"goodput"`
}

// A Contest is how one policy fared under contention, as means over the runs.
type Contest struct {
	Name        string  `json:"name"`
	Policy      string  `json:"policy"`
	Succeeded   float64 `json:"succeeded"`
	Attempts    float64 `json:"attempts"`
	CompletedMs float64 `json:"completedMs"`
	Verdict     string  `json:"verdict"`
	CutShort    bool    `json:"cutShort,omitempty"`
}

func millis(d time.Duration) float64 { return float64(d.Round(time.Microsecond)) / 1e6 }

func (o *Outage) summarise(t *trial, latencies []time.Duration) {
	if n := len(latencies); n > 0 {
		slices.Sort(latencies)
		var total float64
		for _, d := range latencies {
			total += float64(d)
		}
		o.MeanMs, o.P50Ms, o.P99Ms = new(millis(time.Duration(total/float64(n)))), new(millis(latencies[(n-1)/2])), new(millis(latencies[(n*99-1)/100]))
	}
	if o.CutShort = t.cutShort != ""; o.CutShort {
		o.Verdict = t.cutShort
		return
	}
	random := t.Load.Arrivals == "poisson" || t.Server.Service != "fixed" || t.Server.FailureRate > 0
	o.RecoveredAtS = recovery(o.Series, random)
	o.Verdict = o.verdict(t.Scenario)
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

func (o *Outage) verdict(s *Scenario) string {
	first, last := s.Duration, time.Duration(0)
	for _, f := range s.Faults {
		first, last = min(first, f.At), max(last, f.end())
	}
	if o.RecoveredAtS == nil {
		return o.failure(s)
	}
	share := fmt.Sprintf("%s of calls succeed, at %.2f attempts each", percent(o.Succeeded, o.Calls), float64(o.Attempts)/float64(o.Calls))
	switch at := time.Duration(*o.RecoveredAtS) * time.Second; {
	case s.Faults == nil:
		return "keeps up: " + share
	case at <= first:
		return "rides it out: " + share
	case at <= last+time.Second:
		return fmt.Sprintf("recovers at %ds, by the time that the faults are over: %s", *o.RecoveredAtS, share)
	default:
		return fmt.Sprintf("recovers at %ds, %.0fs after the faults are over: %s", *o.RecoveredAtS, (at - last).Seconds(), share)
	}
}

// failure describes the last tenth of a run that did not recover.
func (o *Outage) failure(s *Scenario) string {
	var offered, sent, good float64
	tail := o.Series[len(o.Series)*9/10:]
	for _, second := range tail {
		offered, sent, good = offered+float64(second.Offered), sent+float64(second.Sent), good+float64(second.Goodput)
	}
	perSecond := func(n float64) string { return plot.Figure(math.Round(n/float64(len(tail))*10)/10) + "/s" }
	outcome := "never recovers"
	if s.Faults == nil {
		outcome = "never keeps up"
	}
	if capacity := s.Server.Capacity.perSecond(); sent/float64(len(tail)) > capacity {
		return fmt.Sprintf("%s: load stays at %s against a capacity of %s/s", outcome, perSecond(sent), plot.Figure(capacity))
	}
	return fmt.Sprintf("%s: at the end, goodput is %s of a load of %s", outcome, perSecond(good), perSecond(offered))
}

// percent rounds down, so that only all of them are 100%.
func percent(part, whole int) string { return plot.Figure(float64(1000*part/max(whole, 1))/10) + "%" }

func (c *Contest) summarise(t *trial, runs int) {
	mean := func(total float64) float64 { return math.Round(total/float64(runs)*100) / 100 }
	c.Succeeded, c.Attempts, c.CompletedMs = mean(c.Succeeded), mean(c.Attempts), mean(c.CompletedMs)
	clients := float64(t.Contention.Clients)
	c.Verdict = fmt.Sprintf("every client is done in %s, at %.1f writes each", words.Millis(c.CompletedMs), c.Attempts/clients)
	if c.CutShort = t.cutShort != ""; c.CutShort {
		c.Verdict = t.cutShort
	} else if c.Succeeded < clients {
		c.Verdict = fmt.Sprintf("%s of the %.0f clients give up without their update", plot.Figure(clients-c.Succeeded), clients)
	}
}
