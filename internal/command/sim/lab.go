package sim

import (
	"context"
	"runtime"
	"sync"
)

// Past so many stacks, or so many requests being served, a trial must have the lab's memory to itself. Each is some 25 MB.
const heavyTasks, heavyRequests = 2500, 100_000

// A Lab runs trials side by side, within the memory that one alone may take. They share no state, so
// their results do not depend on how many run at once.
type Lab struct {
	turns chan struct{}
	heavy chan struct{} // held by the one trial that may have many calls in flight
}

// NewLab returns a lab that runs up to so many trials at once.
func NewLab(trials int) *Lab {
	return &Lab{make(chan struct{}, trials), make(chan struct{}, 1)}
}

// acquire reports false if the context ends first.
func acquire(ctx context.Context, tokens chan struct{}) bool {
	select {
	case tokens <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// takeTurn waits until the trial may run. One that is no longer wanted does not wait, since it is about to stop.
func (t *trial) takeTurn() (finish func()) {
	admitted := acquire(t.wanted, t.lab.turns)
	return func() {
		t.spent.Add(t.clock.Events())
		if t.clock.PeakTasks() > maxInFlight/10 {
			runtime.GC() // or the next trial would add its stacks before these were freed
		}
		if t.heavy {
			<-t.lab.heavy
			t.heavy = false
		}
		if admitted {
			<-t.lab.turns
		}
	}
}

// becomeHeavy waits until no other trial is using much memory.
func (t *trial) becomeHeavy() {
	t.heavy = t.heavy || acquire(t.wanted, t.lab.heavy)
}

// A meter adds up the progress of trials that run side by side.
type meter struct {
	mu   sync.Mutex
	done float64
	show func(done float64)
}

// A portion is one trial's part of a meter. With no meter it shows nothing.
type portion struct {
	meter       *meter
	size, shown float64
}

// reach says how much of the trial is done.
func (p *portion) reach(done float64) {
	if p.meter == nil || done <= p.shown {
		return
	}
	p.meter.mu.Lock()
	defer p.meter.mu.Unlock()
	p.meter.done += p.size * (done - p.shown)
	p.shown = done
	p.meter.show(min(p.meter.done, 1))
}
