package ratelimit

// A booking is a turn in the future.
type booking struct {
	turn, n int64
	before  state // the account as it was without it
	free    int64 // how much of n has been cancelled
	queue   *queue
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

// rebook returns a vacant turn that suits, or nil, and how much of it was taken.
// Several callers may split a costly turn, unless calls must be spaced.
func (q *queue) rebook(now, n, maxWait int64, split bool) (*booking, int64) {
	for len(q.vacant) > 0 && (q.vacant[0].turn <= now || q.vacant[0].queue == nil) {
		q.vacant = q.vacant[1:]
	}
	for i, b := range q.vacant {
		if b.queue == nil || b.turn <= now || b.turn-now > maxWait || b.free < n {
			continue
		}
		if !split {
			n = b.free
		}
		if b.free -= n; b.free == 0 {
			q.vacant[i], q.vacant = q.vacant[0], q.vacant[1:]
		}
		return b, n
	}
	return nil, 0
}

// cancel gives a booking back, if its turn has not come and the settings are the same.
func (r *rule) cancel(a *account, now int64, d Decision) {
	b := d.booking
	if a.extra == nil || b.queue != &a.queue || b.free+d.share > b.n || b.turn <= now {
		return
	}
	if a.forgetPast(now); b.free == 0 {
		a.vacant = append(a.vacant, b)
	}
	b.free += d.share
	for last := len(a.bookings) - 1; last >= 0 && a.bookings[last].free == a.bookings[last].n; last-- {
		undone := a.bookings[last]
		a.bookings, a.state, undone.queue = a.bookings[:last], undone.before, nil
		if r.Algorithm == SlidingWindow {
			a.log.undo(undone.n)
		}
	}
}
