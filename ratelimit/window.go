package ratelimit

import "sort"

// fixedTurn returns when n calls may go, and the state once they have. The state
// is the start of the latest window that has calls, and how many it has.
func (r *rule) fixedTurn(s state, now, n int64) (turn int64, next state) {
	if now-s.ns >= r.per || s.part == 0 {
		s = state{now - now%r.per, 0}
	}
	if s.part+n > r.limit {
		s = state{s.ns + r.per, 0}
	}
	return max(now, s.ns), state{s.ns, s.part + n}
}

// A callLog is the calls of a sliding window, oldest first.
type callLog struct {
	entries []logEntry
	expired int64 // the total of the entries that have been dropped
}

// A logEntry is a time, and the total of all calls up to and at that time.
type logEntry struct{ at, total int64 }

func (l *callLog) total() int64 {
	if len(l.entries) == 0 {
		return l.expired
	}
	return l.entries[len(l.entries)-1].total
}

// expire drops the calls that are a whole period old.
func (l *callLog) expire(before int64) {
	for len(l.entries) > 0 && l.entries[0].at <= before {
		l.expired, l.entries = l.entries[0].total, l.entries[1:]
	}
	if len(l.entries) == 0 {
		*l = callLog{}
	}
}

// slidingTurn returns when n calls may go: after those that are waiting, and once
// enough have aged out.
func (r *rule) slidingTurn(l *callLog, now, n int64) (turn int64) {
	if l.expire(now - r.per); len(l.entries) == 0 {
		return now
	}
	turn = max(now, l.entries[len(l.entries)-1].at)
	if mustGo := l.total() + n - r.limit; mustGo > l.expired {
		i := sort.Search(len(l.entries), func(i int) bool { return l.entries[i].total >= mustGo })
		turn = max(turn, l.entries[i].at+r.per)
	}
	return turn
}

func (l *callLog) add(at, n int64) {
	if last := len(l.entries) - 1; last >= 0 && l.entries[last].at == at {
		l.entries[last].total += n
	} else {
		l.entries = append(l.entries, logEntry{at, l.total() + n})
	}
}

// undo takes back the latest n calls, which were added together.
func (l *callLog) undo(n int64) {
	last := len(l.entries) - 1
	total := l.entries[last].total - n
	if l.entries[last].total = total; last > 0 && l.entries[last-1].total == total || l.expired == total {
		l.entries = l.entries[:last]
	}
}
