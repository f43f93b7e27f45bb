package engine

import "github.com/rebound-go/rebound/internal/seam"

// A standIn referees a race while the caller's goroutine is busy with the first branch.
type standIn struct {
	flight
	race *race
	out  outcome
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
		r.refereed.Add(1)
		timer.Set(r.after, r)
	}
	defer func() { // even if the branch ends the goroutine
		if !timed || timer.Stop() {
			out = r.referee()
			return
		}
		r.refereed.Wait()
		r.standIn.rethrow()
		out = r.standIn.out
	}()
	first.flight.fly()
	return out
}

// Ring takes over from a leader that is still busy when the first hedge is due.
func (r *race) Ring() {
	defer r.refereed.Done()
	r.signal = seam.NewSignal()
	r.first.flight.listen(r.signal)
	s := &standIn{race: r}
	s.task, s.world, r.standIn = s, r.call.world(), s
	s.fly()
}
