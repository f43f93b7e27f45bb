package overload

import (
	"container/heap"
	"context"
	"sync"
	"time"
)

// A server does a call's work, and finishes it even if the caller leaves.
type server interface {
	serve(ctx context.Context, workers int, work time.Duration) error
}

// A job ends at a time, in nanoseconds of its server's own clock.
type job struct {
	end  float64
	done chan struct{}
}

// jobs is a heap, with the first to end on top.
type jobs []job

func (h jobs) Len() int           { return len(h) }
func (h jobs) Less(i, j int) bool { return h[i].end < h[j].end }
func (h jobs) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *jobs) Push(j any)        { *h = append(*h, j.(job)) }
func (h *jobs) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// A pool serves calls in order, one to a worker. So a call's end is known when it arrives.
type pool struct {
	origin time.Time
	// The whole pool stands still for the last part of each period, if it has one.
	period, pause time.Duration

	mu   sync.Mutex
	last jobs // of each worker
}

func newPool() server { return &pool{origin: time.Now()} }

func pausing(pause, period time.Duration) func() server {
	return func() server { return &pool{origin: time.Now(), period: period, pause: pause} }
}

// book returns when a call that arrives now will end.
func (p *pool) book(workers int, work time.Duration) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.last) < workers {
		heap.Push(&p.last, job{})
	}
	for len(p.last) > workers {
		heap.Pop(&p.last)
	}
	now, awake := time.Since(p.origin), p.period-p.pause
	if p.period > 0 {
		now = now/p.period*awake + min(now%p.period, awake)
	}
	end := max(now, time.Duration(p.last[0].end)) + work
	p.last[0].end = float64(end)
	heap.Fix(&p.last, 0)
	if p.period > 0 {
		end += end / awake * p.pause
	}
	return p.origin.Add(end)
}

func (p *pool) serve(ctx context.Context, workers int, work time.Duration) error {
	end := p.book(workers, work)
	if deadline, _ := ctx.Deadline(); !end.Before(deadline) {
		return await(ctx, nil)
	}
	time.Sleep(time.Until(end))
	return nil
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A pipeline is four pools in a row, of equal capacity. Its throughput nears that capacity only slowly as calls are added.
type pipeline [4]pool

func newPipeline() server {
	p := new(pipeline)
	for i := range p {
		p[i].origin = time.Now()
	}
	return p
}

func (p *pipeline) serve(ctx context.Context, workers int, work time.Duration) error {
	done := make(chan struct{})
	p.pass(0, workers/len(p), work, done)
	return await(ctx, done)
}

func (p *pipeline) pass(stage, workers int, work time.Duration, done chan struct{}) {
	if stage == len(p) {
		close(done)
		return
	}
	end := p[stage].book(workers, work/time.Duration(len(p)))
	time.AfterFunc(time.Until(end), func() { p.pass(stage+1, workers, work, done) })
}

// A crowd is processor sharing: all calls advance at one speed, which changes whenever a call comes or goes.
type crowd struct {
	mu       sync.Mutex
	workers  int
	running  jobs
	progress float64 // the work that a call would have had done, had it run from the start
	updated  time.Time
	timer    *time.Timer
}

func newCrowd() server {
	c := &crowd{updated: time.Now()}
	c.timer = time.AfterFunc(time.Hour, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.advance()
		c.schedule()
	})
	return c
}

func (c *crowd) speed() float64 {
	over := max(float64(len(c.running))/float64(c.workers), 1)
	return 1 / over / (1 + 0.25*(over-1))
}

func (c *crowd) advance() {
	c.progress += float64(time.Since(c.updated)) * c.speed()
	c.updated = time.Now()
	for len(c.running) > 0 && c.running[0].end <= c.progress {
		close(heap.Pop(&c.running).(job).done)
	}
}

func (c *crowd) schedule() {
	if len(c.running) > 0 {
		c.timer.Reset(time.Duration((c.running[0].end-c.progress)/c.speed()) + 1)
	}
}

func (c *crowd) serve(ctx context.Context, workers int, work time.Duration) error {
	done := make(chan struct{})
	c.mu.Lock()
	c.workers = workers
	c.advance()
	heap.Push(&c.running, job{c.progress + float64(work), done})
	c.schedule()
	c.mu.Unlock()
	return await(ctx, done)
}
