package sim

import (
	"math/rand/v2"
	"time"
)

// A queue is workers who each serve one request at a time, in the order that they came.
type queue struct {
	*server
	rng *rand.Rand // for the requests that are only counted

	// The line is a ring through back, whose abandonedAhead are behind every request in it. Requests
	// whose callers have left are only counted, so that a queue of any length takes little memory.
	back    place
	waiting int // both kinds
	busy    int

	// The means, in nanoseconds, of how long a request holds its worker and of how long its answer takes.
	meanHold, meanAnswer float64
	freeWorker           func()
}

// A place is what a queue keeps for a request. It stays with the request when that is used again.
type place struct {
	request        *request
	ahead, behind  *place // nil unless it is in the line
	abandonedAhead int    // between it and the request before it
	done           func() // answers the request, and frees its worker if that is due at the same time
}

func newQueue(s *server) *queue {
	q := &queue{server: s, rng: s.dice(abandonedStream)}
	q.back.ahead, q.back.behind = &q.back, &q.back
	q.meanHold = float64(s.Server.Workers) / s.Server.Capacity.PerSecond() * 1e9
	q.meanAnswer = s.Server.AtOnce() / s.Server.Capacity.PerSecond() * 1e9
	if q.meanHold-q.meanAnswer > 0.5 || q.meanAnswer-q.meanHold > 0.5 {
		q.freeWorker = q.unlessStalled(q.release)
	}
	for _, f := range s.Faults {
		if f.Kind == "stall" {
			s.clock.After(f.end(), q.dispatch)
		}
	}
	return q
}

func (q *queue) backlog() int { return q.waiting }

func (q *queue) free() bool {
	return q.busy < q.Server.Workers && q.waiting == 0 && q.timeLeft("stall") == 0
}

func (q *queue) placeOf(r *request) *place {
	if r.inLine == nil {
		r.inLine = &place{request: r, done: q.unlessStalled(func() {
			if q.finish(r); q.freeWorker == nil {
				q.release()
			}
		})}
	}
	return r.inLine
}

func (q *queue) add(r *request) {
	p := q.placeOf(r)
	p.abandonedAhead, q.back.abandonedAhead = q.back.abandonedAhead, 0
	p.ahead, p.behind = q.back.ahead, &q.back
	p.ahead.behind, q.back.ahead = p, p
	q.waiting++
	q.dispatch()
}

// leave takes a place out of the line. It reports false if it was not there.
func (p *place) leave() bool {
	if p.behind == nil {
		return false
	}
	p.ahead.behind, p.behind.ahead = p.behind, p.ahead
	p.ahead, p.behind = nil, nil
	return true
}

func (q *queue) drop(r *request) bool {
	if !r.inLine.leave() {
		return false
	}
	q.waiting--
	return true
}

// forget takes a request out of the line, and leaves its work in its place.
func (q *queue) forget(r *request) {
	if p, behind := r.inLine, r.inLine.behind; p.leave() {
		behind.abandonedAhead += p.abandonedAhead + 1
		q.letGo(r)
	}
}

// dispatch gives queued requests to free workers.
func (q *queue) dispatch() {
	for q.waiting > 0 && q.busy < q.Server.Workers && q.timeLeft("stall") == 0 && q.ctx.Err() == nil {
		q.waiting--
		if q.busy++; q.busy > heavyRequests {
			q.becomeHeavy()
		}
		q.start(q.next())
	}
}

// next takes the request that has waited longest.
func (q *queue) next() *request {
	front := q.back.behind
	if front.abandonedAhead == 0 {
		front.leave()
		return front.request
	}
	front.abandonedAhead--
	return q.newRequest(q.rng)
}

// start gives a request its time. With a latency, the answer may come before or after the worker is free.
func (q *queue) start(r *request) {
	slow, _ := q.factor("slow", q.clock.Elapsed())
	q.clock.After(time.Duration(min(slow*r.work*q.meanAnswer, longestService)), q.placeOf(r).done)
	if q.freeWorker != nil {
		q.clock.After(time.Duration(min(slow*r.work*q.meanHold, longestService)), q.freeWorker)
	}
}

// unlessStalled returns a function that calls f, but only once no stall holds the server.
func (q *queue) unlessStalled(f func()) (try func()) {
	try = func() {
		if left := q.timeLeft("stall"); left > 0 {
			q.clock.After(left, try)
		} else {
			f()
		}
	}
	return try
}

func (q *queue) release() {
	q.busy--
	q.dispatch()
}
