package engine

import "github.com/rebound-go/rebound/internal/seam"

// A standIn referees a race while the caller's goroutine is busy with the first branch.
type standIn struct {
	flight
	race *race
	out  outcome
	done chan struct{}
}

func (s *standIn) work()  { s.out = s.race.referee() }
func (*standIn) discard() {} // it is never abandoned

// lead runs a race's first branch on the caller's goroutine, which saves starting one for a race that needs no
// hedge. It is for detached attempts alone: a branch that loses must not keep the caller waiting.
func (r *race) lead() (out outcome) {
	first := r.enter(&r.first)
	var timer seam.Timer
	timed := r.after > 0
	if timed {
		timer.Set(r.after, r)
	}
	defer func() { // even if the branch ends the goroutine
		if !timed || timer.Stop() {
			out = r.referee()
			return
		}
		r.handOver.Do(r.makeStandIn)
		<-r.standIn.done
		r.standIn.rethrow()
		out = r.standIn.out
	}()
	first.flight.fly()
	return out
}

// Ring takes over from a leader that is still busy when the first hedge is due.
func (r *race) Ring() {
	r.handOver.Do(r.makeStandIn)
	defer close(r.standIn.done)
	r.signal = seam.NewSignal()
	r.first.flight.listen(r.signal)
	r.standIn.fly()
}

func (r *race) makeStandIn() {
	s := &standIn{race: r, done: make(chan struct{})}
	s.task, s.world, r.standIn = s, r.call.world(), s
}
