package seam

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Timer is time.AfterFunc for a limit that is seldom reached. The zero value is a stopped one. It
// runs in real time, and its owner must keep its methods from overlapping.
//
// Setting and stopping one of the runtime's timers costs more than the rest of a call. So a Timer
// borrows one that is already running and due to wake no later, and only notes when it is itself due.
type Timer struct {
	alarm *alarm
	real  bool // it is known not to be in a synctest bubble, and must not be taken into one
}

// A Ringer is told, on a goroutine of its own, that a Timer has run out.
type Ringer interface{ Ring() }

// An alarm is a runtime timer that Timers take turns to borrow. Its times count from started.
type alarm struct {
	due    atomic.Int64 // zero unless it is borrowed; whoever clears it decides whether it rings
	wakes  atomic.Int64 // zero unless the runtime's timer is running
	ringer Ringer
	kept   atomic.Bool // by its borrower, for good

	mu    sync.Mutex
	timer *time.Timer
}

// loan is the longest that an alarm runs on after its last borrower has stopped.
const loan = time.Second

var (
	started = time.Now()
	alarms  sync.Pool
)

// Set starts a Timer that is stopped or has run out.
func (t *Timer) Set(d time.Duration, ringer Ringer) {
	elapsed := t.readClock()
	var a *alarm
	if t.real { // a bubble's timers must stay in it
		a, _ = alarms.Get().(*alarm)
	}
	if a == nil {
		a = &alarm{}
		a.kept.Store(!t.real)
	}
	t.alarm, a.ringer = a, ringer
	due := after(elapsed, d)
	a.due.Store(due)
	if wakes := a.wakes.Load(); wakes == 0 || wakes > due {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.wakeIn(min(d, loan), elapsed)
	}
}

// Postpone has a Timer that is still running count d from now. That must be no sooner than it was due.
func (t *Timer) Postpone(d time.Duration) {
	if a := t.alarm; a != nil {
		if due := a.due.Load(); due != 0 {
			a.due.CompareAndSwap(due, after(t.readClock(), d))
		}
	}
}

func after(now, d time.Duration) int64 { return int64(now + min(d, Forever-max(now, 0))) }

func (t *Timer) readClock() time.Duration {
	if t.real {
		return time.Since(started)
	}
	now := time.Now()
	t.real = now != now.Round(0) // this looks for the monotonic reading, which only a bubble's time lacks
	return now.Sub(started)
}

// Stop reports whether it has kept the Timer from ringing.
func (t *Timer) Stop() bool {
	a := t.alarm
	t.alarm = nil
	if a == nil || a.due.Swap(0) == 0 {
		return false
	}
	a.ringer = nil
	if !a.kept.Load() {
		alarms.Put(a)
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timer.Stop()
	return true
}

// wakeIn needs the lock.
func (a *alarm) wakeIn(d, now time.Duration) {
	a.wakes.Store(int64(now + d))
	if a.timer == nil {
		a.timer = time.AfterFunc(d, a.wake)
	} else {
		a.timer.Reset(d)
	}
}

func (a *alarm) wake() {
	if a.expire() {
		a.ringer.Ring()
	}
}

// expire reports whether the borrower's time has run out. If some is left, the alarm sleeps for that long.
func (a *alarm) expire() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wakes.Store(0) // first, so that a borrower whose time is not seen below starts the timer again
	for due := a.due.Load(); due != 0; due = a.due.Load() {
		now := time.Since(started)
		left := time.Duration(due) - now
		switch {
		case left <= 0 && a.due.CompareAndSwap(due, 0):
			return true
		case left > loan && !a.kept.Load():
			a.kept.Store(true) // and look again, since a borrower that has just stopped may not have seen this
		case left > 0:
			a.wakeIn(left, now)
			return false
		}
	}
	return false
}
