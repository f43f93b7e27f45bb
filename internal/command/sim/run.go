package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/virtual"
	"github.com/rebound-go/rebound/internal/words"
)

// Limits on a run.
const (
	MaxCalls    = 20_000_000 // over all policies
	maxPolicies = 16
	// maxInFlight bounds memory, since each call or hedge in flight has a stack.
	maxInFlight = 100_000
	// maxStepsInFlight lowers that for a long policy, whose stacks are deeper.
	maxStepsInFlight = 3 * maxInFlight
	// maxAtOnce is the most attempts that may be made with no time passing, past 100 for each call in flight.
	maxAtOnce = 100_000
	// eventsPerCall, times the limit on calls, is the work after which a run is cut
	// short: a policy can make any number of attempts.
	eventsPerCall = 60
)

// Options adjust a run.
type Options struct {
	MaxCalls int                // the package's MaxCalls if zero
	Progress func(done float64) // told how much is done, from 0 to 1
}

// Run simulates each policy. The same scenario always gives the same report.
func Run(s *Scenario, opts Options) (Report, error) {
	if opts.MaxCalls == 0 {
		opts.MaxCalls = MaxCalls
	}
	switch size := s.calls() * float64(len(s.Policies)); {
	case len(s.Policies) == 0:
		return nil, errors.New(`the scenario has no policy; add one under "policies:"`)
	case len(s.Policies) > maxPolicies:
		return nil, fmt.Errorf("%d policies are more than the limit of %d", len(s.Policies), maxPolicies)
	case size > float64(opts.MaxCalls):
		return nil, fmt.Errorf("the scenario makes about %.0f calls over all its policies, past the limit of %d; make it shorter or lighter", size, opts.MaxCalls)
	}
	outage, contest := &OutageReport{scenario: s}, &ContentionReport{}
	for i, policy := range s.Policies {
		t := trial{Scenario: s, policy: policy, work: uint64(opts.MaxCalls) * eventsPerCall / uint64(len(s.Policies))}
		t.progress = func(done float64) {
			if opts.Progress != nil {
				opts.Progress((float64(i) + done) / float64(len(s.Policies)))
			}
		}
		if s.Contention != nil {
			contest.Policies = append(contest.Policies, t.contend())
		} else {
			outage.Policies = append(outage.Policies, t.judge())
		}
	}
	if s.Contention != nil {
		return contest, nil
	}
	return outage, nil
}

// calls is the size of one policy's run. Writers who contend make about as many
// writes as a quarter of their number squared.
func (s *Scenario) calls() (calls float64) {
	if c := s.Contention; c != nil {
		return float64(c.Runs) * float64(c.Clients) * (1 + float64(c.Clients)/4)
	}
	for at := time.Duration(0); at < s.Duration; {
		factor, until := s.factor("surge", at)
		until = min(until, s.Duration)
		calls, at = calls+s.Load.Rate.perSecond()*factor*(until-at).Seconds(), until
	}
	return calls
}

// factor multiplies together the faults of a kind that hold at a time, and says
// when that next changes.
func (s *Scenario) factor(kind string, at time.Duration) (factor float64, until time.Duration) {
	factor, until = 1, seam.Forever
	for i := range s.Faults {
		switch f := &s.Faults[i]; {
		case f.Kind != kind || at >= f.end():
		case at < f.At:
			until = min(until, f.At)
		default:
			factor, until = factor*f.Factor, min(until, f.end())
		}
	}
	return factor, until
}

// A trial is one policy under the scenario. It is the adapter of both models.
type trial struct {
	*Scenario
	policy   Policy
	progress func(float64)
	work     uint64 // the events that it may use

	clock    *virtual.Clock
	world    *seam.World
	ctx      seam.Bounded // every call's; ending it ends the run
	cutShort string       // why, if it was
}

// part returns a trial like t, whose progress counts as a share of t's.
func (t trial) part(from, to float64) trial {
	whole := t.progress
	t.progress = func(done float64) { whole(from + done*(to-from)) }
	return t
}

// begin makes a clock, and the policy on it with fresh state.
func (t *trial) begin(clients int, jitter *rand.Rand) *engine.Policy {
	t.clock = virtual.New()
	// It has a store, and guards no server, so it takes any steps.
	p, _ := engine.New(t.policy.Steps, engine.Options{MaxKeys: clients, Store: engine.UseStore(newStore(t.clock.Now)), Virtual: t.clock, Chance: jitter.Float64})
	t.world = p.World()
	t.ctx = t.world.WithCancel(context.Background())
	t.clock.Limit(t.work, func() { t.stop("the policy made more work than the simulator allows") })
	most := min(maxInFlight, maxStepsInFlight/max(len(t.policy.Steps), 1))
	t.clock.LimitTasks(most, func() { t.stop(fmt.Sprintf("over %d calls and hedges were in flight", most)) })
	return p
}

func (t *trial) stop(why string) {
	if t.ctx.Err() == nil {
		t.cutShort = fmt.Sprintf("cut short at %s, because %s", words.Duration(t.clock.Elapsed().Round(time.Millisecond)), why)
		t.ctx.End()
	}
}

// Overlap lets HEDGE act, as it would on a GET.
func (*trial) Overlap(request any, _ []string) (any, bool) { return request, true }
