package tune

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A progress counts runs, in stages whose number of runs is known only roughly.
type progress struct {
	mu         sync.Mutex
	show       func(done float64) // may be nil
	done       float64
	goal, step float64
}

// stage says that about so many runs come next, and how much of the whole is done after them.
func (p *progress) stage(goal float64, runs int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = p.goal
	p.goal, p.step = goal, (goal-p.goal)/float64(runs)
}

// count is told of each run. It slows as it nears the stage's goal, and so never stands still.
func (p *progress) count() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done += min(p.step, (p.goal-p.done)/10); p.show != nil {
		p.show(p.done)
	}
}

// each calls f with every index below n, on every core.
func each(n int, f func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				f(i)
			}
		})
	}
	workers.Wait()
}
