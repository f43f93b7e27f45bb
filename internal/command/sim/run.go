package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/virtual"
	"github.com/rebound-go/rebound/internal/words"
)

// Limits on a run.
const (
	MaxCalls    = 20_000_000 // over all policies
	maxPolicies = 16         // times the guards
	// maxInFlight bounds memory, since each call or hedge in flight has a stack.
	maxInFlight = 100_000
	// maxStepsInFlight lowers that for a long policy, whose stacks are deeper.
	maxStepsInFlight = 3 * maxInFlight
	// maxAtOnce is the most attempts that may be made with no time passing, past 100 for each call in flight.
	maxAtOnce = 100_000
	// eventsPerCall, times the limit on calls, is the work after which a run is cut
	// short: a policy can make any number of attempts.
	eventsPerCall = 60
	// eventsPerCheck is how often a run looks whether it is still wanted.
	eventsPerCheck = 4096
)

// Options adjust a run.
type Options struct {
	MaxCalls int                // the package's MaxCalls if zero
	Progress func(done float64) // told how much is done, from 0 to 1
}

// Run simulates each policy against each guard. The same scenario always gives the same report.
func Run(s *Scenario, opts Options) (Report, error) { return RunContext(context.Background(), s, opts) }

// RunContext is Run, but gives up with the context's error as soon as that ends.
func RunContext(ctx context.Context, s *Scenario, opts Options) (Report, error) {
	entrants := s.entrants()
	if opts.MaxCalls == 0 {
		opts.MaxCalls = MaxCalls
	}
	switch size := s.calls() * float64(len(entrants)); {
	case len(s.Policies) == 0:
		return nil, errors.New(`the scenario has no policy; add one under "policies:"`)
	case len(s.Policies) > maxPolicies:
		return nil, fmt.Errorf("%d policies are more than the limit of %d", len(s.Policies), maxPolicies)
	case len(entrants) > maxPolicies:
		return nil, fmt.Errorf("each policy runs against each guard, which makes %d runs, past the limit of %d", len(entrants), maxPolicies)
	case size > float64(opts.MaxCalls):
		return nil, fmt.Errorf("the scenario makes about %.0f calls over all its policies, past the limit of %d; make it shorter or lighter", size, opts.MaxCalls)
	}
	outage, contest := &OutageReport{scenario: s}, &ContentionReport{}
	for i, policy := range entrants {
		t := trial{Scenario: s, policy: policy, unwanted: ctx.Err, work: uint64(opts.MaxCalls) * eventsPerCall / uint64(len(entrants))}
		t.progress = func(done float64) {
			if opts.Progress != nil {
				opts.Progress((float64(i) + done) / float64(len(entrants)))
			}
		}
		if s.Contention != nil {
			contest.Policies = append(contest.Policies, t.contend())
		} else {
			outage.Policies = append(outage.Policies, t.judge())
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	if s.Contention != nil {
		return contest, nil
	}
	return outage, nil
}

// calls is the size of one policy's run, in which a call counts once for each tier. Writers who
// contend make about as many writes as a quarter of their number squared.
func (s *Scenario) calls() (calls float64) {
	if c := s.Contention; c != nil {
		return float64(c.Runs) * float64(c.Clients) * (1 + float64(c.Clients)/4)
	}
	for at := time.Duration(0); at < s.Duration; {
		factor, until := s.factor("surge", at)
		until = min(until, s.Duration)
		calls, at = calls+s.Load.Rate.perSecond()*factor*(until-at).Seconds(), until
	}
	return calls * float64(s.Tiers)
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

// A trial is one policy, with one guard, under the scenario.
type trial struct {
	*Scenario
	policy   entrant
	unwanted func() error // says when whoever asked for the run has left
	progress func(float64)
	work     uint64 // the events that it may use

	clock    *virtual.Clock
	world    *seam.World
	ctx      seam.Bounded // every call's; ending it ends the run
	cutShort string       // why, if it was

	rehearsed rehearsal
	instant   time.Duration // of the latest attempt
	atInstant int           // the attempts made then
}

// part returns a trial like t, whose progress counts as a share of t's.
func (t trial) part(from, to float64) trial {
	whole := t.progress
	t.progress = func(done float64) { whole(from + done*(to-from)) }
	return t
}

// begin makes a clock, and the policy on it with fresh state.
func (t *trial) begin(clients int, jitter *rand.Rand) *engine.Policy {
	t.clock, t.atInstant = virtual.New(), 0
	p := t.newEngine(t.policy.Steps, clients, jitter)
	t.world = p.World()
	t.ctx = t.world.WithCancel(context.Background())
	t.clock.Limit(0, t.checkWork)
	most := min(maxInFlight, maxStepsInFlight/max(len(t.policy.Steps), 1))
	t.clock.LimitTasks(most, func() { t.stop(fmt.Sprintf("over %d calls and hedges were in flight", most)) })
	return p
}

// newEngine returns steps with fresh state, on the trial's clock.
func (t *trial) newEngine(steps spec.Policy, keys int, jitter *rand.Rand) *engine.Policy {
	// It has a store, and guards no server yet, so it takes any steps.
	p, _ := engine.New(steps, engine.Options{
		MaxKeys: keys, Store: engine.UseStore(newStore(t.clock.Now)), Virtual: t.clock, Chance: jitter.Float64, Observers: t.observers(steps),
	})
	return p
}

// checkWork stops a run that has done too much or is no longer wanted, even one in which no time passes.
func (t *trial) checkWork() {
	switch done := t.clock.Events(); {
	case done > t.work:
		t.stop("the policy made more work than the simulator allows")
	case t.unwanted() != nil:
		t.stop("it was stopped")
	default:
		t.clock.Limit(min(done+eventsPerCheck, t.work), t.checkWork)
	}
}

// stopIfSpinning is told of each attempt, and cuts short a run in which they take no time and never end.
func (t *trial) stopIfSpinning() {
	if now := t.clock.Elapsed(); now != t.instant {
		t.instant, t.atInstant = now, 0
	}
	if t.atInstant++; t.atInstant > maxAtOnce+100*t.clock.PeakTasks() {
		t.stop("the policy retries without end, and without a pause")
	}
}

func (t *trial) stop(why string) {
	if t.ctx.Err() == nil {
		t.cutShort = fmt.Sprintf("cut short at %s, because %s", words.Duration(t.clock.Elapsed().Round(time.Millisecond)), why)
		t.ctx.End()
	}
}

// Overlap lets HEDGE act, as it would on a GET.
func (*trial) Overlap(request any, _ []string) (any, bool) { return request, true }
