package ratelimit

// A booking is a turn in the future.
type booking struct {
	turn, n   int64
	before    state // the account as it was without it
	cancelled bool
	queue     *queue
}

// A queue is the bookings whose turns have not come, earliest first. It is what
// lets a cancelled turn be used again without breaking the limit: the last one is
// simply undone, and one in the middle goes, at its own time, to the next caller.
type queue struct {
	bookings []*booking
	vacant   []*booking
}

func (q *queue) book(turn, n int64, before state) *booking {
	b := &booking{turn: turn, n: n, before: before, queue: q}
	q.bookings = append(q.bookings, b)
	return b
}

func (q *queue) waiting(now int64) bool {
	return len(q.bookings) > 0 && q.bookings[len(q.bookings)-1].turn > now
}

func (q *queue) forgetPast(now int64) {
	for len(q.bookings) > 0 && q.bookings[0].turn <= now {
		q.bookings = q.bookings[1:]
	}
	if len(q.bookings) == 0 {
		*q = queue{}
	}
}

// rebook returns a vacant turn that suits, or nil.
func (q *queue) rebook(now, n, maxWait int64) *booking {
	for len(q.vacant) > 0 && (q.vacant[0].turn <= now || q.vacant[0].queue == nil) {
		q.vacant = q.vacant[1:]
	}
	for i, b := range q.vacant {
		if b.queue != nil && b.turn > now && b.turn-now <= maxWait && b.n >= n {
			q.vacant[i], q.vacant = q.vacant[0], q.vacant[1:]
			b.cancelled = false
			return b
		}
	}
	return nil
}

// cancel gives a booking back, if its turn has not come and the settings are the same.
func (r *rule) cancel(a *account, now int64, b *booking) {
	if a.extra == nil || b.queue != &a.queue || b.cancelled || b.turn <= now {
		return
	}
	a.forgetPast(now)
	b.cancelled, a.vacant = true, append(a.vacant, b)
	for last := len(a.bookings) - 1; last >= 0 && a.bookings[last].cancelled; last-- {
		undone := a.bookings[last]
		a.bookings, a.state, undone.queue = a.bookings[:last], undone.before, nil
		if r.Algorithm == SlidingWindow {
			a.log.undo(undone.n)
		}
	}
}
