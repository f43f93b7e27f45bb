package rebound

import (
	"runtime"
	"sync/atomic"

	"github.com/rebound-go/rebound/internal/seam"
)

// A flight is work on a goroutine of its own, which its starter may abandon. It
// keeps the BULKHEAD slots that it started under until it ends.
type flight struct {
	state    atomic.Int32
	returned bool
	panicked any
}

// The states of a flight. Whichever side moves it from flying decides who deals
// with the result.
const (
	flying = iota
	landed
	abandoned
)

// start runs work, and then sends the signal or, if abandoned, calls discard.
func (f *flight) start(world *seam.World, slots *claim, signal seam.Signal, work, discard func()) {
	slots.retainAll()
	world.Go(func() {
		defer func() {
			if f.state.Load() == flying {
				f.panicked = recover()
			}
			slots.releaseAll()
			switch {
			case f.state.CompareAndSwap(flying, landed):
				world.Notify(signal)
			case f.panicked != nil: // nobody is left to take it
				panic(f.panicked)
			case f.returned:
				discard()
			}
		}()
		work()
		f.returned = true
	})
}

func (f *flight) hasLanded() bool { return f.state.Load() == landed }

// abandon reports whether the flight was still under way.
func (f *flight) abandon() bool { return f.state.CompareAndSwap(flying, abandoned) }

// rethrow ends the caller as the work ended, if that was not by returning.
func (f *flight) rethrow() {
	if f.panicked != nil {
		panic(f.panicked)
	}
	if !f.returned {
		runtime.Goexit()
	}
}

// A claim is a BULKHEAD slot that is freed when its last user is done.
type claim struct {
	users atomic.Int32
	free  func()
	outer *claim
}

func (c *claim) release() {
	if c.users.Add(-1) == 0 {
		c.free()
	}
}

func (c *claim) retainAll() {
	for ; c != nil; c = c.outer {
		c.users.Add(1)
	}
}

func (c *claim) releaseAll() {
	for ; c != nil; c = c.outer {
		c.release()
	}
}

func (g *guest) claim(free func()) *claim {
	g.slots = &claim{free: free, outer: g.slots}
	g.slots.users.Store(1)
	return g.slots
}

// unclaim leaves a BULKHEAD step.
func (g *guest) unclaim(slot *claim) {
	g.slots = slot.outer
	g.hold(slot.release)
}
