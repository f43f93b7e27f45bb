package virtual

import (
	"context"
	"iter"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

// mostIdle is how many tasks are kept for later jobs. When a great many end together, the rest give back their stacks at once.
const mostIdle = 2048

// A Task is a coroutine, which runs one job after another.
type Task struct {
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
	job    func()

	asleep  bool // it is blocked, and not yet among the events that are ready
	alarm   timer
	watcher watcher // of the context that it waits under
}

func (t *Task) fire(*Clock) *Task {
	t.asleep = false
	return t
}

func (t *Task) contextEnded(c *Clock, _ error) { c.Wake(t) }

// A job is an event that needs a task. It takes the one that was last in use.
type job func()

func (j job) fire(c *Clock) *Task {
	t := c.idle.Take()
	if t.resume == nil {
		c.prepare(t)
	}
	t.job = j
	return t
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
	c.makeReady(job(f))
}

func (c *Clock) prepare(t *Task) {
	t.alarm.Value, t.watcher.who = t, t
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		for more := true; more; more = c.giveWay(t) {
			t.job()
			c.tasks--
			t.job = nil
			if len(c.idle) >= mostIdle {
				c.running = c.next()
				return
			}
			c.idle.Put(t)
		}
	})
}

// giveWay returns when it is the task's turn again, or with false when the run is over. The task itself
// fires the events that come first, so that there is no switch of stacks if it is also the next to run.
func (c *Clock) giveWay(t *Task) bool {
	c.running = c.next()
	return c.running == t || t.yield(struct{}{})
}

// LimitTasks has f called once, when over n tasks have started and not ended. Each has a
// stack, so it is how a run is stopped before it uses up memory.
func (c *Clock) LimitTasks(n int, f func()) { c.mostTasks, c.atMostTasks = n, f }

// PeakTasks returns the most tasks that there have been at once.
func (c *Clock) PeakTasks() int { return c.peakTasks }

// Running returns the task that calls it.
func (c *Clock) Running() *Task { return c.running }

// Sleep blocks the running task for d, or until it is woken or the context ends.
// Only a context made by this clock can end the wait early.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t, b := c.running, boundedOf(ctx)
	t.asleep = !c.schedule(d, &t.alarm)
	if b != nil {
		b.watchers.add(&t.watcher)
	}
	c.giveWay(t)
	t.watcher.leave()
	return ctx.Err()
}

// Wake ends a task's sleep, if it is asleep.
func (c *Clock) Wake(t *Task) {
	if !t.asleep || t.alarm.place != 0 && c.later.keyOf(&t.alarm) == c.elapsed {
		return
	}
	t.asleep = false
	c.later.Remove(&t.alarm)
	c.makeReady(t)
}

// Wait is Sleep, but also ends when the signal is sent.
func (c *Clock) Wait(ctx context.Context, d time.Duration, signal seam.Signal) error {
	if signal == nil {
		return c.Sleep(ctx, d)
	}
	if len(signal) == 0 {
		c.parked[signal] = c.running
		_ = c.Sleep(ctx, d)
		delete(c.parked, signal)
	}
	select {
	case <-signal:
	default:
	}
	return ctx.Err()
}

// Notified wakes the task that waits for the signal, if there is one.
func (c *Clock) Notified(signal seam.Signal) {
	if t := c.parked[signal]; t != nil {
		c.Wake(t)
	}
}
