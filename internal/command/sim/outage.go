package sim

import (
	"context"
	"errors"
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
	latencies []time.Duration
	inFlight  int
	arrived   bool // the last call has
}

func (t *trial) outage() *Outage {
	p := t.begin(t.Load.Clients, t.chance(jitterStream))
	o := &outageTrial{trial: t, server: newServer(t), result: &Outage{Name: t.policy.Name, Policy: t.policy.Steps.String()}}
	o.result.Series = make([]Second, t.Duration/time.Second)
	for i := range o.result.Series {
		o.result.Series[i].T = i
	}
	clients := []driver.Engine{p}
	for i := 1; i < t.Load.Clients; i++ {
		clients = append(clients, p.For(strconv.Itoa(i)))
	}
	t.clock.Run(func() { o.arrive(clients) })
	o.result.summarise(t, o.latencies)
	return o.result
}

// arrive starts the calls, each at its time.
func (o *outageTrial) arrive(clients []driver.Engine) {
	rng, poisson := o.chance(arrivalStream), o.Load.Arrivals == "poisson"
	times, due := timetable{Scenario: o.Scenario}, 0.0
	for n := 0; ; n++ {
		client := clients[n%len(clients)]
		if poisson {
			client, due = clients[rng.IntN(len(clients))], due+rng.ExpFloat64()
		} else {
			due = float64(n)
		}
		at := times.when(due)
		if at >= o.Duration || o.world.Wait(o.ctx, at-o.clock.Elapsed(), nil) != nil {
			break
		}
		if n%1024 == 0 {
			o.progress(at.Seconds() / o.Duration.Seconds())
		}
		if o.inFlight == maxInFlight {
			o.stop("over 100,000 calls were in flight")
			break
		}
		o.inFlight++
		o.world.Go(func() { o.call(client) })
	}
	if o.arrived = true; o.inFlight > 0 {
		_ = o.world.Wait(o.ctx, o.Duration+drainTime-o.clock.Elapsed(), nil)
	}
	o.ctx.End()
}

// A timetable turns a count of calls into a time, through any changes of the rate.
// It measures from the latest change, so that an even rate does not drift.
type timetable struct {
	*Scenario
	since  time.Duration
	before float64 // the calls that were due by then
}

// when returns the time by which a number of calls are due. The number never falls.
func (t *timetable) when(calls float64) time.Duration {
	for {
		factor, until := t.factor("surge", t.since)
		until = min(until, t.Duration)
		rate := t.Load.Rate.perSecond() * factor
		if seconds := (calls - t.before) / rate; seconds < (until - t.since).Seconds() {
			return t.since + time.Duration(math.Round(seconds*1e9))
		}
		if t.before, t.since = t.before+rate*(until-t.since).Seconds(), until; until == t.Duration {
			return until
		}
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
	began := o.clock.Elapsed()
	o.result.Calls++
	o.second().Offered++
	if _, _, err := client.Call(o.ctx, o, nil, driver.Mode{}); err == nil {
		o.result.Succeeded++
		o.second().Goodput++
		o.latencies = append(o.latencies, o.clock.Elapsed()-began)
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
