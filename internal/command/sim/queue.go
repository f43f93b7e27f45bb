package sim

import (
	"container/list"
	"math/rand/v2"
	"time"
)

// A queue is workers who each serve one request at a time, in the order that they came.
type queue struct {
	*server
	rng *rand.Rand // for the requests that are only counted

	// Requests whose callers have left are only counted, so that a queue of any length takes little memory.
	line      list.List // of *request
	abandoned int       // those at the back, behind every request in the line
	waiting   int       // both kinds
	busy      int
}

func newQueue(s *server) *queue {
	q := &queue{server: s, rng: s.dice(abandonedStream)}
	for _, f := range s.Faults {
		if f.Kind == "stall" {
			s.clock.After(f.end(), q.dispatch)
		}
	}
	return q
}

func (q *queue) backlog() int { return q.waiting }

func (q *queue) free() bool {
	return q.busy < q.Server.Workers && q.timeLeft("stall") == 0 && q.waiting == 0
}

func (q *queue) add(r *request) {
	r.abandonedAhead, q.abandoned = q.abandoned, 0
	r.place = q.line.PushBack(r)
	q.waiting++
	q.dispatch()
}

func (q *queue) drop(r *request) bool {
	if r.place == nil {
		return false
	}
	q.line.Remove(r.place)
	q.waiting--
	return true
}

// forget takes a request out of the line, and leaves its work in its place.
func (q *queue) forget(r *request) {
	if r.place == nil {
		return
	}
	behind := &q.abandoned
	if next := r.place.Next(); next != nil {
		behind = &next.Value.(*request).abandonedAhead
	}
	q.line.Remove(r.place)
	*behind += r.abandonedAhead + 1
}

// dispatch gives queued requests to free workers.
func (q *queue) dispatch() {
	for q.waiting > 0 && q.busy < q.Server.Workers && q.timeLeft("stall") == 0 && q.ctx.Err() == nil {
		r := q.next()
		r.place = nil
		q.waiting--
		q.busy++
		q.start(r)
	}
}

// start gives a request its time. With a latency, the answer may come before or after the worker is free.
func (q *queue) start(r *request) {
	held := q.timeFor(r, float64(q.Server.Workers))
	answered := q.timeFor(r, q.Server.atOnce())
	if (held - answered).Abs() <= 1 {
		q.afterStalls(held, func() { q.finish(r); q.release() })
		return
	}
	q.afterStalls(answered, func() { q.finish(r) })
	q.afterStalls(held, q.release)
}

// next takes the request that has waited longest.
func (q *queue) next() *request {
	ahead, front := &q.abandoned, q.line.Front()
	if front != nil {
		ahead = &front.Value.(*request).abandonedAhead
	}
	if *ahead == 0 {
		return q.line.Remove(front).(*request)
	}
	*ahead--
	return &request{work: q.drawWork(q.rng)}
}

// afterStalls calls f once d has passed and no stall holds the server.
func (q *queue) afterStalls(d time.Duration, f func()) {
	q.clock.After(d, func() {
		if left := q.timeLeft("stall"); left > 0 {
			q.afterStalls(left, f)
		} else {
			f()
		}
	})
}

func (q *queue) release() {
	q.busy--
	q.dispatch()
}

// timeFor has the mean at which so many requests at once reach the capacity.
func (q *queue) timeFor(r *request, atOnce float64) time.Duration {
	factor, _ := q.factor("slow", q.clock.Elapsed())
	return time.Duration(min(factor*r.work*atOnce/q.Server.Capacity.perSecond()*1e9, longestService))
}
