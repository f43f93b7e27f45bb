// Package virtual runs the engine in virtual time. Its [Clock] plugs into the
// seam: tasks take turns on one thread, and time jumps to the next event
// whenever all of them are blocked. The same inputs give the same run.
package virtual

import (
	"container/heap"
	"context"
	"iter"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

// Start is the time at which every Clock begins.
var Start = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// A Clock schedules tasks in virtual time. Use it only from its own tasks, and
// from the goroutine that calls Run.
type Clock struct {
	elapsed          time.Duration
	events           eventHeap
	made             uint64
	running          *task
	idle             []*task // whose coroutines, with their grown stacks, can be used again
	limit            uint64
	atLimit          func()
	tasks, mostTasks int
	peakTasks        int
	atMostTasks      func()
	parked           map[seam.Signal]*event
}

var _ seam.Virtual = (*Clock)(nil)

type task struct {
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
	job    func()
	wake   func() // makes it the running task
}

// New returns a clock that stands at Start.
func New() *Clock { return &Clock{parked: map[seam.Signal]*event{}} }

// Now returns the virtual time.
func (c *Clock) Now() time.Time { return Start.Add(c.elapsed) }

// Elapsed returns the virtual time since Start.
func (c *Clock) Elapsed() time.Duration { return c.elapsed }

// Run runs f as a task, and returns once no task can make progress.
func (c *Clock) Run(f func()) {
	c.Go(f)
	for len(c.events) > 0 && c.events[0].at != seam.Forever {
		e := heap.Pop(&c.events).(*event)
		c.elapsed = e.at
		e.fire()
	}
	for _, t := range c.idle {
		t.stop()
	}
	c.idle = nil
}

// Go starts a task, which runs once the tasks that are ready have blocked.
func (c *Clock) Go(f func()) {
	c.tasks++
	c.peakTasks = max(c.peakTasks, c.tasks)
	if c.atMostTasks != nil && c.tasks > c.mostTasks {
		stop := c.atMostTasks
		c.atMostTasks = nil
		stop()
	}
	var t *task
	if last := len(c.idle) - 1; last >= 0 {
		t, c.idle = c.idle[last], c.idle[:last]
	} else {
		t = c.newTask()
	}
	t.job = f
	c.after(0, t.wake)
}

func (c *Clock) newTask() *task {
	t := &task{}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			t.job()
			c.tasks--
			t.job, c.idle = nil, append(c.idle, t)
		}
	})
	t.wake = func() {
		c.running = t
		t.resume()
	}
	return t
}

// After calls f, which must not block, once d has passed.
func (c *Clock) After(d time.Duration, f func()) { c.after(d, f) }

// Events returns how much work has been done: the events scheduled, and the contexts asked after.
func (c *Clock) Events() uint64 { return c.made }

// Limit has f called once, when Events passes n. It is how a run that would never
// end is stopped, even one that spins without time passing.
func (c *Clock) Limit(n uint64, f func()) { c.limit, c.atLimit = n, f }

// LimitTasks has f called once, when over n tasks have started and not ended. Each has a
// stack, so it is how a run is stopped before it uses up memory.
func (c *Clock) LimitTasks(n int, f func()) { c.mostTasks, c.atMostTasks = n, f }

// PeakTasks returns the most tasks that there have been at once.
func (c *Clock) PeakTasks() int { return c.peakTasks }

func (c *Clock) count() {
	if c.made++; c.atLimit != nil && c.made > c.limit {
		f := c.atLimit
		c.atLimit = nil
		f()
	}
}

// Wait blocks the running task for d, or until the signal is sent or the context
// ends. Only a context made by this clock can end the wait early.
func (c *Clock) Wait(ctx context.Context, d time.Duration, signal seam.Signal) error {
	if len(signal) == 0 && ctx.Err() == nil {
		t := c.running
		wake := c.after(d, t.wake)
		if signal != nil {
			c.parked[signal] = wake
			defer delete(c.parked, signal)
		}
		if b := boundedOf(ctx); b != nil {
			defer b.watch(func() { c.hasten(wake) })()
		}
		t.yield(struct{}{})
	}
	select {
	case <-signal:
	default:
	}
	return ctx.Err()
}

// Notified wakes the task that waits for the signal, if there is one.
func (c *Clock) Notified(signal seam.Signal) {
	if wake := c.parked[signal]; wake != nil {
		c.hasten(wake)
	}
}

// An event is something due at a time. Ties go to the one scheduled first.
type event struct {
	at    time.Duration
	order uint64
	index int // in the heap, or -1
	fire  func()
}

func (c *Clock) after(d time.Duration, fire func()) *event {
	c.made++
	e := &event{at: c.elapsed + min(max(d, 0), seam.Forever-c.elapsed), order: c.made, fire: fire}
	heap.Push(&c.events, e)
	return e
}

// hasten makes a pending event due now.
func (c *Clock) hasten(e *event) {
	if e.index >= 0 && e.at > c.elapsed {
		c.made++
		e.at, e.order = c.elapsed, c.made
		heap.Fix(&c.events, e.index)
	}
}

func (c *Clock) drop(e *event) {
	if e != nil && e.index >= 0 {
		heap.Remove(&c.events, e.index)
	}
}

type eventHeap []*event

func (h *eventHeap) Len() int { return len(*h) }

func (h *eventHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (h *eventHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (h *eventHeap) Push(x any) {
	e := x.(*event)
	e.index = len(*h)
	*h = append(*h, e)
}

func (h *eventHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h, e.index = nil, (*h)[:last], -1
	return e
}
