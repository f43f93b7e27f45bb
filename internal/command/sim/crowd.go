package sim

import (
	"fmt"
	"math"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/virtual"
)

// maxCrowd bounds memory, since a crowd keeps even the requests whose callers have left.
const maxCrowd = 4_000_000

// A crowd is workers who are shared among all the requests at once, as processors are among threads.
//
// Every request advances at one speed, which changes as each comes and goes. So a single count of
// progress serves for all, and a request is finished when that has grown by its work.
type crowd struct {
	*server
	running  virtual.Heap[float64, *request] // by the progress at which each is finished
	progress float64                         // in mean service times
	speed    float64                         // progress in a second
	since    time.Duration                   // when both were last brought up to date
	alarm    time.Duration                   // when it next looks for finished requests
}

func newCrowd(s *server) *crowd {
	c := &crowd{server: s, alarm: seam.Forever}
	for _, f := range s.Faults {
		if f.Kind == "stall" || f.Kind == "slow" {
			s.clock.After(f.At, c.update)
			s.clock.After(f.end(), c.update)
		}
	}
	return c
}

func (c *crowd) backlog() int { return max(c.running.Len()-c.Server.Workers, 0) }

func (c *crowd) free() bool { return c.running.Len() < c.Server.Workers }

func (c *crowd) add(r *request) {
	c.advance()
	r.inCrowd.Value = r
	c.running.Push(c.progress+r.work, &r.inCrowd)
	c.reshare()
	if c.running.Len() > heavyRequests {
		c.becomeHeavy()
	}
	if c.running.Len() > maxCrowd {
		c.stop(fmt.Sprintf("over %d requests crowded the server", maxCrowd))
	}
}

func (c *crowd) drop(r *request) bool {
	c.advance()
	c.running.Remove(&r.inCrowd)
	c.reshare()
	return true
}

func (*crowd) forget(*request) {}

// advance adds the progress made at the speed that has held until now.
func (c *crowd) advance() {
	now := c.clock.Elapsed()
	c.progress += c.speed * (now - c.since).Seconds()
	c.since = now
}

// update finishes the requests that are done.
func (c *crowd) update() {
	c.advance()
	for c.running.Len() > 0 && c.running.Least() <= c.progress {
		c.finish(c.running.Pop().Value)
	}
	c.reshare()
}

// reshare sets the speed, and the alarm if the next request will be finished before it rings.
func (c *crowd) reshare() {
	if c.running.Len() == 0 || c.timeLeft("stall") > 0 || c.ctx.Err() != nil {
		c.speed = 0
		return
	}
	slow, _ := c.factor("slow", c.since)
	c.speed = c.Server.capacityWith(c.backlog()) / slow / max(float64(c.running.Len()), c.Server.AtOnce())
	nanoseconds := max(c.running.Least()-c.progress, 0) / c.speed * 1e9
	due := c.since + time.Duration(min(math.Ceil(nanoseconds), longestService))
	if due >= c.alarm {
		return
	}
	c.alarm = due
	c.clock.After(due-c.since, func() {
		if c.alarm == due {
			c.alarm = seam.Forever
			c.update()
		}
	})
}
