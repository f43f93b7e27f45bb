package engine

import (
	"runtime"
	"sync"

	"github.com/rebound-go/rebound/internal/seam"
)

// A flight is work on a goroutine of its own, which its starter may abandon. Whichever of the two
// changes its state first decides who deals with the result.
type flight struct {
	task     task
	world    *seam.World
	panicked any
	returned bool

	mu        sync.Mutex
	signal    seam.Signal // sent when it finishes, if anybody is to wait for that
	finished  bool        // it ended while its starter still waited
	abandoned bool
	over      bool     // it was abandoned, and has ended since
	waiting   []func() // for it to be over
	strays    *stray   // that the work itself left behind, once it has ended
}

// A task is what a flight does.
type task interface {
	work()
	discard() // the result, if nobody is left to take it
}

func (f *flight) start() { f.world.Go(f.fly) }

// fly does the work, and then sends the signal or, if abandoned, discards the result.
func (f *flight) fly() {
	defer func() {
		if !f.returned && !f.isAbandoned() {
			f.panicked = recover()
		}
		world := f.world // a flight that has finished may be reused at once
		if signal, awaited := f.finish(); awaited {
			if signal != nil {
				world.Notify(signal)
			}
			return
		}
		defer afterStrays(f.strays, nil, f.markOver)
		if f.panicked != nil { // nobody is left to take it
			panic(f.panicked)
		}
		if f.returned {
			f.task.discard()
		}
	}()
	f.task.work()
	f.returned = true
}

func (f *flight) finish() (_ seam.Signal, awaited bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.finished = !f.abandoned
	return f.signal, f.finished
}

// listen gives a signal to a flight that is under way without one.
func (f *flight) listen(signal seam.Signal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.signal = signal
}

func (f *flight) hasFinished() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.finished
}

// abandon reports whether the flight was still under way.
func (f *flight) abandon() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.abandoned = !f.finished
	return f.abandoned
}

func (f *flight) isAbandoned() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.abandoned
}

func (f *flight) markOver() {
	f.mu.Lock()
	waiting := f.waiting
	f.over, f.waiting = true, nil
	f.mu.Unlock()
	for _, then := range waiting {
		then()
	}
}

// whenOver has then called once an abandoned flight has ended. It reports false if it has already.
func (f *flight) whenOver(then func()) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.over {
		f.waiting = append(f.waiting, then)
	}
	return !f.over
}

// rethrow ends the caller as the work ended, if that was not by returning.
func (f *flight) rethrow() {
	if f.panicked != nil {
		panic(f.panicked)
	}
	if !f.returned {
		runtime.Goexit()
	}
}

// A stray is an abandoned flight, in a list that only grows at its head. It still counts as
// inside the gates that it started under.
type stray struct {
	flight *flight
	next   *stray
}

// afterStrays calls then once the strays from one up to another have all ended.
func afterStrays(from, upTo *stray, then func()) {
	for ; from != upTo; from = from.next {
		rest := from.next
		if from.flight.whenOver(func() { afterStrays(rest, upTo, then) }) {
			return
		}
	}
	then()
}
