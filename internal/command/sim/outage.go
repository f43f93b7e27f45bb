package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/virtual"
)

// drainTime is how long calls may go on once the last has arrived.
const drainTime = 10 * time.Minute

// An outageTrial is a trial of load on a server.
type outageTrial struct {
	*trial
	server    *server
	clients   []client
	front     *link      // to the first tier
	luck      *rand.Rand // seeds each call's own
	result    *Outage
	latencies []time.Duration // in the order that the calls ended
	pastEnd   Second
	inFlight  int
	arrived   bool // the last call has

	spareCallers  virtual.Spares[caller]
	reusesCallers bool

	mostQueued int
}

// outage runs the calls against the scenario's server.
func (t *trial) outage(calls stream) *Outage {
	defer t.takeTurn()()
	t.rehearsed = rehearsal{}
	jitter := t.dice(jitterStream)
	p := t.begin(t.Load.Clients, jitter)
	o := &outageTrial{trial: t, server: newServer(t), luck: t.dice(serverStream), result: &Outage{Name: t.policy.Name, Policy: t.policy.Steps.String()}}
	if t.policy.guard != nil {
		o.result.Guard = t.policy.guard.String()
	}
	o.front = o.chain(jitter)
	o.reusesCallers = o.callsStayInOneTask()
	o.mostQueued = t.hopelessQueue()
	o.result.Series = make([]Second, t.Duration/time.Second)
	for i := range o.result.Series {
		o.result.Series[i].T = i
	}
	o.clients = []client{{p, "0"}}
	for i := 1; i < t.Load.Clients; i++ {
		name := strconv.Itoa(i)
		o.clients = append(o.clients, client{p.For(name), name})
	}
	if !t.calm {
		o.latencies = make([]time.Duration, 0, int(1.01*t.callers()))
	}
	t.clock.Run(func() {
		t.world.Go(o.watch)
		o.arrive(calls)
	})
	o.result.abandoned = o.server.left
	o.result.summarise(t, o.latencies)
	return o.result
}

// arrive starts the calls, each at its time. It is a chain of callbacks, which cost less than the turns of a task.
func (o *outageTrial) arrive(calls stream) {
	at, from, more := calls()
	var startDue func()
	startDue = func() {
		for ; more && at <= o.clock.Elapsed() && o.ctx.Err() == nil; at, from, more = calls() {
			o.start(&o.clients[from])
		}
		switch {
		case o.cutShort != "":
		case more:
			o.clock.After(at-o.clock.Elapsed(), startDue)
		default:
			o.clock.After(o.Duration-o.clock.Elapsed(), o.drain)
		}
	}
	startDue()
}

// drain gives the calls in flight their time to end.
func (o *outageTrial) drain() {
	if o.arrived = true; o.inFlight == 0 {
		o.ctx.End()
	}
	o.clock.After(drainTime, o.ctx.End)
}

// watch notes the backlog as each second ends.
func (o *outageTrial) watch() {
	for i := range o.result.Series {
		if o.world.Wait(o.ctx, time.Duration(i+1)*time.Second-1-o.clock.Elapsed(), nil) != nil {
			return
		}
		second := &o.result.Series[i]
		second.queued = o.server.workers.backlog()
		second.held = max(o.inFlight-o.server.callers, 0)
		o.result.seconds = i + 1
		o.showProgress()
	}
}

func (o *outageTrial) showProgress() {
	o.progress.reach(min(o.clock.Elapsed().Seconds()/o.Duration.Seconds(), 1))
}

// second returns the tally of the current second. Past the end, it is thrown away.
func (o *outageTrial) second() *Second {
	if i := int(o.clock.Elapsed() / time.Second); i < len(o.result.Series) {
		return &o.result.Series[i]
	}
	return &o.pastEnd
}

// hopelessQueue is a queue that the run could never serve, under a policy whose calls never give up.
// Any other policy is left to end by itself.
func (t *trial) hopelessQueue() int {
	endless := slices.ContainsFunc(t.policy.Steps, func(s *spec.Step) bool { return builtin.RetryOf(s).Attempts == builtin.Forever })
	limited := slices.ContainsFunc(t.policy.Steps, func(s *spec.Step) bool { return s.Deadline > 0 })
	if !endless || limited || t.Load.Patience > 0 {
		return math.MaxInt
	}
	servable := t.Server.Capacity.PerSecond() * (t.Duration + drainTime).Seconds()
	return int(min(max(1e6, servable), math.MaxInt32))
}

// stopIfEndless cuts short a run whose attempts would go on for minutes, and show nothing more.
func (o *outageTrial) stopIfEndless() {
	o.stopIfSpinning()
	if o.server.workers.backlog() > o.mostQueued {
		o.stop("retries filled the server's queue with more than it could serve in the whole run")
	}
}
