// Package extending adds a step and an adapter to Rebound from outside its module.
package extending

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// ErrCooling is why COOLDOWN refuses a call.
var ErrCooling = errors.New("cooling down")

// Cooldown is a step that refuses calls for a while after the other side has throttled one.
var Cooldown = driver.Step{
	Name: "COOLDOWN",
	Keys: []driver.Key{{Name: "for", Type: driver.Duration, Default: "1s"}},
	New: func(args driver.Args, previous driver.Gate) driver.Gate {
		g := &cooldown{length: args.Duration("for"), until: new(atomic.Int64)}
		if previous != nil { // an update changed the arguments
			g.until = previous.(*cooldown).until
		}
		return g
	},
}

type cooldown struct {
	length time.Duration
	until  *atomic.Int64 // in Unix nanoseconds
}

func (g *cooldown) Enter(context.Context, driver.Call) (driver.Ticket, driver.Notice, error) {
	if !g.AtRest(time.Now()) {
		return driver.Ticket{}, nil, &rebound.RejectedError{Err: ErrCooling, RetryAt: time.Unix(0, g.until.Load())}
	}
	return driver.Ticket{}, nil, nil
}

func (g *cooldown) Leave(_ driver.Ticket, failure *driver.Outcome, _ time.Duration) driver.Notice {
	if failure != nil && failure.Trouble == driver.Throttling {
		g.until.Store(time.Now().Add(g.length).UnixNano())
	}
	return nil
}

// AtRest keeps a key from being forgotten while it cools.
func (g *cooldown) AtRest(now time.Time) bool { return now.UnixNano() >= g.until.Load() }
