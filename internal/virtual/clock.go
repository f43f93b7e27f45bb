// Package virtual runs the engine in virtual time. Its [Clock] plugs into the
// seam: tasks take turns on one thread, and time jumps to the next event
// whenever all of them are blocked. The same inputs give the same run.
package virtual

import (
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

// Start is the time at which every Clock begins.
var Start = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// A Clock schedules tasks in virtual time. Use it only from its own tasks, and
// from the goroutine that calls Run.
type Clock struct {
	elapsed time.Duration
	now     time.Time // Start plus nowAt, worked out when it is asked for
	nowAt   time.Duration

	// Events happen in the order of their times, and then in the order that they were scheduled.
	later Heap[time.Duration, event]
	ready []event       // scheduled for the present, and so behind any in later that are due
	taken int           // from the front of ready
	spare Spares[timer] // for callbacks

	running *Task
	idle    Spares[Task] // whose coroutines, with their grown stacks, can be used again
	parked  map[seam.Signal]*Task

	made, limit      uint64
	atLimit          func()
	tasks, mostTasks int
	peakTasks        int
	atMostTasks      func()
}

var _ seam.Virtual = (*Clock)(nil)

// An event is something that is due. It returns the task that is to run next, if there is one.
type event interface{ fire(*Clock) *Task }

type timer = Node[event]

// A callback is an event that does not block.
type callback func()

func (f callback) fire(*Clock) *Task {
	f()
	return nil
}

// New returns a clock that stands at Start.
func New() *Clock { return &Clock{now: Start, parked: map[seam.Signal]*Task{}} }

// Now returns the virtual time.
func (c *Clock) Now() time.Time {
	if c.nowAt != c.elapsed {
		c.now, c.nowAt = Start.Add(c.elapsed), c.elapsed
	}
	return c.now
}

// Elapsed returns the virtual time since Start.
func (c *Clock) Elapsed() time.Duration { return c.elapsed }

// Run runs f as a task, and returns once no task can make progress.
func (c *Clock) Run(f func()) {
	c.Go(f)
	for c.running = c.next(); c.running != nil; {
		c.running.resume()
	}
	for _, t := range c.idle {
		t.stop()
	}
	c.idle = nil
}

// next fires events until one has a task to run. It returns nil if none is left.
func (c *Clock) next() *Task {
	for {
		var e event
		switch {
		case c.later.Len() > 0 && (len(c.ready) == 0 || c.later.Least() == c.elapsed):
			c.elapsed = c.later.Least()
			e = c.takeTimer()
		case len(c.ready) > 0:
			e = c.takeReady()
		default:
			return nil
		}
		if t := e.fire(c); t != nil {
			return t
		}
	}
}

func (c *Clock) takeTimer() event {
	t := c.later.Pop()
	e := t.Value
	if _, lent := e.(callback); lent {
		t.Value = nil
		c.spare.Put(t)
	}
	return e
}

func (c *Clock) takeReady() event {
	const mostSlack = 1024 // so that a run which spins at one instant does not grow
	e := c.ready[c.taken]
	c.ready[c.taken] = nil
	if c.taken++; c.taken == len(c.ready) {
		c.ready, c.taken = c.ready[:0], 0
	} else if c.taken > mostSlack && c.taken > len(c.ready)/2 {
		c.ready, c.taken = append([]event(nil), c.ready[c.taken:]...), 0
	}
	return e
}

// schedule has a timer's event fire once d has passed. It reports whether that is at once.
func (c *Clock) schedule(d time.Duration, t *timer) (ready bool) {
	if d <= 0 {
		c.makeReady(t.Value)
		return true
	}
	if c.made++; d < seam.Forever-c.elapsed {
		c.later.Push(c.elapsed+d, t)
	}
	return false
}

func (c *Clock) makeReady(e event) {
	c.made++
	c.ready = append(c.ready, e)
}

// After calls f, which must not block, once d has passed.
func (c *Clock) After(d time.Duration, f func()) {
	if d <= 0 {
		c.makeReady(callback(f))
		return
	}
	t := c.spare.Take()
	t.Value = callback(f)
	c.schedule(d, t)
}

// Events returns how much work has been done: the events scheduled, and the contexts asked after.
func (c *Clock) Events() uint64 { return c.made }

// Limit has f called once, when Events passes n. It is how a run that would never
// end is stopped, even one that spins without time passing.
func (c *Clock) Limit(n uint64, f func()) { c.limit, c.atLimit = n, f }

func (c *Clock) count() {
	if c.made++; c.made > c.limit && c.atLimit != nil {
		f := c.atLimit
		c.atLimit = nil
		f()
	}
}
