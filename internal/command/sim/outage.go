package sim

import (
	"iter"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
)

// drainTime is how long calls may go on once the last has arrived.
const drainTime = 10 * time.Minute

// An outageTrial is a trial of load on a server.
type outageTrial struct {
	*trial
	server    *server
	front     *link      // to the first tier
	luck      *rand.Rand // seeds each call's own
	result    *Outage
	latencies []time.Duration // in the order that the calls ended
	inFlight  int
	arrived   bool // the last call has

	mostQueued int
}

// outage runs the calls against the scenario's server.
func (t *trial) outage(calls iter.Seq2[time.Duration, int]) *Outage {
	t.rehearsed = rehearsal{}
	jitter := t.dice(jitterStream)
	p := t.begin(t.Load.Clients, jitter)
	o := &outageTrial{trial: t, server: newServer(t), luck: t.dice(serverStream), result: &Outage{Name: t.policy.Name, Policy: t.policy.Steps.String()}}
	if t.policy.guard != nil {
		o.result.Guard = t.policy.guard.String()
	}
	o.front = o.chain(jitter)
	o.mostQueued = t.hopelessQueue()
	o.result.Series = make([]Second, t.Duration/time.Second)
	for i := range o.result.Series {
		o.result.Series[i].T = i
	}
	clients := []driver.Engine{p}
	for i := 1; i < t.Load.Clients; i++ {
		clients = append(clients, p.For(strconv.Itoa(i)))
	}
	t.clock.Run(func() {
		t.world.Go(o.watch)
		o.arrive(calls, clients)
	})
	if t.clock.PeakTasks() > maxInFlight/10 {
		runtime.GC() // or the next trial would add its stacks before these were freed
	}
	o.result.abandoned = o.server.left
	o.result.summarise(t, o.latencies)
	return o.result
}

// arrive starts the calls, each at its time.
func (o *outageTrial) arrive(calls iter.Seq2[time.Duration, int], clients []driver.Engine) {
	for at, client := range calls {
		if o.world.Wait(o.ctx, at-o.clock.Elapsed(), nil) != nil {
			break
		}
		o.inFlight++
		o.world.Go(func() { o.call(clients[client], strconv.Itoa(client)) })
	}
	_ = o.world.Wait(o.ctx, o.Duration-o.clock.Elapsed(), nil)
	if o.arrived = true; o.inFlight > 0 {
		_ = o.world.Wait(o.ctx, drainTime, nil)
	}
	o.ctx.End()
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
	o.progress(min(o.clock.Elapsed().Seconds()/o.Duration.Seconds(), 1))
}

// second returns the tally of the current second. Past the end, it is thrown away.
func (o *outageTrial) second() *Second {
	if i := int(o.clock.Elapsed() / time.Second); i < len(o.result.Series) {
		return &o.result.Series[i]
	}
	return &Second{}
}

func (o *outageTrial) call(client driver.Engine, name string) {
	began, ctx := o.clock.Elapsed(), o.ctx
	if o.Load.Patience > 0 {
		ctx = o.clock.WithDeadline(ctx, o.clock.Now().Add(o.Load.Patience))
		defer ctx.End()
	}
	o.result.Calls++
	o.second().Offered++
	luck := rand.New(rand.NewPCG(o.luck.Uint64(), o.luck.Uint64()))
	err := o.front.call(ctx, client, &errand{luck, name})
	if second, took := o.second(), o.clock.Elapsed()-began; err != nil {
		second.failed++
	} else {
		o.result.Succeeded++
		second.Goodput++
		second.slowness += math.Log1p(took.Seconds() * 1000)
		o.latencies = append(o.latencies, took)
	}
	if o.inFlight--; o.inFlight == 0 && o.arrived {
		o.ctx.End()
	}
}

// hopelessQueue is a queue that the run could never serve, under a policy whose calls never give up.
// Any other policy is left to end by itself.
func (t *trial) hopelessQueue() int {
	endless := slices.ContainsFunc(t.policy.Steps, func(s *spec.Step) bool { return builtin.RetryOf(s).Attempts == builtin.Forever })
	limited := slices.ContainsFunc(t.policy.Steps, func(s *spec.Step) bool { return s.Deadline > 0 })
	if !endless || limited || t.Load.Patience > 0 {
		return math.MaxInt
	}
	servable := t.Server.Capacity.perSecond() * (t.Duration + drainTime).Seconds()
	return int(min(max(1e6, servable), math.MaxInt32))
}

// stopIfEndless cuts short a run whose attempts would go on for minutes, and show nothing more.
func (o *outageTrial) stopIfEndless() {
	o.stopIfSpinning()
	if o.server.workers.backlog() > o.mostQueued {
		o.stop("retries filled the server's queue with more than it could serve in the whole run")
	}
}
