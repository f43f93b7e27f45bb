package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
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
	// longRun is the calls past which a quarter of that memory is left for their latencies.
	longRun = 1_000_000
	// maxAtOnce is the most attempts that may be made with no time passing, past 100 for each call in flight.
	maxAtOnce = 100_000
	// eventsPerCall, times the limit on calls, is the work after which a run is cut
	// short: a policy can make any number of attempts.
	eventsPerCall = 60
	// mostAtOnce is how many trials run side by side.
	mostAtOnce = 4
	// eventsPerCheck is how often a run looks whether it is still wanted.
	eventsPerCheck = 4096
)

// Options adjust a run.
type Options struct {
	MaxCalls int                // the package's MaxCalls if zero
	Progress func(done float64) // told how much is done, from 0 to 1, by one goroutine at a time
}

// Run simulates each policy against each guard. The same scenario always gives the same report.
func Run(s *Scenario, opts Options) (Report, error) { return RunContext(context.Background(), s, opts) }

// RunContext is Run, but gives up with the context's error as soon as that ends.
func RunContext(ctx context.Context, s *Scenario, opts Options) (Report, error) {
	entrants := s.entrants()
	if opts.MaxCalls == 0 {
		opts.MaxCalls = MaxCalls
	}
	switch size := s.Size() * float64(len(entrants)); {
	case len(s.Policies) == 0:
		return nil, errors.New(`the scenario has no policy; add one under "policies:"`)
	case len(s.Policies) > maxPolicies:
		return nil, fmt.Errorf("%d policies are more than the limit of %d", len(s.Policies), maxPolicies)
	case len(entrants) > maxPolicies:
		return nil, fmt.Errorf("each policy runs against each guard, which makes %d runs, past the limit of %d", len(entrants), maxPolicies)
	case size > float64(opts.MaxCalls):
		return nil, fmt.Errorf("the scenario makes about %.0f calls over all its policies, past the limit of %d; make it shorter or lighter", size, opts.MaxCalls)
	}
	report := s.runAll(ctx, entrants, opts)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return report, nil
}

func (s *Scenario) runAll(ctx context.Context, entrants []entrant, opts Options) Report {
	lab, count := NewLab(min(runtime.GOMAXPROCS(0), mostAtOnce)), len(entrants)
	outages, contests := make([]*Outage, count), make([]*Contest, count)
	var progress *meter
	if opts.Progress != nil {
		progress = &meter{show: opts.Progress}
	}
	var running sync.WaitGroup
	for i, policy := range entrants {
		t := trial{
			Scenario: s, policy: policy, lab: lab, wanted: ctx, progress: portion{meter: progress, size: 1 / float64(count)},
			work: uint64(opts.MaxCalls) * eventsPerCall / uint64(count), spent: new(atomic.Uint64),
		}
		running.Go(func() {
			if s.Contention != nil {
				contests[i] = t.contend()
				contests[i].Expect = s.Expect.Gate(policy.Name, contests[i].figures(s.Contention))
			} else {
				outages[i] = t.judge()
				outages[i].Expect = s.Expect.Gate(policy.Name, outages[i].figures())
			}
		})
	}
	running.Wait()
	if s.Contention != nil {
		return &ContentionReport{contests}
	}
	return &OutageReport{outages, s}
}

// Size is the calls of one policy's run, in which a call counts once for each tier. Writers who
// contend make about as many writes as a quarter of their number squared.
func (s *Scenario) Size() (calls float64) {
	if c := s.Contention; c != nil {
		return float64(c.Runs) * float64(c.Clients) * (1 + float64(c.Clients)/4)
	}
	for at := time.Duration(0); at < s.Duration; {
		factor, until := s.factor("surge", at)
		until = min(until, s.Duration)
		calls, at = calls+s.Load.Rate.PerSecond()*factor*(until-at).Seconds(), until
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
	policy     entrant
	lab        *Lab
	wanted     context.Context // ends when whoever asked for the run has left
	progress   portion
	work       uint64         // the events that it may use
	spent      *atomic.Uint64 // and those that it has, in all its runs with the faults
	mostFailed int            // the calls whose loss stops it, unless this is zero
	calm       bool           // it is only to compare another with, and so keeps no latencies

	clock    *virtual.Clock
	world    *seam.World
	ctx      seam.Bounded // every call's; ending it ends the run
	cutShort string       // why, if it was

	heavy     bool // it holds the lab's token for that
	failed    int  // calls
	rehearsed rehearsal
	instant   time.Duration // of the latest attempt
	atInstant int           // the attempts made then
}

// part returns a trial like t, whose progress counts as a share of t's.
func (t trial) part(share float64) trial {
	t.progress = portion{meter: t.progress.meter, size: share * t.progress.size}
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
	if t.callers() > longRun {
		most -= most / 4
	}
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
	if t.clock.PeakTasks() > heavyTasks {
		t.becomeHeavy()
	}
	switch done := t.clock.Events(); {
	case done > t.work:
		t.stop("the policy made more work than the simulator allows")
	case t.wanted.Err() != nil:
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

// withPatience returns the context of a call that starts now, and whose caller will leave.
func (t *trial) withPatience() seam.Bounded {
	return t.clock.WithDeadline(t.ctx, t.clock.Now().Add(t.Load.Patience))
}
