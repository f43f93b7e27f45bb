package sim

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/driver"
)

// A row is what the clients of one run contend for.
type row struct {
	*trial
	rng     *rand.Rand
	version int
	writes  int
}

var errConflict = errors.New("the row's version has moved")

func (t *trial) contend() *Contest {
	c, network, jitter := t.Contention, t.chance(serverStream), t.chance(jitterStream)
	result, runs := &Contest{Name: t.policy.Name, Policy: t.policy.Steps.String()}, 0
	for ; runs < c.Runs && t.cutShort == ""; runs++ {
		t.progress.reach(float64(runs) / float64(c.Runs))
		finish := t.takeTurn()
		p, r := t.begin(c.Clients, jitter), &row{trial: t, rng: network}
		var last time.Duration
		t.clock.Run(func() {
			ctx := t.ctx
			if t.Load.Patience > 0 {
				ctx = t.withPatience()
			}
			for i := range c.Clients {
				t.world.Go(func() {
					if _, _, err := p.For(strconv.Itoa(i)).Call(ctx, r, nil, driver.Mode{}); err == nil {
						result.Succeeded++
					} else {
						t.noteFailure()
					}
					last = t.clock.Elapsed()
				})
			}
		})
		finish()
		t.work -= min(t.clock.Events(), t.work)
		result.Attempts += float64(r.writes)
		result.CompletedMs += millis(last)
	}
	result.summarise(t, runs)
	return result
}

// Attempt reads the version, and then writes if it has not moved: four messages.
func (r *row) Attempt(ctx context.Context, _ any, _ *driver.Rules) (any, *driver.Outcome) {
	var read int
	outcome := errConflict
	for message := range 4 {
		delay := math.Abs(float64(r.Contention.Latency) + r.rng.NormFloat64()*float64(r.Contention.Deviation))
		if err := r.world.Wait(ctx, time.Duration(delay), nil); err != nil {
			return nil, driver.Failed(err)
		}
		switch message {
		case 0:
			read = r.version
		case 2:
			if r.writes++; r.version == read {
				r.version, outcome = r.version+1, nil
			}
		}
	}
	if outcome == nil {
		return nil, nil
	}
	return nil, driver.Failed(outcome)
}
