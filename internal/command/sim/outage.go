package sim

import (
	"context"
	"errors"
	"iter"
	"math"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/status"
)

// drainTime is how long calls may go on once the last has arrived.
const drainTime = 10 * time.Minute

// An outageTrial is a trial of load on a server.
type outageTrial struct {
	*trial
	server    *server
	result    *Outage
	latencies []time.Duration // in the order that the calls ended
	inFlight  int
	arrived   bool // the last call has
}

// outage runs the calls against the scenario's server.
func (t *trial) outage(calls iter.Seq2[time.Duration, int]) *Outage {
	p := t.begin(t.Load.Clients, t.dice(jitterStream))
	o := &outageTrial{trial: t, server: newServer(t), result: &Outage{Name: t.policy.Name, Policy: t.policy.Steps.String()}}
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
		o.world.Go(func() { o.call(clients[client]) })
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
		second.queued = o.server.waiting
		second.held = max(o.inFlight-o.server.callers, 0)
		o.result.seconds = i + 1
		o.progress(float64(i+1) / float64(len(o.result.Series)))
	}
}

// second returns the tally of the current second. Past the end, it is thrown away.
func (o *outageTrial) second() *Second {
	if i := int(o.clock.Elapsed() / time.Second); i < len(o.result.Series) {
		return &o.result.Series[i]
	}
	return &Second{}
}

func (o *outageTrial) call(client driver.Engine) {
	began, ctx := o.clock.Elapsed(), o.ctx
	if o.Load.Patience > 0 {
		ctx = o.clock.WithDeadline(ctx, o.clock.Now().Add(o.Load.Patience))
		defer ctx.End()
	}
	o.result.Calls++
	o.second().Offered++
	_, _, err := client.Call(ctx, o, nil, driver.Mode{})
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

var errStatus = errors.New("the server did not answer 200")

// Attempt sends one request, and judges the answer as the HTTP client would.
func (o *outageTrial) Attempt(ctx context.Context, _ any, _ *driver.Rules) (any, *driver.Outcome) {
	o.result.Attempts++
	o.second().Sent++
	code, wait, err := o.server.send(ctx)
	switch {
	case errors.Is(err, errRefused):
		return nil, &driver.Outcome{Err: err, Helps: driver.Always, Effect: driver.NoEffect, Trouble: driver.Failing}
	case err != nil:
		return nil, driver.Failed(err)
	case code == statusOK:
		return nil, nil
	}
	failure := &driver.Outcome{Err: errStatus, Wait: wait, Effect: driver.Repeatable, Trouble: driver.Failing}
	failure.Helps = func(step *driver.Retry) bool { return status.Listed(step.Status, code) }
	if code == status.TooManyRequests {
		failure.Trouble = driver.Throttling
	}
	return nil, failure
}
