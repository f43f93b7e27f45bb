// Package explain works out what a policy will do: in words, wait by wait, and at
// its worst.
package explain

import (
	"math"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
)

// How many waits a report lists, when there is a last one and when there is not.
const (
	maxWaits     = 1000
	endlessWaits = 20
)

// A Report describes a policy. A nil number means that nothing bounds it.
type Report struct {
	Policy      string   `json:"policy"`
	Steps       []Step   `json:"steps"`
	MaxAttempts *float64 `json:"maxAttempts"`
	// Waits are those of a call whose every attempt fails, in order.
	Waits []Wait `json:"waits"`
	// MoreWaits is set if the list stops before the last one.
	MoreWaits bool `json:"moreWaits"`
	// WorstCaseMs is the longest that a call can take, if nobody asks it to wait.
	WorstCaseMs *float64 `json:"worstCaseMs"`
}

// A Step is one step, and what it does in sentences.
type Step struct {
	Step string   `json:"step"`
	Does []string `json:"does"`
}

// A Wait is the range of one wait, and of all the waits up to its end.
type Wait struct {
	MinMs      float64 `json:"minMs"`
	MaxMs      float64 `json:"maxMs"`
	TotalMinMs float64 `json:"totalMinMs"`
	TotalMaxMs float64 `json:"totalMaxMs"`
}

const ms = float64(time.Millisecond)

// Policy explains a policy.
func Policy(steps spec.Policy) *Report {
	v := viewOf(steps)
	extremes := v.bounds()
	attempts, longest := extremes.attempts, extremes.times.longest()
	r := &Report{Policy: steps.String(), MaxAttempts: finite(attempts), WorstCaseMs: finite(longest / ms), Waits: []Wait{}}
	for _, s := range steps {
		var does spec.Sentences
		s.Settings.Explain(&does, s, steps)
		r.Steps = append(r.Steps, Step{s.String(), does})
	}
	room := min(attempts-1, maxWaits)
	if r.MaxAttempts == nil {
		room = endlessWaits
	}
	var total span
	v.eachWait(func(wait span) bool {
		if float64(len(r.Waits)) >= room {
			r.MoreWaits = room < attempts-1
			return false
		}
		total = span{min(total.lo+wait.lo, longest), min(total.hi+wait.hi, longest)}
		r.Waits = append(r.Waits, Wait{wait.lo / ms, wait.hi / ms, total.lo / ms, total.hi / ms})
		return true
	})
	return r
}

// eachWait visits the waits of a call whose attempts all fail at once, until visit
// returns false.
func (v view) eachWait(visit func(span) bool) bool {
	if len(v.steps) == 0 {
		return true
	}
	if !v.inner().eachWait(visit) {
		return false
	}
	if v.steps[0].Kind == builtin.Retry {
		for n, rounds := 1, v.rounds(); float64(n) < rounds; n++ {
			if !visit(v.wait(n)) || !v.inner().eachWait(visit) {
				return false
			}
		}
	}
	return true
}

func finite(n float64) *float64 {
	if math.IsInf(n, 0) {
		return nil
	}
	return &n
}
